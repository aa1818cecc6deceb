/* A bar: one thing to draw on a row of the timeline, and its bytes.
 *
 * The index in memory and the tiles that the page gets use one encoding, which page/tile.js reads:
 * LEB128 numbers for the gap since the row's previous bar, the length, the label with the flags,
 * the length less `busy_ns`, and for a folded bar the count. Instants count from the start of the
 * trace. */
#pragma once
#include "format/varint.h"

typedef enum {
    CUA_BAR_FOLDED = 1 << 0,     /* stands for several; its label is that of the longest */
    CUA_BAR_UNFINISHED = 1 << 1, /* a call that did not return */
} CuaBarFlags;

enum { CUA_BAR_FLAG_BITS = 2, CUA_BAR_MAX_BYTES = 5 * CUA_VARINT_MAX_BYTES };

typedef struct {
    guint64 start_ns;
    guint64 end_ns;
    guint64 busy_ns; /* the net duration of a call, or the sum of those that were folded */
    guint64 count;
    guint32 label; /* see analyzer/web/labels.h */
    guint32 flags;
} CuaBar;

/* Most numbers take one byte or two, and no branch predictor can tell which. */
static inline guint8 *cua_bar_put_number(guint8 *out, guint64 number)
{
    if (G_UNLIKELY(number >> 14))
        return cua_varint_write(out, number);
    guint more = number >= 0x80;
    out[0] = (guint8)(number | more << 7);
    out[1] = (guint8)(number >> 7);
    return out + 1 + more;
}

static inline guint8 *cua_bar_put(guint8 *out, const CuaBar *bar, guint64 previous_end_ns)
{
    guint64 length_ns = bar->end_ns - bar->start_ns;
    out = cua_bar_put_number(out, bar->start_ns - previous_end_ns);
    out = cua_bar_put_number(out, length_ns);
    out = cua_bar_put_number(out, (guint64)bar->label << CUA_BAR_FLAG_BITS | bar->flags);
    out = cua_bar_put_number(out, length_ns - bar->busy_ns);
    return bar->flags & CUA_BAR_FOLDED ? cua_varint_write(out, bar->count) : out;
}

/* `bar` holds the previous bar, or at least its end. */
static inline void cua_bar_take(CuaByteCursor *in, CuaBar *bar)
{
    bar->start_ns = bar->end_ns + cua_cursor_varint(in);
    guint64 length_ns = cua_cursor_varint(in);
    guint64 tag = cua_cursor_varint(in);
    bar->end_ns = bar->start_ns + length_ns;
    bar->label = (guint32)(tag >> CUA_BAR_FLAG_BITS);
    bar->flags = tag & ((1 << CUA_BAR_FLAG_BITS) - 1);
    bar->busy_ns = length_ns - cua_cursor_varint(in);
    bar->count = bar->flags & CUA_BAR_FOLDED ? cua_cursor_varint(in) : 1;
}

/* A part of the timeline, and how finely it is wanted. Bars shorter than `step_ns` that start in
 * the same multiple of it are folded into one, so the picture holds still while it is panned.
 * A step of 1 folds nothing. */
typedef struct {
    guint64 from_ns;
    guint64 to_ns;
    guint64 step_ns;
} CuaLens;

/* The end of the step in which an instant lies. */
static inline guint64 cua_lens_step_end(const CuaLens *lens, guint64 time_ns)
{
    return time_ns - time_ns % lens->step_ns + lens->step_ns;
}
