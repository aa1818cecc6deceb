#include "analyzer/diff/contention.h"

/* Waits that are shorter on average may be nothing but the scheduler's delays. */
#define HANDOVER_NS (20 * CUA_MS)

typedef enum {
    OWN_WAIT,
    STOP, /* no more the program's doing than a wait for a core */
    WORK,
    HANDOVER,
    MAYBE_HANDOVER, /* its peer may as well be outside the trace */
    ROLE_COUNT,
} Role;

static Role role_of(const CuaFindings *findings, const CuaHotspot *hotspot)
{
    CuaCategory category = hotspot->category;
    if (!hotspot->critical)
        return OWN_WAIT;
    if (cua_hotspot_is_stop(hotspot))
        return STOP;
    if (category == CUA_CPU || category == CUA_LOAD)
        return WORK;
    if (category == CUA_OTHER && !hotspot->wait)
        return HANDOVER;
    if (findings->timeline->threads->len < 2 || hotspot->total_ns / hotspot->count > HANDOVER_NS)
        return OWN_WAIT;
    if (category == CUA_CHILD || category == CUA_PIPE)
        return HANDOVER;
    return category == CUA_LOCK || category == CUA_SOCKET ? MAYBE_HANDOVER : OWN_WAIT;
}

/* Adds the time of a process's threads to `sum`, and returns how long they computed. */
static guint64 measure_process(const CuaTimelineProcess *process, CuaBreakdown *sum)
{
    CuaBreakdown own = {0};
    for (guint i = 0; i < process->threads->len; i++)
        cua_thread_measure(process->threads->pdata[i], 0, G_MAXUINT64, &own);
    cua_breakdown_add(sum, &own);
    guint64 seen_ns = own.ns[CUA_CPU] + own.ns[CUA_LOAD];
    if (!(process->exit.flags & CUA_EXIT_HAS_TOTALS))
        return seen_ns;
    return MIN(seen_ns, cua_process_cpu_limit_ns(process));
}

static double share(double part, double whole)
{
    return whole > 0 ? CLAMP(part / whole, 0, 1) : 0;
}

CuaContention cua_contention_assess(const CuaFindings *findings)
{
    CuaBreakdown all = {0};
    double computed_ns = 0, ns[ROLE_COUNT] = {0};
    for (guint i = 0; i < findings->processes->len; i++)
        computed_ns += (double)measure_process(findings->processes->pdata[i], &all);
    for (guint i = 0; i < findings->hotspots->len; i++) {
        const CuaHotspot *hotspot = findings->hotspots->pdata[i];
        ns[role_of(findings, hotspot)] += (double)(hotspot->total_ns - hotspot->queued_ns);
    }

    double queued_ns = (double)all.ns[CUA_RUNQUEUE], held_ns = queued_ns + ns[STOP];
    CuaContention contention = {findings,
                                .queued_share = share(held_ns, held_ns + (double)all.ns[CUA_CPU])};
    /* No more can have been passed on to the path than the threads were held up in all. */
    double excess_ns = MIN(ns[WORK] + ns[HANDOVER] - computed_ns, queued_ns);
    contention.handover_share = share(excess_ns, ns[HANDOVER]);
    contention.work_share = share(excess_ns - ns[HANDOVER], ns[WORK]);
    double open_ns = ns[MAYBE_HANDOVER] + MIN(ns[HANDOVER], MAX(-excess_ns, 0));
    contention.doubtful_ns = (guint64)MIN(open_ns * contention.queued_share, queued_ns);
    return contention;
}

guint64 cua_contention_ns(const CuaContention *contention, const CuaHotspot *hotspot)
{
    Role role = role_of(contention->findings, hotspot);
    if (role == STOP)
        return hotspot->total_ns;
    double part = role == WORK ? contention->work_share : 0;
    if (role == HANDOVER)
        part = contention->handover_share;
    return hotspot->queued_ns + (guint64)(part * (double)(hotspot->total_ns - hotspot->queued_ns));
}
