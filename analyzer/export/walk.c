#include "analyzer/export/walk.h"

#include "analyzer/export/items.h"

enum {
    WRITE_BYTES = 128 * 1024,
    FIRST_SPARE_PID = 10 * 1000 * 1000, /* the kernel's end at 4,194,304 */
};

static CuaExportLane *lane_of(const CuaExportWalk *walk, guint32 thread)
{
    return &g_array_index(walk->lanes, CuaExportLane, thread);
}

void cua_walk_drain(CuaExportWalk *walk)
{
    if (walk->text->len >= WRITE_BYTES)
        cua_output_drain(walk->output, walk->text);
}

static void free_label(gpointer label)
{
    if (label)
        g_string_free(label, TRUE);
}

const GString *cua_walk_label(CuaExportWalk *walk, guint32 function)
{
    if (function >= walk->labels->len)
        g_ptr_array_set_size(walk->labels, (int)function + 1);
    GString **label = (GString **)&walk->labels->pdata[function];
    if (!*label) {
        *label = g_string_new(NULL);
        walk->format->label(cua_names_function(walk->names, function),
                            cua_names_library(walk->names, function), *label);
    }
    return *label;
}

guint32 cua_walk_pid(const CuaExportWalk *walk, const CuaTimelineProcess *process)
{
    return g_array_index(walk->pids, guint32, process->id);
}

static guint32 take_number(CuaExportWalk *walk, guint32 number)
{
    gboolean is_real = number > 0 && number < FIRST_SPARE_PID;
    if (is_real && g_hash_table_add(walk->taken, GUINT_TO_POINTER(number)))
        return number;
    return FIRST_SPARE_PID + walk->pids->len + walk->lanes->len;
}

static void start_process(CuaExportWalk *walk, const CuaTimelineProcess *process)
{
    guint32 pid = take_number(walk, process->pid);
    g_array_append_val(walk->pids, pid);
    if (walk->format->process_started)
        walk->format->process_started(walk, process);
}

static void start_thread(CuaExportWalk *walk, const CuaTimelineThread *thread)
{
    const CuaTimelineProcess *process = thread->process;
    CuaExportLane lane = {.thread = thread, .pid = cua_walk_pid(walk, process)};
    gboolean is_leader = process->threads->len == 1 && thread->tid == process->pid;
    lane.tid = is_leader ? lane.pid : take_number(walk, thread->tid);
    g_array_append_val(walk->lanes, lane);
    if (walk->format->thread_started)
        walk->format->thread_started(walk, &lane);
}

/* A wait is held until the thread's next step, for only that shows which call it lay in. */
static void put_waits_before(CuaExportWalk *walk, CuaExportLane *lane, guint64 step_ns)
{
    const GArray *waits = lane->thread->waits;
    for (; waits && lane->next_wait < waits->len; lane->next_wait++) {
        const CuaWait *wait = &g_array_index(waits, CuaWait, lane->next_wait);
        guint64 end_ns = wait->start_ns + wait->duration_ns;
        if (wait->start_ns >= step_ns)
            break;
        gboolean aside = wait->start_ns < lane->step_ns || end_ns > step_ns;
        if (!aside && lane->depth == 0)
            lane->busy_ns += wait->duration_ns;
        cua_items_put_wait(walk, lane, wait, aside);
    }
}

static CuaExportLane *step_to(CuaExportWalk *walk, guint32 thread, guint64 step_ns)
{
    CuaExportLane *lane = lane_of(walk, thread);
    if (lane->thread->waits)
        put_waits_before(walk, lane, step_ns);
    lane->step_ns = step_ns;
    lane->has_calls = TRUE;
    return lane;
}

static guint32 opened(void *data, const CuaCall *call)
{
    CuaExportWalk *walk = data;
    CuaExportLane *lane = step_to(walk, call->thread, call->start_ns);
    lane->tag = walk->format->opened ? walk->format->opened(walk, lane, call) : 0;
    lane->depth++;
    lane->entered = call->function;
    lane->entered_ns = call->start_ns;
    return lane->tag;
}

static void closed(void *data, const CuaCall *call)
{
    CuaExportWalk *walk = data;
    CuaExportLane *lane = step_to(walk, call->thread, call->end_ns);
    lane->tag = call->parent_tag;
    lane->entered = 0;
    if (--lane->depth == 0)
        lane->busy_ns += call->end_ns - call->start_ns;
    if (walk->format->closed)
        walk->format->closed(walk, lane, call);
    cua_walk_drain(walk);
}

static void folded(void *data, guint32 thread, guint32 parent_tag G_GNUC_UNUSED, guint64 ns)
{
    CuaExportWalk *walk = data;
    CuaExportLane *lane = lane_of(walk, thread);
    lane->has_calls = TRUE;
    if (lane->depth == 0)
        lane->busy_ns += ns;
    if (walk->format->folded)
        walk->format->folded(walk, lane, ns);
}

static void finish(CuaExportWalk *walk)
{
    cua_timeline_settle(walk->timeline);
    for (guint i = 0; i < walk->timeline->processes->len; i++)
        cua_items_put_process(walk, walk->timeline->processes->pdata[i]);
    if (walk->format->finish)
        walk->format->finish(walk);
    cua_output_drain(walk->output, walk->text);
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaExportWalk *walk = (CuaExportWalk *)sink;
    if (cua_output_has_failed(walk->output))
        return;
    CuaSink *timeline = cua_timeline_sink(walk->timeline), *replay = cua_replay_sink(walk->replay);
    timeline->put(timeline, event);
    replay->put(replay, event);
    switch (event->kind) {
    case CUA_EVENT_RUN:
        walk->origin_ns = event->run.start_ns;
        walk->state = walk->format->start(walk);
        break;
    case CUA_EVENT_PROCESS_START:
        start_process(walk, cua_timeline_process(walk->timeline, event->process_start.id));
        break;
    case CUA_EVENT_THREAD_START:
        start_thread(walk, cua_timeline_thread(walk->timeline, event->thread_start.id));
        break;
    case CUA_EVENT_THREAD_END:
        put_waits_before(walk, lane_of(walk, event->thread_end.thread), G_MAXUINT64);
        break;
    case CUA_EVENT_FOLDED:
        walk->folded_calls += cua_folded_calls(&event->folded);
        break;
    case CUA_EVENT_END:
        finish(walk);
        break;
    default:
        break;
    }
}

gboolean cua_export(const char *const *paths, const CuaExportFormat *format, CuaOutput *output,
                    CuaExportInfo *info, GError **error)
{
    g_autoptr(CuaTimeline) timeline = cua_timeline_new();
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) lanes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(CuaExportLane)), 1);
    g_autoptr(GArray) pids = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(guint32)), 1);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(free_label);
    CuaExportWalk walk = {
        .sink = {.put = put},
        .format = format,
        .text = text,
        .output = output,
        .timeline = timeline,
        .names = timeline->names,
        .lanes = lanes,
        .pids = pids,
        .taken = taken,
        .labels = labels,
    };
    walk.replay = cua_replay_new(&(CuaReplayHandlers){opened, closed, folded}, &walk, NULL);
    gboolean succeeded = cua_trace_read(paths, &walk.sink, &info->trace, error);
    info->folded_calls = walk.folded_calls;
    cua_replay_free(walk.replay);
    if (walk.state)
        format->free(walk.state);
    return succeeded;
}
