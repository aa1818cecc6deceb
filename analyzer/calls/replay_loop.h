/* The inside of a replay, for the users that must keep up with the program: stats, folding,
 * the [perf] lines and the call log.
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
    guint64 inside_ps;
    guint64 inside_ns;
    guint64 total_ps;
} CuaReplayCost;

typedef struct {
    guint32 function;
    const CuaReplayCost *cost;
} CuaReplaySite;

struct CuaReplay {
    CuaSink sink;
    CuaReplayHandlers handlers;
    void *data;
    CuaFilter filter;
    CuaWindow window;
    gboolean windowed;
    CuaReplayCost costs[CUA_PROBE_KIND_COUNT];
    GArray *sites;      /* of CuaReplaySite */
    GArray *pids;       /* of guint32, by process */
    GPtrArray *threads; /* by id; NULL once ended */
    guint64 ended_debt_ps;

    /* How often each function is open in the `current` thread. One table serves all threads, as a
     * table each would take their number times that of the functions. */
    GArray *open_counts;
    CuaReplayThread *current;

    CuaCall
        call; /* the one that a handler gets; clearing a new one would cost more than filling it */
};

/* Makes a thread the current one. Returns NULL if it is outside the filter. */
CuaReplayThread *cua_replay_select(CuaReplay *replay, guint32 id);
gboolean cua_replay_is_open(CuaReplay *replay, guint32 thread, guint32 function);

/* Takes one step of the current thread with its details, and returns the next. Returns `step`
 * itself if that closes a call whose entry it never saw. */
const CuaStep *cua_replay_step(CuaReplay *replay, const CuaStep *step, const CuaStep *end);

static inline guint64 cua_replay_round_ns(guint64 ps)
{
    return (ps + 500) / 1000;
}

/* Fills in the durations of a call that spanned `gross_ns`, `cost_ns` of them cua's. */
G_ALWAYS_INLINE static inline void cua_replay_measure(CuaCall *call, guint64 gross_ns,
                                                      guint64 cost_ns, guint64 children_ns)
{
    guint64 own_ns = gross_ns - MIN(children_ns, gross_ns);
    call->overhead_ns = MIN(cost_ns, own_ns);
    call->self_ns = own_ns - call->overhead_ns;
    call->duration_ns = gross_ns - call->overhead_ns;
    call->latency_ns = call->duration_ns;
}

/* The call of `frame`, which is or would be the one above `parent`, without its durations. */
G_ALWAYS_INLINE static inline CuaCall cua_replay_plain_call(const CuaReplayThread *thread,
                                                            const CuaReplayFrame *parent,
                                                            const CuaReplayFrame *frame,
                                                            guint32 function, guint64 end_ns,
                                                            guint64 debt_ps)
{
    return (CuaCall){
        .thread = thread->id,
        .site = frame->site,
        .function = function,
        .depth = (guint32)(parent - thread->frames),
        .start_ns = frame->start_ns,
        .end_ns = end_ns,
        .start_debt_ps = frame->debt_ps,
        .end_debt_ps = debt_ps,
    };
}

/* A call that made no other and so needs no frame. Charges it to `parent` and to `debt_ps`. */
G_ALWAYS_INLINE static inline CuaCall
cua_replay_charge_leaf(const CuaReplayThread *thread, CuaReplayFrame *parent, const CuaStep *entry,
                       CuaReplaySite site, guint64 end_ns, guint64 *debt_ps)
{
    CuaReplayFrame frame = {entry->value, *debt_ps, 0, entry->site, 0};
    CuaCall call = cua_replay_plain_call(thread, parent, &frame, site.function, end_ns, *debt_ps);
    cua_replay_measure(&call, end_ns - call.start_ns, site.cost->inside_ns, 0);
    parent->children_ns += call.duration_ns;
    *debt_ps += site.cost->total_ps;
    return call;
}

/* Takes an entry with its arguments, if the result and the return come next; no handler is called.
 * Returns the step after those, or NULL if it took nothing. */
G_ALWAYS_INLINE static inline const CuaStep *cua_replay_leaf(CuaReplay *replay, const CuaStep *step,
                                                             const CuaStep *end, CuaCall *call,
                                                             guint64 arguments[CUA_ARGUMENT_COUNT])
{
    enum { RESULT = 1 + CUA_ARGUMENT_COUNT, RETURN, LENGTH };
    if (end - step < LENGTH || step->kind != CUA_STEP_ENTER ||
        step[RETURN].kind != CUA_STEP_RETURN || replay->windowed)
        return NULL;
    gboolean are_details = step[RESULT].kind == CUA_STEP_DETAIL;
#pragma GCC unroll 6
    for (int i = 0; i < CUA_ARGUMENT_COUNT; i++) {
        are_details &= step[1 + i].kind == CUA_STEP_DETAIL;
        arguments[i] = step[1 + i].value;
    }
    CuaReplaySite site = g_array_index(replay->sites, CuaReplaySite, step->site);
    if (!are_details || g_array_index(replay->open_counts, guint32, site.function))
        return NULL;

    CuaReplayThread *thread = replay->current;
    *call = cua_replay_charge_leaf(thread, thread->frames + thread->depth, step, site,
                                   step[RETURN].value, &thread->debt_ps);
    call->flags = CUA_CALL_HAS_DETAILS | CUA_CALL_HAS_RESULT;
    call->arguments = arguments;
    call->result = step[RESULT].value;
    return step + LENGTH;
}

/* Passes over the arguments of the entry before `step`, and a result. Never goes beyond `last`. */
static inline const CuaStep *cua_replay_past_details(const CuaStep *step, const CuaStep *last)
{
    if (G_LIKELY(step->kind != CUA_STEP_DETAIL) || last - step <= CUA_ARGUMENT_COUNT)
        return step;
    if (step[1].kind == CUA_STEP_DETAIL)
        step += CUA_ARGUMENT_COUNT;
    return step + (step->kind == CUA_STEP_DETAIL);
}

/* Takes plain entries and returns while they last. During `closed`, the thread's `depth` and
 * `debt_ps` are stale, and a call that made no other has no frame. */
G_ALWAYS_INLINE static inline const CuaStep *
cua_replay_plain_steps(CuaReplay *replay, const CuaStep *step, const CuaStep *end,
                       gboolean with_details, void (*closed)(void *, const CuaCall *))
{
    void *data = replay->data;
    CuaReplayThread *thread = replay->current;
    const CuaReplaySite *sites = (const CuaReplaySite *)replay->sites->data;
    guint32 *open_counts = (guint32 *)replay->open_counts->data;
    CuaReplayFrame *top = thread->frames + thread->depth;
    guint64 debt_ps = thread->debt_ps;

    /* The last step is left out, so that each can look at the next. */
    for (const CuaStep *last = end - 1; step < last; step++) {
        if (step->kind == CUA_STEP_ENTER) {
            CuaReplayFrame frame = {step->value, debt_ps, 0, step->site, 0};
            CuaReplaySite site = sites[frame.site];
            const CuaStep *next = with_details ? step + 1 : cua_replay_past_details(step + 1, last);
            if (G_LIKELY(next->kind == CUA_STEP_RETURN && !open_counts[site.function])) {
                CuaCall call =
                    cua_replay_charge_leaf(thread, top, step, site, next->value, &debt_ps);
                step = next;
                closed(data, &call);
                continue;
            }
            if ((with_details && step[1].kind > CUA_STEP_RETURN) ||
                top + 1 == thread->frames + thread->capacity)
                break;
            *++top = frame;
            open_counts[site.function]++;
            step = next - 1;
            continue;
        }
        if (!with_details && step->kind == CUA_STEP_DETAIL)
            continue;
        if (step->kind != CUA_STEP_RETURN || top == thread->frames || top->flags)
            break;
        CuaReplaySite site = sites[top->site];
        CuaCall call =
            cua_replay_plain_call(thread, top - 1, top, site.function, step->value, debt_ps);
        call.flags = --open_counts[site.function] ? CUA_CALL_RECURSIVE : 0;
        cua_replay_measure(&call, call.end_ns - call.start_ns,
                           cua_replay_round_ns(debt_ps - top->debt_ps + site.cost->inside_ps),
                           top->children_ns);
        (--top)->children_ns += call.duration_ns;
        debt_ps += site.cost->total_ps;
        closed(data, &call);
    }
    thread->depth = (guint32)(top - thread->frames);
    thread->debt_ps = debt_ps;
    return step;
}

/* Takes steps of the current thread, for a replay that has no `opened` handler. Unless
 * `with_details`, calls may lack their arguments and result. Returns `end`, or else a step that
 * closes a call whose entry it never saw. */
G_ALWAYS_INLINE static inline const CuaStep *cua_replay_run(CuaReplay *replay, const CuaStep *step,
                                                            const CuaStep *end,
                                                            gboolean with_details,
                                                            void (*closed)(void *, const CuaCall *))
{
    while (step < end) {
        if (!replay->windowed)
            step = cua_replay_plain_steps(replay, step, end, with_details, closed);
        if (step == end)
            break;
        const CuaStep *next = cua_replay_step(replay, step, end);
        if (next == step)
            break;
        step = next;
    }
    return step;
}
