/* The path is walked backwards. Of several children that run side by side, the one that was still
 * awaited last set the wall time, and only its end shows which one that is. */
#include "analyzer/timeline/path.h"

#include "analyzer/timeline/errand.h"
#include "analyzer/timeline/handoff.h"
#include "analyzer/timeline/peers.h"
#include "analyzer/timeline/runtime.h"

/* Deeper than this, a wait for a child stays a wait for a child. */
enum { MAX_DEPTH = 2000 };
/* How many hand-offs are traced from the end of a wait towards the part of it that is needed. */
enum { MAX_LEAD_IN = 16 };
/* Two ends that lie this close together may be cause and effect. */
#define COINCIDENCE_NS (20 * CUA_MS)

typedef struct {
    const CuaTimeline *timeline;
    CuaPeers *peers;
    bool *busy; /* by index: the threads whose waits are being followed */
    guint depth;
    GArray *path;   /* the latest stretch first */
    guint64 now_ns; /* the path is complete from here on */
} Walk;

/* Gives the time from `from_ns` to the present instant to a thread. */
static void go_back(Walk *walk, const CuaTimelineThread *thread, guint64 from_ns)
{
    if (from_ns >= walk->now_ns)
        return;
    GArray *path = walk->path;
    CuaPathStretch *later = path->len ? &g_array_index(path, CuaPathStretch, path->len - 1) : NULL;
    if (later && later->thread == thread)
        later->start_ns = from_ns;
    else
        g_array_append_val(path, ((CuaPathStretch){thread, from_ns, walk->now_ns}));
    walk->now_ns = from_ns;
}

static void walk_thread(Walk *walk, const CuaTimelineThread *thread, guint64 from_ns);

/* Follows `thread` within its life and up to `to_ns`. Time after that goes to `waiter`. */
static void descend(Walk *walk, const CuaTimelineThread *waiter, const CuaTimelineThread *thread,
                    guint64 from_ns, guint64 to_ns)
{
    from_ns = MAX(from_ns, thread->start_ns);
    to_ns = MIN(MIN(to_ns, thread->end_ns), walk->now_ns);
    if (from_ns >= to_ns || walk->busy[thread->index] || walk->depth >= MAX_DEPTH)
        return;
    go_back(walk, waiter, to_ns);
    walk_thread(walk, thread, from_ns);
}

/* A main thread may leave early. The process then lives as long as its last thread. */
static void descend_process(Walk *walk, const CuaTimelineThread *waiter,
                            const CuaTimelineProcess *process, guint64 from_ns)
{
    if (!process->threads->len)
        return;
    const CuaTimelineThread *main = process->threads->pdata[0];
    if (main->end_ns < MIN(walk->now_ns, process->end_ns)) {
        const CuaTimelineThread *last = main;
        for (guint i = 1; i < process->threads->len; i++) {
            const CuaTimelineThread *thread = process->threads->pdata[i];
            if (thread->end_ns > last->end_ns)
                last = thread;
        }
        if (last->end_ns - main->end_ns > COINCIDENCE_NS)
            descend(walk, waiter, last, MAX(from_ns, main->end_ns), G_MAXUINT64);
    }
    descend(walk, waiter, main, from_ns, G_MAXUINT64);
}

static void follow(Walk *walk, const CuaTimelineThread *waiter, const CuaPeer *peer,
                   guint64 from_ns)
{
    if (peer->thread)
        descend(walk, waiter, peer->thread, from_ns, G_MAXUINT64);
    else if (peer->process)
        descend_process(walk, waiter, peer->process, from_ns);
}

static gboolean was_killed(const CuaPeer *peer)
{
    return !peer->thread && cua_process_was_killed(peer->process);
}

/* A server or a helper lives until it is told to stop, which happens just after the real work has
 * ended. Its end is awaited last, but it did not set the time. */
static gboolean was_stopped(const CuaPeer *peer, guint64 time_ns)
{
    if (peer->end_ns <= time_ns + COINCIDENCE_NS || was_killed(peer))
        return TRUE;
    if (!peer->process->threads->len)
        return FALSE;
    const CuaTimelineThread *thread =
        peer->thread ? peer->thread : peer->process->threads->pdata[0];
    guint index = cua_thread_find_span(thread, time_ns - 1);
    const CuaWait *wait = index < thread->span_count ? thread->spans[index].wait : NULL;
    return wait && cua_wait_end_ns(wait) <= time_ns + COINCIDENCE_NS &&
           (wait->category == CUA_SOCKET || wait->flags & CUA_WAIT_CONDITION);
}

/* The peer of a later wait, which also explains the earlier waits that it lived through. */
typedef struct {
    CuaPeer peer;
    const CuaWait *wait;
    gboolean proven;               /* it has outlived another peer, so it is no helper */
    const CuaTimelineProcess *nap; /* a run of sleep(1) with which a script polled it */
} Chain;

static gboolean continues(Chain *chain, const CuaWait *wait, const CuaPeer *own)
{
    guint64 end_ns = cua_wait_end_ns(wait);
    if (chain->peer.kind == CUA_PEER_NONE || chain->peer.start_ns >= end_ns)
        return FALSE;
    if (chain->peer.kind == CUA_PEER_POLLED)
        return wait->category == CUA_SLEEP && wait->site == chain->wait->site;
    if (own->kind != chain->peer.kind)
        return FALSE;
    /* The loop may run quick commands too. What came before it is no part of the polling. */
    if (chain->nap)
        return own->process == chain->peer.process || wait->duration_ns < COINCIDENCE_NS ||
               cua_processes_run_the_same(own->process, chain->nap);
    if (own->process != chain->peer.process || own->thread != chain->peer.thread)
        chain->proven = chain->proven || !was_stopped(&chain->peer, end_ns);
    return chain->proven;
}

static gboolean follow_errand(Walk *walk, const CuaTimelineThread *thread, const CuaWait *wait,
                              guint64 from_ns, CuaErrand *errand)
{
    CuaPathStretch work = cua_errand_explain(errand, thread, wait);
    if (work.thread)
        descend(walk, thread, work.thread, MAX(work.start_ns, from_ns), work.end_ns);
    return walk->now_ns <= from_ns;
}

static gboolean follow_siblings(Walk *walk, const CuaTimelineThread *thread, const CuaWait *wait,
                                guint64 from_ns, CuaErrand *errand)
{
    /* The evidence lies at the end of the wait, even if the walk needs only an earlier part. */
    guint64 to_ns = cua_wait_end_ns(wait);
    for (guint step = 0; to_ns > from_ns; step++) {
        if (step == MAX_LEAD_IN)
            to_ns = MIN(to_ns, walk->now_ns);
        CuaPathStretch work = cua_handoff_find(thread, wait, wait->start_ns, to_ns, walk->busy);
        if (!work.thread)
            break;
        descend(walk, thread, work.thread, MAX(work.start_ns, from_ns), work.end_ns);
        cua_errand_begin(errand, wait, work.thread, work.end_ns);
        to_ns = work.start_ns;
    }
    return to_ns < cua_wait_end_ns(wait);
}

static gboolean follow_lookup(Walk *walk, const CuaTimelineThread *thread, const CuaWait *wait,
                              guint64 from_ns)
{
    if (wait->category != CUA_SLEEP || !cua_wait_polls(wait))
        return FALSE;
    CuaPathStretch lookup = cua_handoff_find_lookup(thread, wait);
    if (lookup.thread)
        descend(walk, thread, lookup.thread, MAX(lookup.start_ns, from_ns), lookup.end_ns);
    return lookup.thread != NULL;
}

/* The token came from the job that ended last, which had it from the one before, and so on. But it
 * held nothing up while the job ran that this make would wait for last. */
static gboolean follow_token(Walk *walk, const CuaTimelineThread *thread, const CuaWait *wait,
                             guint64 from_ns)
{
    guint64 before_ns = walk->now_ns;
    CuaPeer last = cua_peers_last_child(walk->peers, thread->process);
    follow(walk, thread, &last, from_ns);
    for (CuaPeer job = cua_peers_last_job(walk->peers, cua_wait_end_ns(wait));
         job.process && job.end_ns > from_ns; job = cua_peers_last_job(walk->peers, job.start_ns))
        follow(walk, thread, &job, from_ns);
    return walk->now_ns < before_ns;
}

/* One that a signal ended was stopped, and had finished nothing. */
static const CuaTimelineThread *worker_of(const CuaPeer *peer)
{
    if (peer->thread || !peer->process || !peer->process->threads->len || was_killed(peer))
        return peer->thread;
    return peer->process->threads->pdata[0];
}

static void walk_wait(Walk *walk, const CuaTimelineThread *thread, const CuaWait *wait,
                      guint64 from_ns, Chain *chain, CuaErrand *errand)
{
    if (follow_errand(walk, thread, wait, from_ns, errand))
        return;
    if (cua_peers_wants_token(thread, wait) && follow_token(walk, thread, wait, from_ns))
        return;
    CuaPeer peer = cua_peers_find(walk->peers, thread, wait);
    if (continues(chain, wait, &peer)) {
        follow(walk, thread, &chain->peer, from_ns);
        if (walk->now_ns <= from_ns)
            return;
    }
    if (peer.kind == CUA_PEER_NONE) {
        if (follow_lookup(walk, thread, wait, from_ns))
            return;
        if (cua_runtime_parks(walk->timeline->names, thread, wait) &&
            follow_siblings(walk, thread, wait, from_ns, errand))
            return;
        peer = cua_peers_guess(thread, wait);
    }
    if (peer.kind == CUA_PEER_JOINED || peer.kind == CUA_PEER_REAPED ||
        peer.kind == CUA_PEER_POLLED)
        *chain = (Chain){.peer = peer, .wait = wait};
    if (!(wait->flags & CUA_WAIT_TIMED_OUT))
        cua_errand_begin(errand, wait, worker_of(&peer), wait->start_ns);
    CuaPeer cause = cua_peers_polled_job(walk->peers, &peer);
    if (cause.process && !was_killed(&cause))
        *chain = (Chain){cause, wait, .nap = peer.process};
    else
        cause = cua_peers_client(thread, wait, &peer);
    if (cause.process) {
        follow(walk, thread, &peer, MAX(from_ns, cause.end_ns));
        follow(walk, thread, &cause, from_ns);
    }
    follow(walk, thread, &peer, from_ns);
}

/* The present instant and `from_ns` lie within the thread's life. */
static void walk_thread(Walk *walk, const CuaTimelineThread *thread, guint64 from_ns)
{
    walk->busy[thread->index] = true;
    walk->depth++;
    Chain chain = {0};
    CuaErrand errand = {0};
    guint index = cua_thread_find_span(thread, walk->now_ns - 1);
    while (walk->now_ns > from_ns) {
        while (thread->spans[index].start_ns >= walk->now_ns)
            index--;
        const CuaSpan *span = &thread->spans[index];
        guint64 start_ns = MAX(span->wait ? span->wait->start_ns : span->start_ns, from_ns);
        if (span->wait) {
            walk_wait(walk, thread, span->wait, start_ns, &chain, &errand);
        } else if (span->category == CUA_PIPE) {
            CuaPeer peer = cua_peers_bottleneck(thread, span);
            follow(walk, thread, &peer, start_ns);
        }
        go_back(walk, thread, start_ns);
    }
    walk->depth--;
    walk->busy[thread->index] = false;
}

/* Of roots that live at once, as in merged traces, the path takes the one that started last. */
static void walk_roots(Walk *walk, guint64 from_ns)
{
    const GPtrArray *roots = walk->timeline->roots;
    g_autoptr(GArray) turns = g_array_new(FALSE, FALSE, sizeof(CuaPeer));
    g_autoptr(GPtrArray) live = g_ptr_array_new();
    guint64 time_ns = from_ns;
    for (guint next = 0; time_ns < walk->now_ns;) {
        const CuaTimelineProcess *coming = next < roots->len ? roots->pdata[next] : NULL;
        const CuaTimelineProcess *root = live->len ? live->pdata[live->len - 1] : NULL;
        if (coming && coming->start_ns <= time_ns) {
            g_ptr_array_add(live, roots->pdata[next++]);
        } else if (root && root->end_ns <= time_ns) {
            g_ptr_array_set_size(live, (int)live->len - 1);
        } else {
            CuaPeer turn = {.process = root, .start_ns = time_ns};
            g_array_append_val(turns, turn);
            time_ns =
                MIN(coming ? coming->start_ns : G_MAXUINT64, root ? root->end_ns : G_MAXUINT64);
        }
    }
    for (guint i = turns->len; i-- > 0;) {
        const CuaPeer *turn = &g_array_index(turns, CuaPeer, i);
        follow(walk, NULL, turn, turn->start_ns);
        go_back(walk, NULL, turn->start_ns);
    }
}

GArray *cua_critical_path(const CuaTimeline *timeline, const CuaTimelineThread *start,
                          guint64 from_ns, guint64 to_ns)
{
    g_autoptr(CuaPeers) peers = cua_peers_new(timeline);
    g_autofree bool *busy = g_new0(bool, timeline->threads->len);
    GArray *path = g_array_new(FALSE, FALSE, sizeof(CuaPathStretch));
    Walk walk = {timeline, peers, busy, .path = path, .now_ns = to_ns};
    if (start)
        descend(&walk, NULL, start, from_ns, to_ns);
    else
        walk_roots(&walk, from_ns);
    go_back(&walk, NULL, from_ns);

    CuaPathStretch *stretches = (CuaPathStretch *)path->data;
    for (guint i = 0; i < path->len / 2; i++) {
        CuaPathStretch late = stretches[i];
        stretches[i] = stretches[path->len - 1 - i];
        stretches[path->len - 1 - i] = late;
    }
    return path;
}
