/* The layout of one ELF file in memory: where its code lies and what the loader will change. */
#pragma once
#include "filters/elf.h"
#include "tracer/plan/frames.h"

typedef struct {
    guint64 start;
    guint64 end;
} CuaRange;

/* An executable section, or a whole executable segment of a file without section headers. */
typedef struct {
    CuaRange range;
    guint64 slack; /* from here on, bytes that only align the next section */
    const guint8 *bytes;
} CuaCodeSegment;

typedef struct {
    CuaElf *elf;
    CuaRange span;    /* of all segments; empty if no area could reach the whole of it */
    GArray *segments; /* of CuaCodeSegment */
    CuaFrames *frames;
    CuaRange relocations; /* the Elf64_Rela table */
    guint64 entry_point;
    gboolean is_fixed; /* linked for one address, so that code holds absolute ones */
    gboolean has_text_relocations;
    gboolean has_go_code;
} CuaLayout;

/* Borrows `elf`. */
CuaLayout *cua_layout_new(CuaElf *elf);
void cua_layout_free(CuaLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaLayout, cua_layout_free)

/* The executable segment that holds `address`, or NULL. */
const CuaCodeSegment *cua_layout_segment(const CuaLayout *layout, guint64 address);
/* Empty if there is no such section. */
CuaRange cua_layout_find_section(CuaElf *elf, const char *name);

static inline gboolean cua_range_has(CuaRange range, guint64 address)
{
    return address >= range.start && address < range.end;
}

static inline const guint8 *cua_segment_bytes(const CuaCodeSegment *segment, guint64 address)
{
    return segment->bytes + (address - segment->range.start);
}
