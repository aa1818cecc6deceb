#include "analyzer/web/documents.h"

#include <string.h>
#include <sys/wait.h>

#include "analyzer/calls/render.h"
#include "analyzer/notes.h"
#include "analyzer/report/json.h"

enum { COMMAND_BYTES = 160, DENSITY_BINS = 512 };

static json_t *instant(const CuaScene *scene, guint64 time_ns)
{
    return cua_json_figure(cua_scene_time(scene, time_ns));
}

static json_t *shortened(const char *text, gsize bytes)
{
    g_autofree char *start = cua_text_cut(text, bytes);
    return cua_text_json(start);
}

static CuaBreakdown measure_main_thread(const CuaTimelineProcess *process)
{
    CuaBreakdown sum = {0};
    if (process->threads->len)
        cua_thread_measure(process->threads->pdata[0], process->start_ns, process->end_ns, &sum);
    return sum;
}

static json_t *thread_row(const CuaScene *scene, const CuaTimelineThread *thread)
{
    const CuaLane *lane = cua_scene_lane(scene, thread->id);
    return json_pack("[ooooooo]", cua_json_figure(thread->id), cua_json_figure(thread->tid),
                     cua_text_json(thread->name), instant(scene, thread->start_ns),
                     instant(scene, thread->end_ns), cua_json_figure(lane ? lane->calls->len : 0),
                     json_boolean(lane && lane->path));
}

/* Rows are arrays, as there may be very many. */
static json_t *process_row(const CuaScene *scene, const CuaTimelineProcess *process,
                           guint64 shortest_ns)
{
    json_t *threads = json_array();
    for (guint i = 0; i < process->threads->len; i++) {
        const CuaTimelineThread *thread = process->threads->pdata[i];
        if (i == 0 || cua_lives_for(thread->start_ns, thread->end_ns, shortest_ns))
            json_array_append_new(threads, thread_row(scene, thread));
    }
    json_t *phases = json_array();
    for (guint i = 0; i < process->phases->len; i++) {
        const CuaPhase *phase = &g_array_index(process->phases, CuaPhase, i);
        json_array_append_new(phases, cua_json_figure(phase->phase));
        json_array_append_new(phases, instant(scene, phase->time_ns));
    }
    const CuaTimelineProcess *parent = process->parent;
    while (parent && !cua_lives_for(parent->start_ns, parent->end_ns, shortest_ns))
        parent = parent->parent;
    const CuaProgram *program = cua_process_program(process);
    CuaBreakdown breakdown = measure_main_thread(process);
    return json_pack("[oooooooooo]", cua_json_figure(process->id),
                     cua_json_figure(parent ? parent->id : 0), cua_json_figure(process->pid),
                     shortened(program->name, COMMAND_BYTES),
                     shortened(program->command, COMMAND_BYTES), instant(scene, process->start_ns),
                     instant(scene, process->end_ns),
                     cua_json_figure(cua_breakdown_largest(&breakdown)), phases, threads);
}

typedef struct {
    CuaLens lens;
    guint64 calls[DENSITY_BINS];
} Density;

static gboolean count_calls(void *data, const CuaBar *bar)
{
    Density *density = data;
    density->calls[bar->start_ns / density->lens.step_ns] += bar->count;
    return TRUE;
}

/* How many calls start in each of some equal parts of the recording. */
static json_t *call_density(const CuaScene *scene)
{
    Density density = {{.to_ns = scene->wall_ns, .step_ns = scene->wall_ns / DENSITY_BINS + 1},
                       {0}};
    GHashTableIter lanes;
    g_hash_table_iter_init(&lanes, scene->lanes);
    for (CuaLane *lane; g_hash_table_iter_next(&lanes, NULL, (void **)&lane);)
        for (guint depth = 0; depth < lane->calls->len; depth++)
            cua_track_visit(lane->calls->pdata[depth], &density.lens, count_calls, &density);
    json_t *bins = json_array();
    for (guint i = 0; cua_report_ranking(scene->report)->calls && i < DENSITY_BINS; i++)
        json_array_append_new(bins, cua_json_figure(density.calls[i]));
    return bins;
}

static json_t *list_notes(const CuaScene *scene)
{
    g_autoptr(GPtrArray) sentences = cua_notes_list(scene->timeline->names, CUA_SCENE_MAX_ROWS / 2);
    json_t *notes = json_array();
    for (guint i = 0; i < MIN(sentences->len, CUA_SCENE_MAX_ROWS); i++)
        json_array_append_new(notes, cua_text_json(sentences->pdata[i]));
    if (scene->calls_too_deep)
        json_array_append_new(notes, json_sprintf("%s calls below depth %d are ranked, not drawn.",
                                                  cua_text_count(scene->calls_too_deep).text,
                                                  CUA_SCENE_MAX_DEPTH));
    return notes;
}

/* The categories in which any thread spent time. */
static json_t *list_used_categories(const CuaTimeline *timeline)
{
    CuaBreakdown sum = {0};
    for (guint i = 0; i < timeline->threads->len; i++) {
        const CuaTimelineThread *thread = timeline->threads->pdata[i];
        cua_thread_measure(thread, thread->start_ns, thread->end_ns, &sum);
    }
    json_t *used = json_array();
    for (guint category = 0; category < CUA_CATEGORY_COUNT; category++)
        if (sum.ns[category])
            json_array_append_new(used, json_string(cua_category_name(category)));
    return used;
}

json_t *cua_document_run(const CuaScene *scene, guint64 shortest_ns)
{
    const CuaTimeline *timeline = scene->timeline;
    json_t *processes = json_array();
    for (guint i = 0; i < timeline->processes->len; i++) {
        const CuaTimelineProcess *process = timeline->processes->pdata[i];
        if (cua_lives_for(process->start_ns, process->end_ns, shortest_ns))
            json_array_append_new(processes, process_row(scene, process, shortest_ns));
    }
    json_t *categories = json_array();
    for (guint category = 0; category < CUA_CATEGORY_COUNT; category++)
        json_array_append_new(categories, json_string(cua_category_name(category)));
    json_t *command = json_array();
    for (guint i = 0; i < MIN(timeline->run.command.count, CUA_SCENE_MAX_ROWS); i++)
        json_array_append_new(command, shortened(timeline->run.command.items[i], COMMAND_BYTES));

    return json_pack(
        "{so so sb so so so so so so so}", "command", command, "wall_ns",
        cua_json_figure(scene->wall_ns), "has_waits", !!(timeline->run.flags & CUA_RUN_WAITS),
        "started_s", cua_json_figure(timeline->run.realtime_ns / 1000000000), "calls",
        cua_json_figure(cua_report_ranking(scene->report)->calls), "call_density",
        call_density(scene), "categories", categories, "used", list_used_categories(timeline),
        "notes", list_notes(scene), "processes", processes);
}

/* The page takes a hot spot's stack from the wait that it zooms to. */
static void drop_stacks(json_t *hotspots)
{
    for (size_t i = 0; i < json_array_size(hotspots); i++)
        json_object_del(json_array_get(hotspots, i), "stack");
}

json_t *cua_document_summary(const CuaReport *report, guint max_apis)
{
    json_t *summary = cua_report_findings_json(report, CUA_SCENE_MAX_ROWS);
    drop_stacks(json_object_get(summary, "hotspots"));
    drop_stacks(json_object_get(summary, "background"));

    const CuaRanking *ranking = cua_report_ranking(report);
    json_t *apis = json_array();
    for (guint i = 0; i < MIN(ranking->apis->len, max_apis); i++)
        json_array_append_new(apis, cua_render_api_json(&g_array_index(ranking->apis, CuaApi, i)));
    json_object_set_new(summary, "apis", apis);

    json_t *slowest = json_array();
    for (guint i = 0; i < MIN(ranking->slowest->len, CUA_SCENE_MAX_ROWS); i++) {
        const CuaSlowCall *call = &g_array_index(ranking->slowest, CuaSlowCall, i);
        json_array_append_new(
            slowest,
            json_pack("{so so so so so so}", "name", cua_text_json(call->name), "thread",
                      cua_json_figure(call->thread), "pid", cua_json_figure(call->pid), "tid",
                      cua_json_figure(call->tid), "start_ns", cua_json_figure(call->start_ns),
                      "duration_ns", cua_json_figure(call->duration_ns)));
    }
    json_object_set_new(summary, "slowest_calls", slowest);
    return summary;
}

static void set_arguments(json_t *document, const CuaStrings *argv, gsize bytes)
{
    json_t *kept = json_array();
    for (guint i = 0; i < argv->count && bytes; i++) {
        json_array_append_new(kept, shortened(argv->items[i], bytes));
        bytes -= MIN(bytes, strlen(argv->items[i]) + sizeof "\"\",");
    }
    json_object_set_new(document, "argv", kept);
    json_object_set_new(document, "argc", cua_json_figure(argv->count));
}

static void set_exit(json_t *document, const CuaProcessEnd *end)
{
    int status = (int)end->status;
    if (end->flags & CUA_EXIT_RELEASED)
        json_object_set_new(document, "end", json_string("still running"));
    else if (end->flags & CUA_EXIT_HAS_STATUS)
        json_object_set_new(document, "end",
                            WIFSIGNALED(status) ? json_sprintf("signal %d", WTERMSIG(status))
                                                : json_sprintf("status %d", WEXITSTATUS(status)));
    if (end->flags & CUA_EXIT_HAS_TOTALS)
        json_object_set_new(
            document, "totals",
            json_pack("[oooooo]", cua_json_figure(end->user_ns), cua_json_figure(end->system_ns),
                      cua_json_figure(end->read_bytes), cua_json_figure(end->written_bytes),
                      cua_json_figure(end->page_faults), cua_json_figure(end->max_rss_bytes)));
}

json_t *cua_document_process(const CuaTimelineProcess *process, gsize argv_bytes)
{
    const CuaProgram *program = cua_process_program(process);
    CuaBreakdown breakdown = measure_main_thread(process);
    json_t *parts = json_array();
    for (guint category = 0; category < CUA_CATEGORY_COUNT; category++)
        json_array_append_new(parts, cua_json_figure(breakdown.ns[category]));
    json_t *document = json_pack("{so so so}", "cwd", shortened(program->cwd, argv_bytes), "site",
                                 shortened(process->site, argv_bytes), "parts", parts);
    set_arguments(document, &program->argv, argv_bytes);
    set_exit(document, &process->exit);
    return document;
}
