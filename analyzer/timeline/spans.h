/* From a process's records to the spans of its threads.
 *
 * Records are measurements and disagree a little: waits overlap, a slice holds more or less than
 * its length, and a short process may have nothing but its totals. This is the one place that
 * reconciles them. */
#pragma once
#include "analyzer/timeline/timeline.h"

/* Replaces the spans of the process's threads, whose start and end must be settled. Without
 * `has_waits` nobody looked at what they did, so their time is CUA_OTHER. */
void cua_spans_build(CuaTimelineProcess *process, gboolean has_waits);
