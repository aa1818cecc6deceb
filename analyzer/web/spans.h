/* The spans of a thread as bars: what it was doing, by category, at any level of detail.
 *
 * They come straight from the report's timeline, so they need no index of their own. */
#pragma once
#include "analyzer/web/scene.h"

/* `breakdown` sums to the bar's busy time. Returns whether to go on. */
typedef gboolean (*CuaSpanVisitor)(void *data, const CuaBar *bar, const CuaBreakdown *breakdown);

/* Hands over, in order, what touches the lens. A `thread` of NULL is the critical path. */
void cua_spans_visit(CuaScene *scene, const CuaTimelineThread *thread, const CuaLens *lens,
                     CuaSpanVisitor visitor, void *data);
