/* A scene: one recording, indexed for drawing.
 *
 * It is the report, whose timeline says what each thread did when, together with what a report
 * does not keep: every call, on a track for each thread and depth. Both come from one reading. */
#pragma once
#include "analyzer/report/report.h"
#include "analyzer/web/labels.h"
#include "analyzer/web/track.h"

#define CUA_WEB_ERROR (g_quark_from_static_string("cua-web"))

/* Calls that are nested deeper are in the rankings, but not drawn. */
enum { CUA_SCENE_MAX_DEPTH = 256 };
/* Of hot spots, commands and slow calls. */
enum { CUA_SCENE_MAX_ROWS = 200 };

/* What is drawn for a thread, besides its spans. */
typedef struct {
    GPtrArray *calls; /* CuaTrack, by depth */
    CuaTrack *path;   /* where it is on the critical path, or NULL */
} CuaLane;

typedef struct {
    CuaReport *report;
    const CuaTimeline *timeline;
    guint64 wall_ns;
    GHashTable *lanes; /* CuaLane, by thread id */
    guint64 calls_too_deep;
    CuaLabels *labels;
    GArray *files;    /* int: the traces that are held open */
    GPtrArray *paths; /* to read all traces again by; ends in NULL */
    gboolean has_pipe;
} CuaScene;

/* `paths` is NULL-terminated. */
CuaScene *cua_scene_read(const char *const *paths, GError **error);
void cua_scene_free(CuaScene *scene);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaScene, cua_scene_free)

/* NULL if the thread made no call and is never on the critical path. */
const CuaLane *cua_scene_lane(const CuaScene *scene, guint32 thread);

/* An instant of the stream, as the page counts it: from the start of the trace. */
static inline guint64 cua_scene_time(const CuaScene *scene, guint64 time_ns)
{
    guint64 start_ns = scene->timeline->run.start_ns;
    return MAX(time_ns, start_ns) - start_ns;
}

/* Reads the same files again, whatever has become of their names, for a part of the recording.
 * It leaves the scene alone, so it needs no lock. */
CuaReport *cua_scene_report(const CuaScene *scene, const CuaReportOptions *options, GError **error);
