#include "analyzer/report/json.h"

#include <sys/wait.h>

#include "analyzer/report/words.h"
#include "format/schema.h"

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

json_t *cua_json_strings(CuaStrings strings)
{
    json_t *array = json_array();
    for (guint i = 0; i < strings.count; i++)
        json_array_append_new(array, cua_text_json(strings.items[i]));
    return array;
}

/* Only the categories that have time, unless `complete`. */
static json_t *breakdown_json(const CuaBreakdown *breakdown, gboolean complete)
{
    json_t *object = json_object();
    for (CuaCategory i = 0; i < CUA_CATEGORY_COUNT; i++)
        if (complete || breakdown->ns[i])
            cua_json_set_figure(object, cua_category_name(i), breakdown->ns[i]);
    return object;
}

static json_t *phases_json(const CuaBreakdown phases[CUA_PHASE_COUNT])
{
    json_t *object = json_object();
    for (int i = 0; i < CUA_PHASE_COUNT; i++)
        set(object, cua_phase_names[i], breakdown_json(&phases[i], FALSE));
    return object;
}

static json_t *stack_json(const CuaNames *names, guint32 innermost)
{
    json_t *stack = json_array();
    for (guint32 id = innermost; id; id = cua_names_frame(names, id)->caller) {
        const CuaFrame *frame = cua_names_frame(names, id);
        json_t *object = json_object();
        cua_json_set_text(object, "function", frame->function);
        cua_json_set_text(object, "module", cua_names_module(names, frame->module)->name);
        cua_json_set_figure(object, "offset", frame->offset);
        cua_json_set_text(object, "file", frame->file);
        cua_json_set_figure(object, "line", frame->line);
        json_array_append_new(stack, object);
    }
    return stack;
}

static json_t *hotspot_json(const CuaTimeline *timeline, const CuaHotspot *hotspot)
{
    json_t *object = json_object();
    cua_json_set_text(object, "category", cua_category_name(hotspot->category));
    cua_json_set_text(object, "phase", cua_phase_names[hotspot->phase]);
    cua_json_set_figure(object, "total_ns", hotspot->total_ns);
    cua_json_set_figure(object, "max_ns", hotspot->max_ns);
    cua_json_set_figure(object, "count", hotspot->count);
    cua_json_set_figure(object, "timeouts", hotspot->timeouts);
    cua_json_set_text(object, "target", hotspot->target);
    cua_json_set_text(object, "site", hotspot->site);
    cua_json_set_text(object, "call", hotspot->call);
    cua_json_set_text(object, "command", hotspot->command);
    cua_json_set_text(object, "function",
                      cua_names_function(timeline->names, hotspot->function)->name);
    cua_json_set_text(object, "library", hotspot->library);
    set(object, "sampled", json_boolean(hotspot->sampled));
    set(object, "critical", json_boolean(hotspot->critical));
    set(object, "idle", json_boolean(cua_hotspot_is_idle(hotspot)));
    cua_json_set_figure(object, "pid", hotspot->thread->process->pid);
    cua_json_set_figure(object, "tid", hotspot->thread->tid);
    cua_json_set_figure(object, "thread", hotspot->thread->id);
    cua_json_set_figure(object, "start_ns", hotspot->start_ns - timeline->run.start_ns);
    cua_json_set_figure(object, "duration_ns", hotspot->end_ns - hotspot->start_ns);
    set(object, "stack", stack_json(timeline->names, hotspot->wait ? hotspot->wait->stack : 0));
    return object;
}

json_t *cua_json_hotspot(const CuaFindings *findings, guint index)
{
    return hotspot_json(findings->timeline, findings->hotspots->pdata[index]);
}

json_t *cua_json_background(const CuaFindings *findings, guint index)
{
    return hotspot_json(findings->timeline, findings->background->pdata[index]);
}

json_t *cua_json_command(const CuaFindings *findings, guint index)
{
    const CuaCommandRow *row = findings->commands->pdata[index];
    json_t *object = json_object();
    cua_json_set_text(object, "command", row->command);
    cua_json_set_text(object, "site", row->site);
    set(object, "site_guessed", json_boolean(row->site_guessed));
    cua_json_set_figure(object, "runs", row->runs);
    cua_json_set_figure(object, "total_ns", row->total_ns);
    cua_json_set_figure(object, "critical_ns", cua_breakdown_total(&row->critical));
    set(object, "breakdown", breakdown_json(&row->breakdown, FALSE));
    return object;
}

void cua_json_add_totals(json_t *object, const CuaFindings *findings, const char *verdict)
{
    cua_json_set_figure(object, "wall_ns", findings->to_ns - findings->from_ns);
    cua_json_set_figure(object, "from_ns", findings->from_ns - findings->timeline->run.start_ns);
    cua_json_set_text(object, "verdict", verdict);
    set(object, "breakdown", breakdown_json(&findings->breakdown, TRUE));
    set(object, "phases", phases_json(findings->phases));
}

static void add_figure(json_t *object, const char *key, guint64 figure)
{
    cua_json_set_figure(object, key,
                        (guint64)json_integer_value(json_object_get(object, key)) + figure);
}

/* Adds a thread's loads to `libraries`, an array whose rows `known` holds by path. */
static void add_loads(json_t *libraries, GHashTable *known, const CuaFindings *findings,
                      const CuaTimelineThread *thread)
{
    CuaWindow range = {findings->from_ns, findings->to_ns};
    for (guint i = 0; thread->loads && i < thread->loads->len; i++) {
        const CuaLoad *load = &g_array_index(thread->loads, CuaLoad, i);
        const CuaModule *module = cua_names_module(findings->timeline->names, load->module);
        json_t *row = g_hash_table_lookup(known, module->path);
        if (!row) {
            row = json_object();
            cua_json_set_text(row, "path", module->path);
            json_array_append_new(libraries, row);
            g_hash_table_insert(known, (void *)module->path, row);
        }
        guint64 load_ns =
            cua_window_overlap_ns(range, load->start_ns, load->start_ns + load->duration_ns);
        add_figure(row, "load_ns", load_ns);
        add_figure(row, "estimated_ns", load->estimated ? load_ns : 0);
    }
}

static void set_threads(json_t *object, const CuaFindings *findings,
                        const CuaTimelineProcess *process)
{
    json_t *threads = json_array(), *libraries = json_array();
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < process->threads->len; i++) {
        const CuaTimelineThread *thread = process->threads->pdata[i];
        if (!cua_findings_cover(findings, thread))
            continue;
        CuaBreakdown breakdown = {0};
        cua_thread_measure(thread, findings->from_ns, findings->to_ns, &breakdown);
        json_t *row = json_object();
        cua_json_set_figure(row, "tid", thread->tid);
        cua_json_set_text(row, "name", thread->name);
        set(row, "breakdown", breakdown_json(&breakdown, FALSE));
        json_array_append_new(threads, row);
        add_loads(libraries, known, findings, thread);
    }
    set(object, "libraries", libraries);
    set(object, "threads", threads);
}

/* A process's breakdown is its main thread's, so that it sums to its lifetime. */
static void set_breakdowns(json_t *object, const CuaFindings *findings,
                           const CuaTimelineProcess *process)
{
    CuaBreakdown phases[CUA_PHASE_COUNT] = {0}, whole = {0};
    const CuaTimelineThread *main = process->threads->len ? process->threads->pdata[0] : NULL;
    for (guint i = 0; main && i < main->span_count; i++) {
        const CuaSpan *span = &main->spans[i];
        cua_span_measure(span, findings->from_ns, findings->to_ns, &phases[span->phase]);
    }
    for (int i = 0; i < CUA_PHASE_COUNT; i++)
        cua_breakdown_add(&whole, &phases[i]);
    set(object, "breakdown", breakdown_json(&whole, FALSE));
    set(object, "phases", phases_json(phases));
}

static void set_exit(json_t *object, const CuaProcessEnd *exit)
{
    gboolean has_status = exit->flags & CUA_EXIT_HAS_STATUS;
    int signal = has_status && WIFSIGNALED(exit->status) ? WTERMSIG(exit->status) : 0;
    int status = signal ? 128 + signal : (int)WEXITSTATUS(exit->status);
    set(object, "exit_status", has_status ? json_integer(status) : json_null());
    set(object, "signal", signal ? json_integer(signal) : json_null());
    set(object, "released", json_boolean(exit->flags & CUA_EXIT_RELEASED));

    const struct {
        const char *key;
        guint64 figure;
    } totals[] = {
        {"user_ns", exit->user_ns},         {"system_ns", exit->system_ns},
        {"read_bytes", exit->read_bytes},   {"written_bytes", exit->written_bytes},
        {"page_faults", exit->page_faults}, {"max_rss_bytes", exit->max_rss_bytes},
    };
    for (guint i = 0; i < G_N_ELEMENTS(totals); i++)
        set(object, totals[i].key,
            exit->flags & CUA_EXIT_HAS_TOTALS ? cua_json_figure(totals[i].figure) : json_null());
}

json_t *cua_json_process(const CuaFindings *findings, guint index)
{
    const CuaTimelineProcess *process = findings->processes->pdata[index];
    const CuaProgram *program = cua_process_program(process);
    guint64 origin_ns = findings->timeline->run.start_ns;
    json_t *object = json_object();
    cua_json_set_figure(object, "pid", process->pid);
    set(object, "parent", process->parent ? json_integer(process->parent->pid) : json_null());
    set(object, "argv", cua_json_strings(program->argv));
    cua_json_set_text(object, "cwd", program->cwd);
    cua_json_set_text(object, "site", process->site);
    if (!process->parent ||
        program->environment.items != cua_process_program(process->parent)->environment.items)
        set(object, "environment", cua_json_strings(program->environment));
    cua_json_set_figure(object, "start_ns", process->start_ns - origin_ns);
    cua_json_set_figure(object, "end_ns", process->end_ns - origin_ns);
    set_exit(object, &process->exit);
    set_breakdowns(object, findings, process);
    set_threads(object, findings, process);
    return object;
}

json_t *cua_json_notes(const CuaTimeline *timeline)
{
    json_t *array = json_array();
    const GArray *notes = timeline->names->notes;
    for (guint i = 0; i < notes->len; i++)
        json_array_append_new(array, cua_text_json(g_array_index(notes, CuaNote, i).text));
    return array;
}
