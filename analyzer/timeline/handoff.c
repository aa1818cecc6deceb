#include "analyzer/timeline/handoff.h"

/* How long a woken thread may take to run, and how far off a sampled instant may be. */
#define WAKE_NS (15 * CUA_MS)
#define SAMPLE_NS (25 * CUA_MS)
/* Work that is shorter is no evidence: it may be a timer thread's tick. */
#define MIN_WORK_NS CUA_MS

/* These bound the cost of one search. */
enum { MAX_SIBLINGS = 256, MAX_SPANS = 64, MAX_RESOLVERS = 16 };

typedef struct {
    CuaPathStretch stretch;
    gboolean working;   /* as opposed to mostly sleeping */
    guint64 longest_ns; /* its longest sleep, or its time at work */
} Candidate;

gboolean cua_span_is_idle(const CuaSpan *span)
{
    return span->wait && span->category == CUA_LOCK && span->wait->target[0] != '/' &&
           (!span->wait->peer_thread || span->wait->flags & CUA_WAIT_CONDITION);
}

/* The last span in which the sibling showed life near `to_ns`, or -1. */
static gssize last_activity(const CuaTimelineThread *sibling, guint64 to_ns, guint64 early_ns,
                            guint64 late_ns)
{
    gssize last = MIN(cua_thread_find_span(sibling, to_ns - 1), sibling->span_count - 1);
    for (gssize i = last; i >= 0 && last - i < MAX_SPANS; i--) {
        const CuaSpan *span = &sibling->spans[i];
        if (span->end_ns + early_ns < to_ns)
            break;
        if (!cua_span_is_idle(span) &&
            (!span->wait || cua_wait_end_ns(span->wait) <= to_ns + late_ns))
            return i;
    }
    return -1;
}

static Candidate assess(const CuaTimelineThread *sibling, gssize last, guint64 from_ns,
                        guint64 to_ns)
{
    Candidate candidate = {.stretch = {sibling, to_ns, MIN(to_ns, sibling->spans[last].end_ns)}};
    CuaBreakdown sum = {0};
    guint64 longest_sleep_ns = 0;
    for (gssize i = last; i >= 0 && last - i < MAX_SPANS; i--) {
        const CuaSpan *span = &sibling->spans[i];
        if (span->end_ns <= from_ns || cua_span_is_idle(span))
            break;
        candidate.stretch.start_ns = MAX(span->start_ns, from_ns);
        cua_span_measure(span, from_ns, to_ns, &sum);
        if (span->wait && span->category == CUA_SLEEP)
            longest_sleep_ns = MAX(longest_sleep_ns, span->wait->duration_ns);
    }
    guint64 work_ns = cua_breakdown_total(&sum) - sum.ns[CUA_SLEEP] - sum.ns[CUA_OTHER] -
                      sum.ns[CUA_LOCK] - sum.ns[CUA_RUNQUEUE];
    candidate.working = work_ns > sum.ns[CUA_SLEEP];
    candidate.longest_ns = candidate.working ? work_ns : longest_sleep_ns;
    return candidate;
}

static gboolean beats(const Candidate *a, const Candidate *b)
{
    if (!b->stretch.thread)
        return TRUE;
    return a->working != b->working ? a->working : a->longest_ns > b->longest_ns;
}

/* Threads are in the order of their start, near enough. */
static guint count_started(const GPtrArray *threads, guint64 time_ns)
{
    return cua_count_before(threads, offsetof(CuaTimelineThread, start_ns), time_ns);
}

CuaPathStretch cua_handoff_find(const CuaTimelineThread *parked, const CuaWait *wait,
                                guint64 from_ns, guint64 to_ns, const bool *busy)
{
    gboolean sampled = wait->flags & CUA_WAIT_SAMPLED;
    const GPtrArray *threads = parked->process->threads;
    guint count = MIN(count_started(threads, to_ns) + MAX_SIBLINGS / 8, threads->len);
    Candidate best = {0};
    for (guint i = 0; i < count; i++) {
        /* Among very many, the oldest threads are the pools and the newest the tasks. */
        if (i == MAX_SIBLINGS / 2 && count > MAX_SIBLINGS)
            i = count - MAX_SIBLINGS / 2;
        const CuaTimelineThread *sibling = threads->pdata[i];
        if (busy[sibling->index] || !sibling->span_count || sibling->start_ns >= to_ns ||
            sibling->end_ns <= from_ns)
            continue;
        gssize last = last_activity(sibling, to_ns, sampled ? SAMPLE_NS : WAKE_NS,
                                    sampled ? SAMPLE_NS : CUA_MS / 10);
        if (last < 0)
            continue;
        Candidate candidate = assess(sibling, last, from_ns, to_ns);
        if (candidate.longest_ns >= MIN_WORK_NS && beats(&candidate, &best))
            best = candidate;
    }
    return best.stretch;
}

CuaPathStretch cua_handoff_find_lookup(const CuaTimelineThread *poller, const CuaWait *wait)
{
    const GPtrArray *threads = poller->process->threads;
    guint64 middle_ns = wait->start_ns + wait->duration_ns / 2;
    guint count = count_started(threads, middle_ns);
    for (guint i = count - MIN(count, MAX_RESOLVERS); i < count; i++) {
        const CuaTimelineThread *sibling = threads->pdata[i];
        guint index = cua_thread_find_span(sibling, middle_ns);
        const CuaWait *own = index < sibling->span_count ? sibling->spans[index].wait : NULL;
        if (own && own->category == CUA_DNS)
            return (CuaPathStretch){sibling, own->start_ns, cua_wait_end_ns(own)};
    }
    return (CuaPathStretch){0};
}
