/* Time in which the job was stopped, cut out of whatever its threads seemed to do. */
#pragma once
#include "analyzer/timeline/timeline.h"

/* Puts the process's stops among the waits of its threads, unless it ran on through them. Stops,
 * waits and slices must each be in order, and waits must not overlap. */
void cua_stops_insert(CuaTimelineProcess *process);
guint64 cua_stops_total_ns(const CuaTimelineProcess *process);
