/* Room for a long jump in the padding between functions and blocks, where nothing ever runs. */
#pragma once
#include "tracer/plan/draft.h"

/* What must be watched before an island is sought for a short branch that ends at `from`. */
CuaRange cua_islands_reach(guint64 from);
/* Returns an island within that reach and clear of the CuaRanges in `avoid`, or 0. */
guint64 cua_islands_find(CuaDraft *draft, guint64 from, const GArray *avoid);
