/* The inside of a replay, for the two users that run while the program does: stats and folding.
 *
 * They hand their `closed` handler to cua_replay_run() as well, which inlines it for plain entries
 * and returns. Every other step takes the general way, through the handlers' pointers. */
#pragma once
#include "analyzer/calls/replay.h"

typedef struct {
    guint64 start_ns;
    guint64 debt_ps; /* the thread's, at the start */
    guint64 children_ns;
    guint32 site;
    guint32 flags;
} CuaReplayFrame;

typedef struct {
    guint32 tag;
    /* The rest is only set under CUA_CALL_HAS_DETAILS. */
    guint32 stack;
    gboolean has_arguments;
    guint64 arguments[CUA_ARGUMENT_COUNT];
    guint64 entered_ago_ns;
    guint64 left_ago_ns;
} CuaReplayDetails;

typedef struct {
    guint32 id;
    gboolean wanted;
    guint32 depth;
    guint32 capacity;
    guint64 debt_ps;           /* all that probes and stalls have cost it */
    guint64 last_ns;           /* kept up only where there is a window */
    CuaReplayFrame *frames;    /* from 1 to `depth`; frames[0] stands for no call */
    CuaReplayDetails *details; /* likewise */
} CuaReplayThread;

typedef struct {
    guint32 function;
    guint32 probe;
} CuaReplaySite;

struct CuaReplay {
    CuaSink sink;
    CuaReplayHandlers handlers;
    void *data;
    CuaFilter filter;
    CuaWindow window;
    gboolean windowed;
    CuaCost costs[CUA_PROBE_KIND_COUNT];
    GArray *sites;      /* of CuaReplaySite */
    GArray *pids;       /* of guint32, by process */
    GPtrArray *threads; /* by id; NULL once ended */
    guint64 ended_debt_ps;

    /* How often each function is open in the `current` thread. One table serves all threads, as a
     * table each would take their number times that of the functions. */
    GArray *open_counts;
    CuaReplayThread *current;
};

/* Makes a thread the current one. Returns NULL if it is outside the filter. */
CuaReplayThread *cua_replay_select(CuaReplay *replay, guint32 thread);
gboolean cua_replay_is_open(CuaReplay *replay, guint32 thread, guint32 function);

/* Takes one step of the current thread with its details, and returns the next. Returns `step`
 * itself if that closes a call whose entry it never saw. */
const CuaStep *cua_replay_step(CuaReplay *replay, const CuaStep *step, const CuaStep *end);

/* Fills in the durations of a call that spanned `gross_ns`, `cost_ps` of them cua's. */
G_ALWAYS_INLINE static inline void cua_replay_measure(CuaCall *call, guint64 gross_ns,
                                                      guint64 cost_ps, guint64 children_ns)
{
    guint64 cost_ns = (cost_ps + 500) / 1000;
    guint64 own_ns = gross_ns - MIN(children_ns, gross_ns);
    call->overhead_ns = MIN(cost_ns, own_ns);
    call->self_ns = own_ns - call->overhead_ns;
    call->duration_ns = gross_ns - call->overhead_ns;
    call->latency_ns = call->duration_ns;
}

/* Takes plain entries and returns while they last. During `closed`, the call's frame is still
 * there, but the thread's `depth` and `debt_ps` are stale. */
G_ALWAYS_INLINE static inline const CuaStep *
cua_replay_plain_steps(CuaReplay *replay, const CuaStep *step, const CuaStep *end,
                       void (*closed)(void *, const CuaCall *))
{
    CuaReplayThread *thread = replay->current;
    const CuaReplaySite *sites = (const CuaReplaySite *)replay->sites->data;
    guint32 *open_counts = (guint32 *)replay->open_counts->data;
    CuaReplayFrame *const bottom = thread->frames;
    CuaReplayFrame *const limit = bottom + thread->capacity - 1;
    CuaReplayFrame *top = bottom + thread->depth;
    guint64 debt_ps = thread->debt_ps;

    /* The last step is left out, so that each can look at the next. */
    for (; step + 1 < end; step++) {
        if (step->kind == CUA_STEP_ENTER) {
            if (G_UNLIKELY(step[1].kind > CUA_STEP_RETURN || top == limit))
                break;
            *++top = (CuaReplayFrame){step->value, debt_ps, 0, step->site, 0};
            open_counts[sites[step->site].function]++;
            continue;
        }
        if (G_UNLIKELY(step->kind != CUA_STEP_RETURN || top == bottom || top->flags))
            break;
        CuaReplaySite site = sites[top->site];
        const CuaCost *cost = &replay->costs[site.probe];
        CuaCall call = {
            .thread = thread->id,
            .site = top->site,
            .function = site.function,
            .flags = --open_counts[site.function] ? CUA_CALL_RECURSIVE : 0,
            .depth = (guint32)(top - bottom) - 1,
            .start_ns = top->start_ns,
            .end_ns = step->value,
            .debt_ps = debt_ps,
        };
        cua_replay_measure(&call, call.end_ns - call.start_ns,
                           debt_ps - top->debt_ps + cost->inside_ps, top->children_ns);
        debt_ps += cost->total_ps;
        (--top)->children_ns += call.duration_ns;
        closed(replay->data, &call);
    }
    thread->depth = (guint32)(top - bottom);
    thread->debt_ps = debt_ps;
    return step;
}

/* Takes steps of the current thread, for a replay that has no `opened` handler. Returns `end`, or
 * else a step that closes a call whose entry it never saw. */
G_ALWAYS_INLINE static inline const CuaStep *cua_replay_run(CuaReplay *replay, const CuaStep *step,
                                                            const CuaStep *end,
                                                            void (*closed)(void *, const CuaCall *))
{
    while (step < end) {
        if (!replay->windowed)
            step = cua_replay_plain_steps(replay, step, end, closed);
        const CuaStep *next = cua_replay_step(replay, step, end);
        if (next == step)
            break;
        step = next;
    }
    return step;
}
