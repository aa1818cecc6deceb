/* What the export formats share: one walk over a trace, which hands each of them calls and items.
 *
 * An item is any other span of time. A wait comes between the opening and the closing of the calls
 * around it; processes, threads, phases and loads come at the end, when their names are known. */
#pragma once
#include "analyzer/calls/replay.h"
#include "analyzer/export/export.h"
#include "analyzer/timeline/timeline.h"

/* A thread as it is being walked. */
typedef struct {
    const CuaTimelineThread *thread;
    guint32 pid; /* see cua_walk_pid() */
    guint32 tid;
    guint32 tag; /* of the innermost open call, or 0 */
    guint32 depth;
    guint32 next_wait;
    gboolean has_calls;
    guint32 entered; /* the function of the innermost open call, until it calls another */
    guint64 entered_ns;
    guint64 step_ns; /* when a call last began or ended */
    guint64 busy_ns; /* in calls at depth 0 and in waits between them */
} CuaExportLane;

typedef struct {
    const char *key;
    const char *text; /* NULL for a number */
    guint64 number;
} CuaDetail;

typedef struct {
    guint count;
    CuaDetail items[12];
    char text[CUA_ARGUMENT_COUNT + 1][32];
} CuaDetails;

typedef enum {
    CUA_ITEM_PROCESS,
    CUA_ITEM_THREAD,
    CUA_ITEM_PHASE,
    CUA_ITEM_LOAD,
    CUA_ITEM_WAIT,
} CuaItemKind;

typedef struct {
    CuaItemKind kind;
    const CuaTimelineProcess *process;
    const CuaExportLane *lane; /* NULL for a process or a phase */
    const CuaWait *wait;
    gboolean aside; /* a wait that may cross the start or end of a call, so cannot nest */
    guint64 start_ns;
    guint64 end_ns;
    const char *name;
    const char *category;
    CuaDetails details;
} CuaItem;

typedef struct {
    CuaSink sink;
    const CuaExportFormat *format;
    void *state;   /* the format's */
    GString *text; /* what a format appends here is written out */
    CuaOutput *output;
    CuaTimeline *timeline;
    CuaNames *names;
    CuaReplay *replay;
    guint64 origin_ns; /* the start of the trace */
    guint64 folded_calls;
    GArray *lanes;     /* by thread id */
    GArray *pids;      /* by process id */
    GHashTable *taken; /* pids and tids */
    GPtrArray *labels; /* by function id */
} CuaExportWalk;

/* All but `start` and `item` are optional. */
struct CuaExportFormat {
    /* Returns the state. */
    void *(*start)(CuaExportWalk *walk);
    void (*process_started)(CuaExportWalk *walk, const CuaTimelineProcess *process);
    void (*thread_started)(CuaExportWalk *walk, const CuaExportLane *lane);
    /* Returns the call's tag. */
    guint32 (*opened)(CuaExportWalk *walk, const CuaExportLane *lane, const CuaCall *call);
    void (*closed)(CuaExportWalk *walk, const CuaExportLane *lane, const CuaCall *call);
    void (*folded)(CuaExportWalk *walk, const CuaExportLane *lane, guint64 ns);
    void (*item)(CuaExportWalk *walk, const CuaItem *item);
    void (*finish)(CuaExportWalk *walk);
    GDestroyNotify free;
    /* Appends what all calls of a function have in common; see cua_walk_label(). */
    void (*label)(const CuaFunction *function, const char *library, GString *to);
};

/* The format's label of a function, made once. */
const GString *cua_walk_label(CuaExportWalk *walk, guint32 function);
/* Viewers know a process by its pid alone. One that the trace has used before, as a pid or a tid,
 * is replaced by a number above any real one. */
guint32 cua_walk_pid(const CuaExportWalk *walk, const CuaTimelineProcess *process);
/* Writes `text` out once there is enough of it. The walk does so after each call and item. */
void cua_walk_drain(CuaExportWalk *walk);

const char *cua_item_kind_name(CuaItemKind kind);
