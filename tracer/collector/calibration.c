/* The cost of a jump probe, from bursts of calls of an empty function in the program itself. */
#include "tracer/collector/private.h"

#include <stdlib.h>
#include <string.h>

#include "format/compare.h"

/* A burst's first calls run on cold caches. */
enum { WARM_UP_CALLS = 8 };

/* A mean, since some counters move in steps as large as the cost itself; without the outliers,
 * which are page faults and interrupts. */
static guint64 typical_ps(guint64 *ns, gsize count)
{
    qsort(ns, count, sizeof *ns, cua_compare_u64);
    guint64 sum = ns[0], taken = 1;
    for (; taken < count && ns[taken] <= 2 * ns[count / 2] + 10; taken++)
        sum += ns[taken];
    return sum * 1000 / taken;
}

/* Disturbances only ever add, and the program's own work hides a little of each probe. */
static guint64 low_middle(const guint64 recent[CUA_RECENT_BURSTS], gsize count)
{
    guint64 sorted[CUA_RECENT_BURSTS];
    memcpy(sorted, recent, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, cua_compare_u64);
    return sorted[count / 4];
}

static void finish(CuaCollector *collector, CuaBurst *burst)
{
    enum { COUNT = CUA_CALIBRATION_CALLS - WARM_UP_CALLS };
    guint64 periods_ns[COUNT];
    for (int i = 0; i < COUNT; i++)
        periods_ns[i] =
            burst->entered_ns[WARM_UP_CALLS + i] - burst->entered_ns[WARM_UP_CALLS + i - 1];
    CuaCalibration *calibration = &collector->calibration;
    guint place = calibration->bursts++ % CUA_RECENT_BURSTS;
    calibration->total_ps[place] = typical_ps(periods_ns, COUNT);
    calibration->inside_ps[place] = typical_ps(burst->inside_ns + WARM_UP_CALLS, COUNT);

    gsize count = MIN(calibration->bursts, (guint)CUA_RECENT_BURSTS);
    guint64 total_ps = low_middle(calibration->total_ps, count);
    guint64 inside_ps = low_middle(calibration->inside_ps, count);
    cua_tasks_flush(collector->session->tasks);
    CUA_PUT(collector->session->sink, COST, cost, CUA_PROBE_JUMP, MIN(inside_ps, total_ps),
            total_ps);
}

void cua_burst_entered(CuaFeed *feed, guint64 stack, guint64 time_ns)
{
    if (!feed->burst)
        feed->burst = g_new0(CuaBurst, 1);
    CuaBurst *burst = feed->burst;
    burst->stack = stack;
    burst->entered_ns[burst->count] =
        burst->count ? MAX(time_ns, burst->entered_ns[burst->count - 1]) : time_ns;
}

gboolean cua_burst_returned(CuaFeed *feed, guint64 stack, guint64 time_ns)
{
    CuaBurst *burst = feed->burst;
    if (!burst || burst->stack != stack)
        return FALSE;
    burst->stack = 0;
    burst->inside_ns[burst->count] = time_ns - MIN(time_ns, burst->entered_ns[burst->count]);
    if (++burst->count == CUA_CALIBRATION_CALLS) {
        burst->count = 0;
        finish(feed->collector, burst);
    }
    return TRUE;
}
