#include "analyzer/timeline/timeline.h"

#include <string.h>
#include <sys/wait.h>

#include "analyzer/timeline/path.h"
#include "analyzer/timeline/program.h"
#include "analyzer/timeline/runtime.h"
#include "analyzer/timeline/spans.h"

/* Neighbouring slices are joined while they span less than this part of the thread's age, so that
 * their number grows with the logarithm of the run's length. */
enum { SLICE_RESOLUTION = 4096 };

typedef struct {
    CuaSink sink;
    CuaTimeline timeline;
    GHashTable *processes_by_id;
    GHashTable *threads_by_id;
    GPtrArray *blocks; /* the lists that records point to */
} Model;

static Model *model_of(const CuaTimeline *timeline)
{
    return (Model *)((char *)timeline - offsetof(Model, timeline));
}

static const char *intern(Model *model, const char *text)
{
    return cua_names_intern(model->timeline.names, text);
}

static CuaStrings keep_strings(Model *model, CuaStrings strings)
{
    const char **items = g_new(const char *, strings.count);
    for (guint i = 0; i < strings.count; i++)
        items[i] = intern(model, strings.items[i]);
    g_ptr_array_add(model->blocks, (void *)items);
    return (CuaStrings){items, strings.count};
}

static void append(GArray **array, const void *item, guint size_bytes)
{
    if (!*array)
        *array = g_array_sized_new(FALSE, FALSE, size_bytes, 1);
    g_array_append_vals(*array, item, 1);
}

static void see_instant(Model *model, guint64 time_ns)
{
    model->timeline.end.end_ns = MAX(model->timeline.end.end_ns, time_ns);
}

static CuaProgram first_program(Model *model, const CuaTimelineProcess *process)
{
    CuaProgram program = {.path = intern(model, ""), .cwd = intern(model, "")};
    if (process->parent) {
        program = *cua_process_program_at(process->parent, process->start_ns);
    } else {
        if (!model->timeline.roots->len)
            program.argv = model->timeline.run.command;
        cua_program_name(&program, model->timeline.names);
    }
    program.start_ns = process->start_ns;
    program.inherited = TRUE;
    return program;
}

static void start_process(Model *model, const CuaProcessStart *start)
{
    CuaTimeline *timeline = &model->timeline;
    CuaTimelineProcess *process = g_new(CuaTimelineProcess, 1);
    *process = (CuaTimelineProcess){
        .id = start->id,
        .index = timeline->processes->len,
        .pid = start->pid,
        .parent = cua_timeline_process(timeline, start->parent),
        .children = g_ptr_array_new(),
        .threads = g_ptr_array_sized_new(1),
        .programs = g_array_sized_new(FALSE, FALSE, sizeof(CuaProgram), 2),
        .phases = g_array_new(FALSE, FALSE, sizeof(CuaPhase)),
        .site = intern(model, ""),
        .start_ns = start->start_ns,
    };
    CuaProgram program = first_program(model, process);
    g_array_append_val(process->programs, program);
    g_ptr_array_add(process->parent ? process->parent->children : timeline->roots, process);
    g_ptr_array_add(timeline->processes, process);
    g_hash_table_insert(model->processes_by_id, GUINT_TO_POINTER(start->id), process);
    see_instant(model, start->start_ns);
}

static void add_program(Model *model, const CuaExec *exec)
{
    CuaTimelineProcess *process = cua_timeline_process(&model->timeline, exec->process);
    const CuaProgram *previous = cua_process_program(process);
    CuaProgram program = {
        .start_ns = MAX(exec->time_ns, previous->start_ns),
        .path = intern(model, exec->path),
        .cwd = *exec->cwd ? intern(model, exec->cwd) : previous->cwd,
        .argv = keep_strings(model, exec->argv),
        .environment = exec->environment.count ? keep_strings(model, exec->environment)
                                               : previous->environment,
    };
    cua_program_name(&program, model->timeline.names);
    if (!process->parent && previous->inherited) {
        /* A root has no earlier life as a copy of its parent. */
        program.start_ns = process->start_ns;
        g_array_set_size(process->programs, 0);
    }
    g_array_append_val(process->programs, program);
}

static void set_origin(Model *model, const CuaOrigin *origin)
{
    CuaTimelineProcess *process = cua_timeline_process(&model->timeline, origin->process);
    process->site = intern(model, origin->site);
    process->site_guessed = origin->guessed != 0;
}

/* Keeps a thread within its process, and that within the recording. */
static void settle_lives(const CuaTimeline *timeline, CuaTimelineProcess *process)
{
    guint64 last_ns = timeline->end.end_ns;
    process->start_ns = CLAMP(process->start_ns, timeline->run.start_ns, last_ns);
    process->end_ns = process->ended ? CLAMP(process->end_ns, process->start_ns, last_ns) : last_ns;
    for (guint i = 0; i < process->threads->len; i++) {
        CuaTimelineThread *thread = process->threads->pdata[i];
        thread->start_ns =
            i ? CLAMP(thread->start_ns, process->start_ns, process->end_ns) : process->start_ns;
        gboolean ends_early = thread->ended && process->threads->len > 1;
        thread->end_ns =
            ends_early ? CLAMP(thread->end_ns, thread->start_ns, process->end_ns) : process->end_ns;
    }
}

static void settle_process(const CuaTimeline *timeline, CuaTimelineProcess *process)
{
    settle_lives(timeline, process);
    cua_spans_build(process, timeline->run.flags & CUA_RUN_WAITS);
}

/* No more records can come, and those that have are still in the cache. */
static void end_process(Model *model, const CuaProcessEnd *end)
{
    CuaTimelineProcess *process = cua_timeline_process(&model->timeline, end->process);
    process->exit = *end;
    process->end_ns = end->end_ns;
    process->ended = TRUE;
    see_instant(model, end->end_ns);
    settle_process(&model->timeline, process);
    for (guint i = 0; i < process->threads->len; i++)
        g_clear_pointer(&((CuaTimelineThread *)process->threads->pdata[i])->slices, g_array_unref);
}

static void start_thread(Model *model, const CuaThreadStart *start)
{
    CuaTimelineThread *thread = g_new(CuaTimelineThread, 1);
    *thread = (CuaTimelineThread){
        .id = start->id,
        .index = model->timeline.threads->len,
        .tid = start->tid,
        .process = cua_timeline_process(&model->timeline, start->process),
        .name = intern(model, ""),
        .start_ns = start->start_ns,
    };
    g_ptr_array_add(thread->process->threads, thread);
    g_ptr_array_add(model->timeline.threads, thread);
    g_hash_table_insert(model->threads_by_id, GUINT_TO_POINTER(start->id), thread);
    see_instant(model, start->start_ns);
}

static void end_thread(Model *model, const CuaThreadEnd *end)
{
    CuaTimelineThread *thread = cua_timeline_thread(&model->timeline, end->thread);
    thread->name = intern(model, end->name);
    thread->end_ns = end->end_ns;
    thread->ended = TRUE;
    see_instant(model, end->end_ns);
}

static void add_wait(Model *model, const CuaWait *record)
{
    CuaWait wait = *record;
    wait.duration_ns = MIN(wait.duration_ns, G_MAXUINT64 - wait.start_ns);
    wait.call = intern(model, wait.call);
    wait.target = intern(model, wait.target);
    wait.site = intern(model, wait.site);
    if (wait.functions.count) {
        guint32 *ids = g_memdup2(wait.functions.items, wait.functions.count * sizeof *ids);
        g_ptr_array_add(model->blocks, ids);
        wait.functions.items = ids;
    }
    if (cua_runtime_sleeps(model->timeline.names, &wait)) {
        wait.category = CUA_SLEEP;
        wait.target = intern(model, "");
    }
    append(&cua_timeline_thread(&model->timeline, wait.thread)->waits, &wait, sizeof wait);
    see_instant(model, cua_wait_end_ns(&wait));
}

static void add_stop(Model *model, const CuaJobStop *stop)
{
    CuaWait wait = {.category = CUA_OTHER,
                    .start_ns = stop->start_ns,
                    .duration_ns = stop->duration_ns,
                    .call = intern(model, ""),
                    .target = intern(model, CUA_STOPPED_TARGET),
                    .site = intern(model, "")};
    append(&cua_timeline_process(&model->timeline, stop->process)->stops, &wait, sizeof wait);
}

static gboolean join_slice(CuaTimelineThread *thread, const CuaSlice *slice)
{
    if (!thread->slices || !thread->slices->len)
        return FALSE;
    CuaSlice *last = &g_array_index(thread->slices, CuaSlice, thread->slices->len - 1);
    if (last->end_ns != slice->start_ns || last->sampled != slice->sampled ||
        slice->end_ns - last->start_ns > (slice->end_ns - thread->start_ns) / SLICE_RESOLUTION)
        return FALSE;
    last->end_ns = slice->end_ns;
    for (int i = 0; i < CUA_CATEGORY_COUNT; i++) {
        last->ns[i] += slice->ns[i];
        last->counts[i] += slice->counts[i];
    }
    return TRUE;
}

static void add_slice(Model *model, const CuaSlice *slice)
{
    CuaTimelineThread *thread = cua_timeline_thread(&model->timeline, slice->thread);
    if (slice->end_ns <= slice->start_ns)
        return;
    if (!join_slice(thread, slice))
        append(&thread->slices, slice, sizeof *slice);
    see_instant(model, slice->end_ns);
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    Model *model = (Model *)sink;
    CuaTimeline *timeline = &model->timeline;
    timeline->names->sink.put(&timeline->names->sink, event);
    switch (event->kind) {
    case CUA_EVENT_RUN:
        timeline->run = timeline->names->run;
        see_instant(model, event->run.start_ns);
        break;
    case CUA_EVENT_END:
        timeline->end = event->end;
        see_instant(model, timeline->run.start_ns);
        break;
    case CUA_EVENT_PROCESS_START:
        start_process(model, &event->process_start);
        break;
    case CUA_EVENT_EXEC:
        add_program(model, &event->exec);
        break;
    case CUA_EVENT_ORIGIN:
        set_origin(model, &event->origin);
        break;
    case CUA_EVENT_PROCESS_END:
        end_process(model, &event->process_end);
        break;
    case CUA_EVENT_THREAD_START:
        start_thread(model, &event->thread_start);
        break;
    case CUA_EVENT_THREAD_END:
        end_thread(model, &event->thread_end);
        break;
    case CUA_EVENT_PHASE:
        g_array_append_val(cua_timeline_process(timeline, event->phase.process)->phases,
                           event->phase);
        break;
    case CUA_EVENT_LOAD:
        append(&cua_timeline_thread(timeline, event->load.thread)->loads, &event->load,
               sizeof event->load);
        break;
    case CUA_EVENT_WAIT:
        add_wait(model, &event->wait);
        break;
    case CUA_EVENT_SLICE:
        add_slice(model, &event->slice);
        break;
    case CUA_EVENT_STOP:
        add_stop(model, &event->stop);
        break;
    default:
        break;
    }
}

static void free_process(void *data)
{
    CuaTimelineProcess *process = data;
    g_ptr_array_unref(process->children);
    g_ptr_array_unref(process->threads);
    g_array_unref(process->programs);
    g_array_unref(process->phases);
    g_clear_pointer(&process->stops, g_array_unref);
    g_free(process);
}

static void free_thread(void *data)
{
    CuaTimelineThread *thread = data;
    g_clear_pointer(&thread->waits, g_array_unref);
    g_clear_pointer(&thread->slices, g_array_unref);
    g_clear_pointer(&thread->loads, g_array_unref);
    g_free(thread->spans);
    g_free(thread->mixes);
    g_free(thread);
}

CuaTimeline *cua_timeline_new(void)
{
    Model *model = g_new0(Model, 1);
    model->sink.put = put;
    model->processes_by_id = g_hash_table_new(NULL, NULL);
    model->threads_by_id = g_hash_table_new(NULL, NULL);
    model->blocks = g_ptr_array_new_with_free_func(g_free);
    model->timeline.processes = g_ptr_array_new_with_free_func(free_process);
    model->timeline.threads = g_ptr_array_new_with_free_func(free_thread);
    model->timeline.roots = g_ptr_array_new();
    model->timeline.names = cua_names_new();
    return &model->timeline;
}

void cua_timeline_free(CuaTimeline *timeline)
{
    if (!timeline)
        return;
    Model *model = model_of(timeline);
    g_ptr_array_unref(timeline->processes);
    g_ptr_array_unref(timeline->threads);
    g_ptr_array_unref(timeline->roots);
    g_clear_pointer(&timeline->path, g_array_unref);
    cua_names_free(timeline->names);
    g_hash_table_unref(model->processes_by_id);
    g_hash_table_unref(model->threads_by_id);
    g_ptr_array_unref(model->blocks);
    g_free(model);
}

CuaSink *cua_timeline_sink(CuaTimeline *timeline)
{
    return &model_of(timeline)->sink;
}

CuaTimelineProcess *cua_timeline_process(const CuaTimeline *timeline, guint32 id)
{
    return g_hash_table_lookup(model_of(timeline)->processes_by_id, GUINT_TO_POINTER(id));
}

CuaTimelineThread *cua_timeline_thread(const CuaTimeline *timeline, guint32 id)
{
    return g_hash_table_lookup(model_of(timeline)->threads_by_id, GUINT_TO_POINTER(id));
}

gboolean cua_process_was_killed(const CuaTimelineProcess *process)
{
    return process->exit.flags & CUA_EXIT_HAS_STATUS && WIFSIGNALED(process->exit.status);
}

static int by_start(const void *a, const void *b)
{
    return CUA_COMPARE((*(CuaTimelineProcess *const *)a)->start_ns,
                       (*(CuaTimelineProcess *const *)b)->start_ns);
}

static const CuaTimelineProcess *find_origin(const CuaTimelineProcess *process)
{
    if (process->parent && !cua_site_has_line(process->site)) {
        const CuaTimelineProcess *inherited = process->parent->origin;
        if (cua_site_has_line(inherited->site))
            return inherited;
    }
    return process;
}

void cua_timeline_settle(CuaTimeline *timeline)
{
    for (guint i = 0; i < timeline->processes->len; i++) {
        CuaTimelineProcess *process = timeline->processes->pdata[i];
        if (!process->ended)
            settle_process(timeline, process);
        process->origin = find_origin(process);
        g_ptr_array_sort(process->children, by_start);
    }
    g_ptr_array_sort(timeline->roots, by_start);
    g_clear_pointer(&timeline->path, g_array_unref);
    timeline->path =
        cua_critical_path(timeline, NULL, timeline->run.start_ns, timeline->end.end_ns);
}

guint cua_count_before(const GPtrArray *tasks, glong offset, guint64 time_ns)
{
    guint low = 0, high = tasks->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (G_STRUCT_MEMBER(guint64, tasks->pdata[middle], offset) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
