#include "analyzer/timeline/peers.h"

#include <string.h>

#include "analyzer/timeline/runtime.h"

/* How far the recorded end of a child may lie from the end of the wait that it caused. */
#define NOTICE_NS (15 * CUA_MS)
/* A sampled instant is less exact. */
#define SAMPLE_NS (30 * CUA_MS)
/* A client and what kept it waiting end within this time of each other. */
#define TOGETHER_NS (50 * CUA_MS)
/* The stages of a pipeline start within this time of each other. */
#define PIPELINE_NS (200 * CUA_MS)
/* These bound the cost of one search. */
enum { MAX_CANDIDATES = 256, MAX_STAGES = 8 };

struct CuaPeers {
    const CuaTimeline *timeline;
    GHashTable *children_by_end; /* of each process that was asked about */
    GPtrArray *jobs_by_end;      /* the children of every make; NULL until needed */
};

CuaPeers *cua_peers_new(const CuaTimeline *timeline)
{
    CuaPeers *peers = g_new(CuaPeers, 1);
    peers->timeline = timeline;
    peers->jobs_by_end = NULL;
    peers->children_by_end =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    return peers;
}

void cua_peers_free(CuaPeers *peers)
{
    g_hash_table_unref(peers->children_by_end);
    g_clear_pointer(&peers->jobs_by_end, g_ptr_array_unref);
    g_free(peers);
}

static CuaPeer process_peer(CuaPeerKind kind, const CuaTimelineProcess *process)
{
    if (!process)
        return (CuaPeer){.kind = CUA_PEER_NONE};
    return (CuaPeer){kind, process, NULL, process->start_ns, process->end_ns};
}

static int by_end(const void *a, const void *b)
{
    return CUA_COMPARE((*(CuaTimelineProcess *const *)a)->end_ns,
                       (*(CuaTimelineProcess *const *)b)->end_ns);
}

static GPtrArray *children_by_end(CuaPeers *peers, const CuaTimelineProcess *process)
{
    GPtrArray *children = g_hash_table_lookup(peers->children_by_end, process);
    if (!children) {
        children = g_ptr_array_copy(process->children, NULL, NULL);
        g_ptr_array_sort(children, by_end);
        g_hash_table_insert(peers->children_by_end, (void *)process, children);
    }
    return children;
}

static guint64 distance_ns(const CuaTimelineProcess *child, const CuaWait *wait)
{
    guint64 end_ns = cua_wait_end_ns(wait);
    return MAX(child->end_ns, end_ns) - MIN(child->end_ns, end_ns);
}

/* Of the children that lived during the wait, the one whose end is nearest to the wait's. */
static const CuaTimelineProcess *nearest_end(CuaPeers *peers, const CuaTimelineThread *thread,
                                             const CuaWait *wait)
{
    if (!thread->process->children->len)
        return NULL;
    GPtrArray *children = children_by_end(peers, thread->process);
    guint64 end_ns = cua_wait_end_ns(wait);
    guint after = cua_count_before(children, offsetof(CuaTimelineProcess, end_ns), end_ns);
    const CuaTimelineProcess *earlier = after ? children->pdata[after - 1] : NULL;
    if (earlier && earlier->end_ns <= wait->start_ns)
        earlier = NULL;
    for (guint i = after; i < MIN(children->len, after + MAX_CANDIDATES); i++) {
        const CuaTimelineProcess *later = children->pdata[i];
        if (later->start_ns < end_ns)
            return earlier && distance_ns(earlier, wait) <= distance_ns(later, wait) ? earlier
                                                                                     : later;
    }
    return earlier;
}

static gboolean same_sleep(const CuaWait *a, const CuaWait *b)
{
    return a->category == b->category && cua_waits_share_call(a, b);
}

/* A polling loop sleeps again and again while the child lives, and stops once it has ended. */
static gboolean ends_polling(const CuaTimelineThread *thread, const CuaWait *wait,
                             const CuaTimelineProcess *child)
{
    const CuaWait *first = (const CuaWait *)thread->waits->data;
    const CuaWait *next = wait + 1 < first + thread->waits->len ? wait + 1 : NULL;
    if (child->end_ns > cua_wait_end_ns(wait) + CUA_MS || wait == first ||
        !same_sleep(wait, wait - 1) || wait[-1].start_ns < child->start_ns)
        return FALSE;
    if (!next || !same_sleep(wait, next))
        return TRUE;
    const GPtrArray *children = thread->process->children;
    glong start = offsetof(CuaTimelineProcess, start_ns);
    return cua_count_before(children, start, next->start_ns) >
           cua_count_before(children, start, cua_wait_end_ns(wait));
}

static gboolean is_anonymous_pipe(const CuaWait *wait)
{
    return wait->category == CUA_PIPE && wait->target[0] != '/';
}

/* SIGCHLD ends a wait directly, or through a pipe or a signalfd that a poll watches. */
static gboolean signal_may_end(const CuaWait *wait)
{
    if (wait->flags & CUA_WAIT_TIMED_OUT)
        return FALSE;
    if (wait->category == CUA_SLEEP)
        return !strstr(wait->call, "sleep");
    return wait->category == CUA_OTHER || (is_anonymous_pipe(wait) && cua_wait_polls(wait));
}

/* Its end is then that of the recording, and explains no wait. */
static gboolean outlives_recording(const CuaTimelineProcess *process)
{
    return !process->ended || process->exit.flags & CUA_EXIT_RELEASED;
}

CuaPeer cua_peers_find(CuaPeers *peers, const CuaTimelineThread *thread, const CuaWait *wait)
{
    const CuaTimelineThread *joined = cua_timeline_thread(peers->timeline, wait->peer_thread);
    if (joined)
        return (CuaPeer){wait->flags & CUA_WAIT_CONDITION ? CUA_PEER_WOKEN : CUA_PEER_JOINED,
                         joined->process, joined, joined->start_ns, joined->end_ns};
    const CuaTimelineProcess *recorded = cua_timeline_process(peers->timeline, wait->peer_process);
    if (recorded && recorded != thread->process && wait->category != CUA_SOCKET)
        return process_peer(wait->category == CUA_PIPE ? CUA_PEER_PIPED : CUA_PEER_REAPED,
                            recorded);

    const CuaTimelineProcess *child = nearest_end(peers, thread, wait);
    if (!child || wait->category == CUA_CHILD)
        return process_peer(CUA_PEER_REAPED, child);
    if (outlives_recording(child))
        return (CuaPeer){.kind = CUA_PEER_NONE};
    guint64 slack_ns = wait->flags & CUA_WAIT_SAMPLED ? SAMPLE_NS : NOTICE_NS;
    gboolean together = distance_ns(child, wait) <= slack_ns;
    if (together && signal_may_end(wait))
        return process_peer(CUA_PEER_REAPED, child);
    if (together && is_anonymous_pipe(wait))
        return process_peer(CUA_PEER_PIPED, child);
    if (wait->category == CUA_SLEEP && ends_polling(thread, wait, child))
        return process_peer(CUA_PEER_POLLED, child);
    return (CuaPeer){.kind = CUA_PEER_NONE};
}

gboolean cua_processes_run_the_same(const CuaTimelineProcess *a, const CuaTimelineProcess *b)
{
    return cua_process_program(a)->command == cua_process_program(b)->command;
}

/* The nearest of `children` that runs the same as the one at `index`, in steps of `step`; or -1. */
static gssize find_repeat(const GPtrArray *children, gssize index, int step)
{
    for (gssize i = index + step;
         index >= 0 && i >= 0 && i < children->len && ABS(i - index) <= MAX_STAGES; i += step)
        if (cua_processes_run_the_same(children->pdata[i], children->pdata[index]))
            return i;
    return -1;
}

/* Whether no sleep follows that at `index`, unless for a job that was started meanwhile. */
static gboolean is_last_round(const GPtrArray *children, gssize index)
{
    gssize next = find_repeat(children, index, 1);
    for (gssize i = index + 1; i < next; i++)
        if (((const CuaTimelineProcess *)children->pdata[i])->end_ns >
            ((const CuaTimelineProcess *)children->pdata[next])->end_ns)
            return TRUE;
    return next < 0;
}

CuaPeer cua_peers_polled_job(CuaPeers *peers, const CuaPeer *reaped)
{
    const CuaTimelineProcess *nap = reaped->kind == CUA_PEER_REAPED ? reaped->process : NULL;
    if (!nap || !nap->parent || !g_str_equal(cua_process_program(nap)->name, "sleep"))
        return (CuaPeer){.kind = CUA_PEER_NONE};
    const GPtrArray *children = nap->parent->children;
    gssize index =
        cua_count_before(children, offsetof(CuaTimelineProcess, start_ns), nap->start_ns);
    gssize before = find_repeat(children, index, -1), earlier = find_repeat(children, before, -1);
    if (earlier < 0 || !is_last_round(children, index))
        return (CuaPeer){.kind = CUA_PEER_NONE};

    const CuaTimelineProcess *first = children->pdata[earlier], *second = children->pdata[before];
    if (first->end_ns > second->start_ns || second->end_ns > nap->start_ns)
        return (CuaPeer){.kind = CUA_PEER_NONE};
    /* The script looks a little after each sleep, and a job that it has yet to reap looks alive. */
    guint64 from_ns = second->end_ns - MIN(second->end_ns - second->start_ns, TOGETHER_NS);
    const GPtrArray *ended = children_by_end(peers, nap->parent);
    guint count =
        cua_count_before(ended, offsetof(CuaTimelineProcess, end_ns), nap->end_ns + TOGETHER_NS);
    for (guint i = count; i-- > count - MIN(count, 4 * MAX_STAGES);) {
        const CuaTimelineProcess *job = ended->pdata[i];
        if (job->end_ns > from_ns && job->start_ns < first->start_ns && !outlives_recording(job))
            return process_peer(CUA_PEER_REAPED, job);
    }
    return (CuaPeer){.kind = CUA_PEER_NONE};
}

static gboolean is_make(const CuaTimelineProcess *process)
{
    const char *name = process ? cua_process_program(process)->name : "";
    return g_str_equal(name, "make") || g_str_equal(name, "gmake");
}

gboolean cua_peers_wants_token(const CuaTimelineThread *thread, const CuaWait *wait)
{
    return wait->category == CUA_PIPE && cua_wait_polls(wait) && is_make(thread->process);
}

CuaPeer cua_peers_last_child(CuaPeers *peers, const CuaTimelineProcess *process)
{
    const GPtrArray *children = children_by_end(peers, process);
    return process_peer(CUA_PEER_REAPED, children->len ? children->pdata[children->len - 1] : NULL);
}

CuaPeer cua_peers_last_job(CuaPeers *peers, guint64 time_ns)
{
    if (!peers->jobs_by_end) {
        const GPtrArray *all = peers->timeline->processes;
        peers->jobs_by_end = g_ptr_array_new();
        for (guint i = 0; i < all->len; i++)
            if (is_make(((const CuaTimelineProcess *)all->pdata[i])->parent))
                g_ptr_array_add(peers->jobs_by_end, all->pdata[i]);
        g_ptr_array_sort(peers->jobs_by_end, by_end);
    }
    const GPtrArray *jobs = peers->jobs_by_end;
    guint ended = cua_count_before(jobs, offsetof(CuaTimelineProcess, end_ns), time_ns);
    const CuaTimelineProcess *job = ended ? jobs->pdata[ended - 1] : NULL;
    return process_peer(CUA_PEER_PIPED, job && job->end_ns + TOGETHER_NS >= time_ns ? job : NULL);
}

/* Of `processes` from `first` on, in steps of `step`, one that lived when the wait ended. */
static const CuaTimelineProcess *find_live(const GPtrArray *processes, gssize first, int step,
                                           const CuaTimelineProcess *except, const CuaWait *wait)
{
    guint64 end_ns = cua_wait_end_ns(wait);
    gssize i = first;
    for (int tried = 0; i >= 0 && i < processes->len && tried < MAX_CANDIDATES; tried++) {
        const CuaTimelineProcess *process = processes->pdata[i];
        if (process != except && process->start_ns < end_ns && process->end_ns > wait->start_ns &&
            process->end_ns + NOTICE_NS >= end_ns)
            return process;
        i += step;
    }
    return NULL;
}

CuaPeer cua_peers_guess(const CuaTimelineThread *thread, const CuaWait *wait)
{
    if (!is_anonymous_pipe(wait) || wait->flags & CUA_WAIT_TIMED_OUT)
        return (CuaPeer){.kind = CUA_PEER_NONE};
    const CuaTimelineProcess *process = thread->process;
    glong start = offsetof(CuaTimelineProcess, start_ns);
    gssize started = cua_count_before(process->children, start, cua_wait_end_ns(wait));
    const CuaTimelineProcess *peer = find_live(process->children, started - 1, -1, NULL, wait);
    if (!peer && process->parent) {
        /* A shell starts a pipeline from left to right. */
        const GPtrArray *siblings = process->parent->children;
        gboolean writes = strstr(wait->call, "write") != NULL;
        peer = find_live(siblings, cua_count_before(siblings, start, process->start_ns),
                         writes ? 1 : -1, process, wait);
    }
    return process_peer(CUA_PEER_PIPED, peer);
}

/* What a process waited for at an instant; for a subshell or a wrapper, what its command did. */
static const CuaWait *innermost_wait(const CuaTimelineProcess *process, guint64 time_ns)
{
    for (guint depth = 0; depth < MAX_STAGES && process->threads->len; depth++) {
        const CuaTimelineThread *thread = process->threads->pdata[0];
        guint index = cua_thread_find_span(thread, time_ns);
        const CuaWait *wait = index < thread->span_count ? thread->spans[index].wait : NULL;
        guint started =
            cua_count_before(process->children, offsetof(CuaTimelineProcess, start_ns), time_ns);
        if (!wait || wait->category != CUA_CHILD || !started)
            return wait;
        process = process->children->pdata[started - 1];
    }
    return NULL;
}

/* Whether, half-way through `wait`, the process waited for an answer, a file lock or a FIFO. */
static gboolean is_kept_waiting(const CuaTimelineProcess *process, const CuaWait *wait)
{
    if (cua_process_was_killed(process))
        return FALSE;
    guint64 from_ns = MAX(wait->start_ns, process->start_ns);
    const CuaWait *own = innermost_wait(process, from_ns / 2 + cua_wait_end_ns(wait) / 2);
    if (!own || own->category == CUA_FILE)
        return FALSE;
    return own->category == CUA_SOCKET ? !strstr(own->call, "accept") : own->target[0] == '/';
}

CuaPeer cua_peers_client(const CuaTimelineThread *thread, const CuaWait *wait,
                         const CuaPeer *reaped)
{
    const GPtrArray *children = thread->process->children;
    guint started = reaped->kind == CUA_PEER_REAPED
                        ? cua_count_before(children, offsetof(CuaTimelineProcess, start_ns),
                                           cua_wait_end_ns(wait))
                        : 0;
    for (guint i = started; i-- > started - MIN(started, MAX_STAGES);) {
        const CuaTimelineProcess *child = children->pdata[i];
        if (child->start_ns <= reaped->start_ns)
            break;
        if (distance_ns(child, wait) <= TOGETHER_NS && is_kept_waiting(child, wait))
            return process_peer(CUA_PEER_REAPED, child);
    }
    return (CuaPeer){.kind = CUA_PEER_NONE};
}

typedef struct {
    const CuaTimelineProcess *process;
    guint64 work_ns;
} Busiest;

static void consider(Busiest *busiest, const CuaTimelineProcess *process, const CuaSpan *span)
{
    CuaBreakdown sum = {0};
    if (process->threads->len)
        cua_thread_measure(process->threads->pdata[0], span->start_ns, span->end_ns, &sum);
    guint64 work_ns = sum.ns[CUA_CPU] + sum.ns[CUA_RUNQUEUE] + sum.ns[CUA_FILE];
    if (work_ns > busiest->work_ns)
        *busiest = (Busiest){process, work_ns};
}

CuaPeer cua_peers_bottleneck(const CuaTimelineThread *thread, const CuaSpan *span)
{
    const CuaTimelineProcess *process = thread->process;
    glong start = offsetof(CuaTimelineProcess, start_ns);
    Busiest busiest = {.work_ns = (span->end_ns - span->start_ns) / 2};
    guint started = cua_count_before(process->children, start, span->end_ns);
    for (guint i = started - MIN(started, MAX_STAGES); i < started; i++)
        consider(&busiest, process->children->pdata[i], span);

    const GPtrArray *siblings = process->parent ? process->parent->children : NULL;
    guint own = siblings ? cua_count_before(siblings, start, process->start_ns) : 0;
    for (guint i = own - MIN(own, MAX_STAGES); siblings && i < MIN(siblings->len, own + MAX_STAGES);
         i++) {
        const CuaTimelineProcess *stage = siblings->pdata[i];
        if (stage != process && stage->start_ns + PIPELINE_NS > process->start_ns &&
            stage->start_ns < process->start_ns + PIPELINE_NS)
            consider(&busiest, stage, span);
    }
    return process_peer(CUA_PEER_PIPED, busiest.process);
}
