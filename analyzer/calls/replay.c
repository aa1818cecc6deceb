#include "analyzer/calls/replay_loop.h"

enum { FIRST_CAPACITY = 8 };

static guint32 *open_count(CuaReplay *replay, guint32 site)
{
    guint32 function = g_array_index(replay->sites, CuaReplaySite, site).function;
    return &g_array_index(replay->open_counts, guint32, function);
}

static void count_frames(CuaReplay *replay, const CuaReplayThread *thread, int change)
{
    for (guint32 level = 1; thread && level <= thread->depth; level++)
        *open_count(replay, thread->frames[level].site) += change;
}

static void switch_to(CuaReplay *replay, CuaReplayThread *thread)
{
    if (thread == replay->current)
        return;
    count_frames(replay, replay->current, -1);
    count_frames(replay, thread, 1);
    replay->current = thread;
}

static void grow(CuaReplayThread *thread)
{
    thread->capacity = MAX(2 * thread->capacity, FIRST_CAPACITY);
    thread->frames = g_renew(CuaReplayFrame, thread->frames, thread->capacity);
    thread->details = g_renew(CuaReplayDetails, thread->details, thread->capacity);
    for (guint32 level = thread->depth ? thread->depth + 1 : 0; level < thread->capacity; level++) {
        thread->frames[level] = (CuaReplayFrame){0};
        thread->details[level].tag = 0;
    }
}

CuaReplayThread *cua_replay_select(CuaReplay *replay, guint32 id)
{
    CuaReplayThread *thread = id < replay->threads->len ? replay->threads->pdata[id] : NULL;
    if (!thread || !thread->wanted)
        return NULL;
    if (!thread->frames)
        grow(thread);
    switch_to(replay, thread);
    return thread;
}

gboolean cua_replay_is_open(CuaReplay *replay, guint32 thread, guint32 function)
{
    return cua_replay_select(replay, thread) &&
           g_array_index(replay->open_counts, guint32, function) > 0;
}

static gboolean in_window(const CuaReplay *replay, guint64 start_ns, guint64 end_ns)
{
    return end_ns >= replay->window.from_ns && start_ns < replay->window.to_ns;
}

/* The innermost open call, as far as its entry tells. */
static inline CuaCall *describe_top(CuaReplay *replay)
{
    const CuaReplayThread *thread = replay->current;
    const CuaReplayFrame *frame = &thread->frames[thread->depth];
    const CuaReplayDetails *details = &thread->details[thread->depth];
    gboolean has_details = (frame->flags & CUA_CALL_HAS_DETAILS) != 0;
    CuaCall *call = &replay->call;
    call->thread = thread->id;
    call->site = frame->site;
    call->function = g_array_index(replay->sites, CuaReplaySite, frame->site).function;
    call->flags = frame->flags | (*open_count(replay, frame->site) > 1 ? CUA_CALL_RECURSIVE : 0);
    call->depth = thread->depth - 1;
    call->stack = has_details ? details->stack : 0;
    call->parent_tag = details[-1].tag;
    call->start_ns = frame->start_ns;
    call->arguments = has_details && details->has_arguments ? details->arguments : NULL;
    call->tag = details->tag;
    return call;
}

/* Details come in whole groups, so the first two tell how many there are. */
static inline gboolean are_details(const CuaStep *step, const CuaStep *end, int count)
{
    return end - step >= count && step[0].kind == CUA_STEP_DETAIL &&
           step[MIN(count - 1, 1)].kind == CUA_STEP_DETAIL;
}

/* `step` follows an entry of the given kind. Returns the first step that is not about it. */
static const CuaStep *read_details(CuaReplayDetails *details, guint32 kind, const CuaStep *step,
                                   const CuaStep *end)
{
    details->stack = 0;
    details->entered_ago_ns = details->left_ago_ns = 0;
    details->has_arguments = kind != CUA_STEP_RESUME && are_details(step, end, CUA_ARGUMENT_COUNT);
    if (details->has_arguments) {
        for (int i = 0; i < CUA_ARGUMENT_COUNT; i++)
            details->arguments[i] = step[i].value;
        step += CUA_ARGUMENT_COUNT;
    }
    if (kind == CUA_STEP_RESUME && are_details(step, end, 2)) {
        details->entered_ago_ns = step++->value;
        details->left_ago_ns = step++->value;
    }
    if (step < end && step->kind == CUA_STEP_STACK)
        details->stack = (guint32)step++->value;
    return step;
}

static const CuaStep *open_call(CuaReplay *replay, const CuaStep *step, const CuaStep *end,
                                guint32 flags)
{
    CuaReplayThread *thread = replay->current;
    if (thread->depth + 1 == thread->capacity)
        grow(thread);
    guint32 level = ++thread->depth;
    const CuaStep *next = read_details(&thread->details[level], step->kind, step + 1, end);
    if (next != step + 1)
        flags |= CUA_CALL_HAS_DETAILS;
    thread->frames[level] = (CuaReplayFrame){step->value, thread->debt_ps, 0, step->site, flags};
    thread->last_ns = step->value;
    ++*open_count(replay, step->site);
    if (replay->handlers.opened)
        thread->details[level].tag = replay->handlers.opened(replay->data, describe_top(replay));
    return next;
}

static void add_earlier_pieces(const CuaReplay *replay, CuaCall *call,
                               const CuaReplayDetails *details)
{
    guint64 left_ns = call->start_ns - MIN(details->left_ago_ns, call->start_ns);
    call->away_ns = cua_window_overlap_ns(replay->window, left_ns, call->start_ns);
    call->latency_ns += details->entered_ago_ns;
}

static void close_call(CuaReplay *replay, guint64 end_ns, guint32 flags, guint64 result)
{
    CuaReplayThread *thread = replay->current;
    CuaReplayFrame *frame = &thread->frames[thread->depth];
    CuaCall *call = describe_top(replay);
    call->flags |= flags;
    call->end_ns = end_ns;
    call->start_debt_ps = frame->debt_ps;
    call->end_debt_ps = thread->debt_ps;
    call->result = result;
    call->away_ns = 0;

    const CuaReplayCost *cost = g_array_index(replay->sites, CuaReplaySite, call->site).cost;
    guint64 gross_ns = cua_window_overlap_ns(replay->window, call->start_ns, end_ns);
    cua_replay_measure(call, gross_ns,
                       cua_replay_round_ns(thread->debt_ps - frame->debt_ps + cost->inside_ps),
                       frame->children_ns);
    call->latency_ns += end_ns - call->start_ns - gross_ns;
    if (call->flags & CUA_CALL_RESUMED)
        add_earlier_pieces(replay, call, &thread->details[thread->depth]);

    /* A call that is only counted passes its probe once, and a timed one twice. */
    if (in_window(replay, end_ns, end_ns))
        thread->debt_ps += call->flags & CUA_CALL_UNTIMED ? cost->total_ps / 2 : cost->total_ps;
    frame[-1].children_ns += call->duration_ns;
    --*open_count(replay, call->site);
    thread->depth--;
    thread->last_ns = end_ns;
    if (replay->handlers.closed && in_window(replay, call->start_ns, end_ns))
        replay->handlers.closed(replay->data, call);
}

/* Stalls and folded calls carry no time of their own, so the step before them decides. */
static void add_unseen(CuaReplay *replay, guint64 children_ns, guint64 debt_ps)
{
    CuaReplayThread *thread = replay->current;
    if (!in_window(replay, thread->last_ns, thread->last_ns))
        return;
    thread->debt_ps += debt_ps;
    thread->frames[thread->depth].children_ns += children_ns;
    if (children_ns && replay->handlers.folded)
        replay->handlers.folded(replay->data, thread->id, thread->details[thread->depth].tag,
                                children_ns);
}

const CuaStep *cua_replay_step(CuaReplay *replay, const CuaStep *step, const CuaStep *end)
{
    const CuaStep *next = step + 1;
    gboolean any_open = replay->current->depth > 0;
    switch (step->kind) {
    case CUA_STEP_ENTER:
        return open_call(replay, step, end, 0);
    case CUA_STEP_RESUME:
        return open_call(replay, step, end, CUA_CALL_RESUMED);
    case CUA_STEP_COUNT:
        next = open_call(replay, step, end, CUA_CALL_UNTIMED);
        close_call(replay, step->value, 0, 0);
        return next;
    case CUA_STEP_RETURN:
    case CUA_STEP_LEAVE:
        if (!any_open)
            return step;
        close_call(replay, step->value, step->kind == CUA_STEP_LEAVE ? CUA_CALL_UNFINISHED : 0, 0);
        return next;
    case CUA_STEP_DETAIL:
        if (next == end || next->kind != CUA_STEP_RETURN)
            return next;
        if (!any_open)
            return step;
        close_call(replay, next->value, CUA_CALL_HAS_RESULT, step->value);
        return next + 1;
    case CUA_STEP_STALL:
        add_unseen(replay, 0, step->value * 1000);
        return next;
    case CUA_STEP_FOLDED:
        add_unseen(replay, step->value, are_details(next, end, 1) ? next++->value : 0);
        return next;
    default:
        return next;
    }
}

static void put_calls(CuaReplay *replay, const CuaCalls *calls)
{
    if (!cua_replay_select(replay, calls->thread))
        return;
    const CuaStep *end = calls->steps + calls->count;
    for (const CuaStep *step = calls->steps; step < end;) {
        const CuaStep *next = cua_replay_step(replay, step, end);
        step = MAX(next, step + 1);
    }
}

static void *element(GArray *array, guint32 index)
{
    if (index >= array->len)
        g_array_set_size(array, index + 1);
    return array->data + (gsize)index * g_array_get_element_size(array);
}

static void free_thread(void *data)
{
    CuaReplayThread *thread = data;
    if (!thread)
        return;
    g_free(thread->frames);
    g_free(thread->details);
    g_free(thread);
}

static void start_thread(CuaReplay *replay, const CuaThreadStart *start)
{
    CuaThreadName name = {.pid = *(guint32 *)element(replay->pids, start->process),
                          .tid = start->tid};
    CuaReplayThread *thread = g_new(CuaReplayThread, 1);
    *thread = (CuaReplayThread){.id = start->id,
                                .wanted = cua_filter_takes_thread(&replay->filter, &name),
                                .last_ns = start->start_ns};
    if (start->id >= replay->threads->len)
        g_ptr_array_set_size(replay->threads, (int)start->id + 1);
    replay->threads->pdata[start->id] = thread;
}

static void end_thread(CuaReplay *replay, guint32 id)
{
    CuaReplayThread *thread = g_steal_pointer(&replay->threads->pdata[id]);
    if (thread == replay->current)
        switch_to(replay, NULL);
    replay->ended_debt_ps += thread->debt_ps;
    free_thread(thread);
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaReplay *replay = (CuaReplay *)sink;
    switch (event->kind) {
    case CUA_EVENT_CALLS:
        put_calls(replay, &event->calls);
        break;
    case CUA_EVENT_RUN:
        replay->window = cua_filter_window(&replay->filter, &event->run);
        break;
    case CUA_EVENT_PROCESS_START:
        *(guint32 *)element(replay->pids, event->process_start.id) = event->process_start.pid;
        break;
    case CUA_EVENT_THREAD_START:
        start_thread(replay, &event->thread_start);
        break;
    case CUA_EVENT_THREAD_END:
        end_thread(replay, event->thread_end.thread);
        break;
    case CUA_EVENT_SITE:
        element(replay->open_counts, event->site.function);
        *(CuaReplaySite *)element(replay->sites, event->site.id) =
            (CuaReplaySite){event->site.function, &replay->costs[event->site.probe]};
        break;
    case CUA_EVENT_COST:
        replay->costs[event->cost.probe] =
            (CuaReplayCost){event->cost.inside_ps, cua_replay_round_ns(event->cost.inside_ps),
                            event->cost.total_ps};
        break;
    default:
        break;
    }
}

CuaReplay *cua_replay_new(const CuaReplayHandlers *handlers, void *data, const CuaFilter *filter)
{
    CuaReplay *replay = g_new(CuaReplay, 1);
    *replay = (CuaReplay){
        .sink = {.put = put},
        .handlers = *handlers,
        .data = data,
        .filter = filter ? *filter : (CuaFilter){0},
        .window = {0, G_MAXUINT64},
        .windowed = filter && cua_filter_has_window(filter),
        .sites = g_array_new(FALSE, TRUE, sizeof(CuaReplaySite)),
        .pids = g_array_new(FALSE, TRUE, sizeof(guint32)),
        .threads = g_ptr_array_new_with_free_func(free_thread),
        .open_counts = g_array_new(FALSE, TRUE, sizeof(guint32)),
    };
    return replay;
}

void cua_replay_free(CuaReplay *replay)
{
    g_array_unref(replay->sites);
    g_array_unref(replay->pids);
    g_ptr_array_unref(replay->threads);
    g_array_unref(replay->open_counts);
    g_free(replay);
}

CuaSink *cua_replay_sink(CuaReplay *replay)
{
    return &replay->sink;
}

guint64 cua_replay_overhead_ns(const CuaReplay *replay)
{
    guint64 debt_ps = replay->ended_debt_ps;
    for (guint i = 0; i < replay->threads->len; i++) {
        const CuaReplayThread *thread = replay->threads->pdata[i];
        debt_ps += thread ? thread->debt_ps : 0;
    }
    return debt_ps / 1000;
}
