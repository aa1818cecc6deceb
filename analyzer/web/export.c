#include "analyzer/web/export.h"

#include "analyzer/text.h"
#include "analyzer/web/documents.h"
#include "analyzer/web/page.h"
#include "analyzer/web/tile.h"
#include "format/compare.h"

enum {
    LIMIT_BYTES = 19 * 1000 * 1000,
    MAX_THREADS = 20000,
    MAX_APIS = 3000,
    ALL_ARGV_BYTES = 3 * 1000 * 1000,
};

/* The least lifetime that no more than MAX_THREADS threads reach. */
static guint64 pick_shortest_life(const CuaTimeline *timeline)
{
    if (timeline->threads->len <= MAX_THREADS)
        return 0;
    g_autoptr(GArray) lives = g_array_new(FALSE, FALSE, sizeof(guint64));
    for (guint i = 0; i < timeline->threads->len; i++) {
        const CuaTimelineThread *thread = timeline->threads->pdata[i];
        guint64 life_ns = thread->end_ns - thread->start_ns;
        g_array_append_val(lives, life_ns);
    }
    g_array_sort(lives, cua_compare_u64);
    return g_array_index(lives, guint64, lives->len - 1 - MAX_THREADS) + 1;
}

/* The critical path, and the threads that cua_document_run() lists. */
static GArray *list_threads(const CuaTimeline *timeline, guint64 shortest_ns)
{
    GArray *ids = g_array_new(FALSE, TRUE, sizeof(guint32));
    g_array_set_size(ids, 1);
    for (guint i = 0; i < timeline->threads->len; i++) {
        const CuaTimelineThread *thread = timeline->threads->pdata[i];
        const CuaTimelineProcess *process = thread->process;
        gboolean is_main = process->threads->pdata[0] == thread;
        if (is_main ? cua_lives_for(process->start_ns, process->end_ns, shortest_ns)
                    : cua_lives_for(thread->start_ns, thread->end_ns, shortest_ns))
            g_array_append_val(ids, thread->id);
    }
    return ids;
}

static json_t *describe_processes(const CuaTimeline *timeline, guint64 shortest_ns)
{
    json_t *processes = json_object();
    gsize argv_bytes = ALL_ARGV_BYTES / CLAMP(timeline->processes->len, 1, MAX_THREADS);
    for (guint i = 0; i < timeline->processes->len; i++) {
        const CuaTimelineProcess *process = timeline->processes->pdata[i];
        if (!cua_lives_for(process->start_ns, process->end_ns, shortest_ns))
            continue;
        g_autofree char *key = g_strdup_printf("%u", process->id);
        json_object_set_new(processes, key, cua_document_process(process, argv_bytes));
    }
    return processes;
}

/* The tile of everything, with the least step that fits. Each try ends at the limit, so bisecting
 * the step's exponent costs little. */
static GBytes *fit_tile(CuaScene *scene, CuaTileRequest *request)
{
    request->lens = (CuaLens){.to_ns = G_MAXUINT64, .step_ns = 1};
    GBytes *best = cua_tile_make(scene, request);
    guint too_fine = 0;
    guint fits = best ? 0 : g_bit_storage(scene->wall_ns) + 1;
    while (too_fine + 1 < fits) {
        guint middle = (too_fine + fits) / 2;
        request->lens.step_ns = 1ULL << middle;
        GBytes *tile = cua_tile_make(scene, request);
        if (tile) {
            g_bytes_unref(best);
            best = tile;
            fits = middle;
        } else {
            too_fine = middle;
        }
    }
    request->lens.step_ns = 1ULL << fits;
    return best;
}

static void note_losses(json_t *run, const CuaScene *scene, guint64 step_ns, guint64 shortest_ns)
{
    json_t *notes = json_object_get(run, "notes");
    const char *lead = "To keep this file under 20 MB,";
    const char *way_out = "cua view shows them all.";
    if (cua_report_ranking(scene->report)->apis->len > MAX_APIS)
        json_array_insert_new(notes, 0,
                              json_sprintf("%s only the top %s functions are ranked; %s", lead,
                                           cua_text_count(MAX_APIS).text, way_out));
    if (shortest_ns)
        json_array_insert_new(notes, 0,
                              json_sprintf("%s processes and threads shorter than %s have no lane; "
                                           "%s",
                                           lead, cua_text_duration(shortest_ns).text, way_out));
    if (step_ns > 1)
        json_array_insert_new(notes, 0,
                              json_sprintf("%s calls and waits shorter than %s were folded; %s",
                                           lead, cua_text_duration(step_ns).text, way_out));
}

static gsize measure_without_tile(const json_t *data)
{
    g_autoptr(GBytes) nothing = g_bytes_new_static("", 1);
    g_autoptr(GString) page = cua_web_page(data, nothing);
    return page->len;
}

gboolean cua_web_export(const char *const *paths, CuaOutput *output, GError **error)
{
    g_autoptr(CuaScene) scene = cua_scene_read(paths, error);
    if (!scene)
        return FALSE;
    guint64 shortest_ns = pick_shortest_life(scene->timeline);
    json_t *run = cua_document_run(scene, shortest_ns);
    json_auto_t *data = json_pack("{s{s[o]} so so}", "model", "runs", run, "summary",
                                  cua_document_summary(scene->report, MAX_APIS), "processes",
                                  describe_processes(scene->timeline, shortest_ns));

    gsize used_bytes = measure_without_tile(data);
    g_autoptr(GArray) threads = list_threads(scene->timeline, shortest_ns);
    CuaTileRequest request = {.threads = {(void *)threads->data, threads->len},
                              .limit_bytes = (LIMIT_BYTES - MIN(used_bytes, LIMIT_BYTES)) / 4 * 3};
    g_autoptr(GBytes) tile = fit_tile(scene, &request);
    if (!tile) {
        g_set_error(error, CUA_WEB_ERROR, 0,
                    "the names in %s alone would take the page past 20 MB; open it with cua view",
                    paths[0]);
        return FALSE;
    }
    json_object_set_new(data, "folded", json_boolean(request.lens.step_ns > 1 || shortest_ns));
    note_losses(run, scene, request.lens.step_ns, shortest_ns);
    g_autoptr(GString) page = cua_web_page(data, tile);
    cua_output_drain(output, page);
    return TRUE;
}
