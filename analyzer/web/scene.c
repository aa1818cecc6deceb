#include "analyzer/web/scene.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "analyzer/calls/replay_loop.h"
#include "analyzer/web/relay.h"
#include "format/tee.h"
#include "format/trace.h"

/* It runs beside the report, so of the scene it may touch only the lanes. */
typedef struct {
    CuaSink sink;
    CuaScene *scene;
    CuaReplay *replay;
    guint64 origin_ns;
    GPtrArray *tracks; /* of the thread whose steps are being taken */
    guint64 calls_too_deep;
} Indexer;

static void free_lane(void *data)
{
    CuaLane *lane = data;
    g_ptr_array_unref(lane->calls);
    cua_track_free(lane->path);
    g_free(lane);
}

const CuaLane *cua_scene_lane(const CuaScene *scene, guint32 thread)
{
    return g_hash_table_lookup(scene->lanes, GUINT_TO_POINTER(thread));
}

static CuaLane *ensure_lane(CuaScene *scene, guint32 thread)
{
    CuaLane *lane = g_hash_table_lookup(scene->lanes, GUINT_TO_POINTER(thread));
    if (!lane) {
        lane = g_new0(CuaLane, 1);
        lane->calls = g_ptr_array_new_with_free_func((GDestroyNotify)cua_track_free);
        g_hash_table_insert(scene->lanes, GUINT_TO_POINTER(thread), lane);
    }
    return lane;
}

G_ALWAYS_INLINE static inline void index_call(void *data, const CuaCall *call)
{
    Indexer *indexer = data;
    GPtrArray *tracks = indexer->tracks;
    if (G_UNLIKELY(call->depth >= tracks->len)) {
        if (call->depth >= CUA_SCENE_MAX_DEPTH) {
            indexer->calls_too_deep++;
            return;
        }
        while (tracks->len <= call->depth)
            g_ptr_array_add(tracks, cua_track_new());
    }
    CuaBar bar = {.start_ns = call->start_ns - indexer->origin_ns,
                  .end_ns = call->end_ns - indexer->origin_ns,
                  .busy_ns = MIN(call->duration_ns, call->end_ns - call->start_ns),
                  .count = 1,
                  .label = cua_label_of_site(call->site),
                  .flags = call->flags & CUA_CALL_UNFINISHED ? CUA_BAR_UNFINISHED : 0};
    cua_track_add(tracks->pdata[call->depth], &bar);
}

static void index_event(CuaSink *sink, const CuaEvent *event)
{
    Indexer *indexer = (Indexer *)sink;
    CuaSink *replay = cua_replay_sink(indexer->replay);
    const CuaCalls *calls = &event->calls;
    if (event->kind == CUA_EVENT_RUN)
        indexer->origin_ns = event->run.start_ns;
    if (event->kind != CUA_EVENT_CALLS) {
        replay->put(replay, event);
    } else if (cua_replay_select(indexer->replay, calls->thread)) {
        indexer->tracks = ensure_lane(indexer->scene, calls->thread)->calls;
        cua_replay_run(indexer->replay, calls->steps, calls->steps + calls->count, FALSE,
                       index_call);
    }
}

static gboolean read_and_index(CuaScene *scene, const char *const *paths, GError **error)
{
    Indexer indexer = {.sink.put = index_event, .scene = scene};
    g_autoptr(CuaReplay) replay =
        cua_replay_new(&(CuaReplayHandlers){.closed = index_call}, &indexer, NULL);
    indexer.replay = replay;
    CuaRelay *relay = cua_relay_new(&indexer.sink);
    CuaTee tee;
    cua_tee_init(&tee);
    cua_tee_add(&tee, cua_relay_sink(relay));
    cua_tee_add(&tee, cua_report_sink(scene->report));
    gboolean is_read = cua_trace_read(paths, &tee.sink, NULL, error);
    cua_relay_finish(relay);
    scene->calls_too_deep = indexer.calls_too_deep;
    return is_read && cua_report_finish(scene->report, error);
}

static void index_path(CuaScene *scene)
{
    const GArray *path = cua_report_findings(scene->report)->path;
    for (guint i = 0; i < path->len; i++) {
        const CuaPathStretch *stretch = &g_array_index(path, CuaPathStretch, i);
        if (!stretch->thread)
            continue;
        CuaLane *lane = ensure_lane(scene, stretch->thread->id);
        if (!lane->path)
            lane->path = cua_track_new();
        CuaBar bar = {.start_ns = cua_scene_time(scene, stretch->start_ns),
                      .end_ns = cua_scene_time(scene, stretch->end_ns),
                      .count = 1};
        bar.busy_ns = bar.end_ns - bar.start_ns;
        cua_track_add(lane->path, &bar);
    }
}

static void seal_lane(void *thread G_GNUC_UNUSED, void *value, void *data G_GNUC_UNUSED)
{
    CuaLane *lane = value;
    for (guint depth = 0; depth < lane->calls->len; depth++)
        cua_track_seal(lane->calls->pdata[depth]);
    if (lane->path)
        cua_track_seal(lane->path);
}

/* A new recording takes over the name of the old one, which the page must go on showing. Half of
 * the descriptors may go to that. More files are segments, which are never recorded over, and
 * whose oldest are deleted first. A pipe or a missing file is left to the reader. */
static void hold_files(CuaScene *scene, const char *const *paths)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    for (const char *const *path = paths; *path; path++) {
        if (g_str_equal(*path, "-") || !g_file_test(*path, G_FILE_TEST_IS_REGULAR)) {
            scene->has_pipe = TRUE;
            continue;
        }
        int file = scene->files->len < limit.rlim_cur / 2 ? open(*path, O_RDONLY | O_CLOEXEC) : -1;
        if (file >= 0)
            g_array_append_val(scene->files, file);
        g_ptr_array_add(scene->paths,
                        file >= 0 ? g_strdup_printf("/proc/self/fd/%d", file) : g_strdup(*path));
    }
    g_ptr_array_add(scene->paths, NULL);
}

CuaScene *cua_scene_read(const char *const *paths, GError **error)
{
    g_autoptr(CuaScene) scene = g_new0(CuaScene, 1);
    scene->report = cua_report_new(&(CuaReportOptions){.top = CUA_SCENE_MAX_ROWS});
    scene->timeline = cua_report_timeline(scene->report);
    scene->lanes = g_hash_table_new_full(NULL, NULL, NULL, free_lane);
    scene->labels = cua_labels_new(scene->timeline);
    scene->files = g_array_new(FALSE, FALSE, sizeof(int));
    scene->paths = g_ptr_array_new_with_free_func(g_free);
    hold_files(scene, paths);
    if (!read_and_index(scene, paths, error))
        return NULL;

    scene->wall_ns = cua_scene_time(scene, scene->timeline->end.end_ns);
    index_path(scene);
    g_hash_table_foreach(scene->lanes, seal_lane, NULL);
    return g_steal_pointer(&scene);
}

void cua_scene_free(CuaScene *scene)
{
    for (guint i = 0; i < scene->files->len; i++)
        close(g_array_index(scene->files, int, i));
    g_array_unref(scene->files);
    g_ptr_array_unref(scene->paths);
    cua_labels_free(scene->labels);
    g_hash_table_unref(scene->lanes);
    cua_report_free(scene->report);
    g_free(scene);
}

CuaReport *cua_scene_report(const CuaScene *scene, const CuaReportOptions *options, GError **error)
{
    if (scene->has_pipe) {
        g_set_error(error, CUA_WEB_ERROR, 0,
                    "the trace came through a pipe, so it cannot be read again for a range; "
                    "save it to a file first");
        return NULL;
    }
    return cua_report_read((const char *const *)scene->paths->pdata, options, error);
}
