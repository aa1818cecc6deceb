/* Sums spans into hot spots: one for each category, phase, target, site and program. */
#pragma once
#include "analyzer/timeline/findings.h"

typedef struct CuaHotspots CuaHotspots;

/* `categories` is as for cua_findings_new(); `critical` is what the hot spots will say. */
CuaHotspots *cua_hotspots_new(const CuaTimeline *timeline, guint32 categories, gboolean critical);
/* Adds the part of a span between two instants, which `measured` splits by category. */
void cua_hotspots_add(CuaHotspots *hotspots, const CuaTimelineThread *thread, const CuaSpan *span,
                      CuaWindow part, const CuaBreakdown *measured);
/* Frees `hotspots`, and returns the CuaHotspot items in order. */
GPtrArray *cua_hotspots_finish(CuaHotspots *hotspots);
/* Largest first, and idle ones last. */
void cua_hotspots_sort(GPtrArray *hotspots);
