/* The critical path: for each instant, the one thread that the command was waiting for.
 *
 * It starts at a main thread and descends wherever that waits for something in the trace. */
#pragma once
#include "analyzer/timeline/timeline.h"

typedef struct {
    const CuaTimelineThread *thread; /* NULL where no process of the trace lived */
    guint64 start_ns;
    guint64 end_ns;
} CuaPathStretch;

/* Returns CuaPathStretch items in order, which cover the time between the two instants exactly.
 * The path starts at `start`, or at the roots' main threads if that is NULL. */
GArray *cua_critical_path(const CuaTimeline *timeline, const CuaTimelineThread *start,
                          guint64 from_ns, guint64 to_ns);
