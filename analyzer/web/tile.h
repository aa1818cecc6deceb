/* A tile: the bars of some threads as a lens shows them, with their labels. page/tile.js reads it.
 *
 * The server makes one for each redraw, and an exported file holds one of everything.
 *
 *   tile:  the size of the labels, the labels as JSON, then tracks to the end
 *   track: thread, kind, row, how many bars, their size in bytes, the bars (analyzer/web/bar.h)
 *
 * Numbers are LEB128. A bar of spans is followed by a bit mask of categories, and by the
 * nanoseconds of each one in the mask. Thread 0 is the critical path. */
#pragma once
#include "analyzer/web/search.h"

typedef enum {
    CUA_TRACK_SPANS,
    CUA_TRACK_CALLS,
    CUA_TRACK_PATH,
    CUA_TRACK_MATCHES,
} CuaTrackKind;

typedef struct {
    CuaLens lens;
    CuaIds threads;          /* an id that the scene lacks is passed over */
    const CuaSearch *search; /* may be NULL */
    gsize limit_bytes;
} CuaTileRequest;

/* NULL, and early, if the tile would be larger than the limit. */
GBytes *cua_tile_make(CuaScene *scene, const CuaTileRequest *request);
