/* Which thread or process of the trace a wait was for.
 *
 * The recorder names the peer where a system call does. For the rest, the process tree and the
 * instants at which processes ended are the evidence. */
#pragma once
#include "analyzer/timeline/timeline.h"

typedef enum {
    CUA_PEER_NONE,
    CUA_PEER_JOINED, /* the wait was for the thread to end */
    CUA_PEER_WOKEN,  /* it was for a signal that the thread gave */
    CUA_PEER_REAPED, /* it was for the process to end */
    CUA_PEER_POLLED, /* it was a sleep between looks at whether the process had ended */
    CUA_PEER_PIPED,  /* it was for the process to read or write */
} CuaPeerKind;

typedef struct {
    CuaPeerKind kind;
    const CuaTimelineProcess *process;
    const CuaTimelineThread *thread; /* only if joined or woken */
    guint64 start_ns;                /* the life of that thread or process */
    guint64 end_ns;
} CuaPeer;

typedef struct CuaPeers CuaPeers;

CuaPeers *cua_peers_new(const CuaTimeline *timeline);
void cua_peers_free(CuaPeers *peers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaPeers, cua_peers_free)

/* The peer that was recorded, or whose end also ended the wait, one of `thread->waits`. */
CuaPeer cua_peers_find(CuaPeers *peers, const CuaTimelineThread *thread, const CuaWait *wait);
/* A script polls its job with sleep(1). If `reaped` is the last of three or more such sleeps, this
 * is the job that ended about then, and had lived since before the others. */
CuaPeer cua_peers_polled_job(CuaPeers *peers, const CuaPeer *reaped);
gboolean cua_processes_run_the_same(const CuaTimelineProcess *a, const CuaTimelineProcess *b);
/* Whether this is a make that waits for a job token, which comes free when any make's job ends. */
gboolean cua_peers_wants_token(const CuaTimelineThread *thread, const CuaWait *wait);
/* The one that ended last. */
CuaPeer cua_peers_last_child(CuaPeers *peers, const CuaTimelineProcess *process);
/* The job of any make that ended just before an instant. */
CuaPeer cua_peers_last_job(CuaPeers *peers, guint64 time_ns);
/* On weaker evidence: a live child, or a neighbour in a pipeline. */
CuaPeer cua_peers_guess(const CuaTimelineThread *thread, const CuaWait *wait);
/* For a span that went mostly to pipe waits below the threshold, which name no peer: the child or
 * the stage of the pipeline that was at work meanwhile. */
CuaPeer cua_peers_bottleneck(const CuaTimelineThread *thread, const CuaSpan *span);

/* A client ends together with the server or the lock's holder that kept it waiting, and chance
 * decides which of them `wait` reaps. If that was not the client, this finds it. */
CuaPeer cua_peers_client(const CuaTimelineThread *thread, const CuaWait *wait,
                         const CuaPeer *reaped);
