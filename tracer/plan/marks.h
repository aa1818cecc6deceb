/* A set of addresses within one module, a bit for each. Only the pages in use take memory. */
#pragma once
#include "tracer/plan/layout.h"

typedef struct {
    guint64 start;
    guint64 size;
    guint8 *bits;
} CuaMarks;

static inline CuaMarks cua_marks_new(CuaRange span)
{
    guint64 size = span.end - span.start;
    return (CuaMarks){span.start, size, g_malloc0(size / 8 + 1)};
}

static inline void cua_marks_clear(CuaMarks *marks)
{
    g_free(marks->bits);
}

static inline gboolean cua_marks_has(const CuaMarks *marks, guint64 address)
{
    guint64 index = address - marks->start;
    return index < marks->size && (marks->bits[index / 8] >> index % 8 & 1);
}

static inline void cua_marks_add(CuaMarks *marks, guint64 address)
{
    guint64 index = address - marks->start;
    if (index < marks->size)
        marks->bits[index / 8] |= 1 << index % 8;
}

static inline void cua_marks_add_range(CuaMarks *marks, CuaRange range)
{
    for (guint64 address = range.start; address < range.end; address++)
        cua_marks_add(marks, address);
}

static inline gboolean cua_marks_has_any(const CuaMarks *marks, CuaRange range)
{
    for (guint64 address = range.start; address < range.end; address++)
        if (cua_marks_has(marks, address))
            return TRUE;
    return FALSE;
}
