/* Work that changes threads too often for the critical path to follow.
 *
 * Go moves a goroutine faster than the sampler looks, and Node gives its pool jobs that
 * are shorter than the threshold. The path then lies on an idle thread, but the CPU clocks of the
 * others still show the work. */
#pragma once
#include "analyzer/filter.h"
#include "analyzer/timeline/timeline.h"

/* Sets the `role` of the process's threads. */
void cua_pools_find(CuaTimelineProcess *process);

/* `measured` is that part of a span of the thread. Its idle time becomes what the process's other
 * threads did meanwhile, as far as they ran or waited for files. */
void cua_pools_cover(const CuaTimelineThread *thread, const CuaSpan *span, CuaWindow part,
                     CuaBreakdown *measured);
