/* One wait that time-outs cut into many, as in a join with a progress bar.
 *
 * Only the last part shows whom it was for. The path is walked backwards, so that part comes first,
 * and explains the earlier ones for as long as the same worker was at work without a break. */
#pragma once
#include "analyzer/timeline/path.h"

/* For one thread's waits, given from the latest on. It starts as zero. */
typedef struct {
    const CuaWait *woken;
    const CuaTimelineThread *worker;
    guint64 since_ns;    /* its work is known to be unbroken from here on */
    const CuaWait *tick; /* the last time-out that was given */
    guint ticks;         /* how many like it in a row nothing explained */
} CuaErrand;

/* `worker`, which may be NULL, ended the wait, and had been at work since `since_ns`. */
void cua_errand_begin(CuaErrand *errand, const CuaWait *wait, const CuaTimelineThread *worker,
                      guint64 since_ns);
/* The work that an earlier wait of `thread` was for. The stretch has no thread if there is none. */
CuaPathStretch cua_errand_explain(CuaErrand *errand, const CuaTimelineThread *thread,
                                  const CuaWait *wait);
