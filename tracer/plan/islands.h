/* Room for a long jump within reach of a short one.
 *
 * Padding between functions and blocks costs nothing. Code that was optimised for size has none, so
 * there a few harmless instructions make way: they run in the area, at the price of two jumps. */
#pragma once
#include "tracer/plan/draft.h"

/* What must be watched before an island is sought for a short branch that ends at `from`. */
CuaRange cua_islands_reach(guint64 from);
/* Returns an island within that reach and clear of the CuaRanges in `avoid`, or 0. */
guint64 cua_islands_find(CuaDraft *draft, guint64 from, const GArray *avoid);
/* Likewise returns instructions for a CuaDetour, or an empty range. The island lies CUA_JUMP_SIZE
 * bytes into them. */
CuaRange cua_islands_find_detour(CuaDraft *draft, guint64 from, const GArray *avoid);
