/* The model of a recording: its processes, their threads, and what each thread did when.
 *
 * A timeline is a sink. It keeps every record but the API calls, so its size follows the number of
 * processes and recorded waits. Each thread's life is cut into spans that leave no gap and do not
 * overlap, which gives every nanosecond exactly one category. That happens when its process ends,
 * or until then in cua_timeline_settle().
 *
 * Instants are those of the stream (CLOCK_MONOTONIC). Readers may use every field below and change
 * none. Strings are never NULL, equal strings are one pointer, and all live as long as the
 * timeline does. */
#pragma once
#include <stdbool.h>

#include "analyzer/names.h"
#include "analyzer/timeline/breakdown.h"
#include "format/event.h"

typedef struct CuaTimelineProcess CuaTimelineProcess;
typedef struct CuaTimelineThread CuaTimelineThread;

/* What a span held, as shares that sum to 1, and how many short waits each of its nanoseconds
 * held. Records do not say where in a slice its short waits lay, so they are spread evenly. */
typedef struct {
    double shares[CUA_CATEGORY_COUNT];
    double waits_per_ns[CUA_CATEGORY_COUNT];
    gboolean sampled;
} CuaMix;

/* A piece of a thread's life that lies in one phase, and in at most one wait and one load. */
typedef struct {
    guint64 start_ns;
    guint64 end_ns;
    const CuaWait *wait; /* NULL between waits */
    const CuaMix *mix;   /* between waits; NULL if the span is all of `category` */
    guint32 module;      /* the library that was being loaded, or 0 */
    guint8 category;     /* of the wait, or else the largest in the mix */
    guint8 phase;
    bool loading;   /* in the load phase or in dlopen, where running counts as CUA_LOAD */
    bool estimated; /* `module` is charged a share of mapping and relocation */
    float queued;   /* the share of a CUA_LOAD span in which the thread waited for a core */
} CuaSpan;

/* See analyzer/timeline/pools.h. */
typedef enum {
    CUA_THREAD_PLAIN,
    CUA_THREAD_NODE, /* its main event loop */
    CUA_THREAD_GO,
    CUA_THREAD_GO_MONITOR,
} CuaThreadRole;

struct CuaTimelineThread {
    guint32 id;
    guint index; /* in the timeline's `threads` */
    guint32 tid;
    CuaTimelineProcess *process;
    const char *name;
    guint64 start_ns;
    guint64 end_ns;
    gboolean ended;
    CuaThreadRole role;
    GArray *waits;  /* CuaWait, by time; NULL if there is none, as for the next two */
    GArray *slices; /* CuaSlice, by time; dropped when the process ends */
    GArray *loads;  /* CuaLoad, by time */
    CuaSpan *spans; /* from start_ns to end_ns */
    guint span_count;
    CuaMix *mixes;      /* what the spans point to */
    CuaBreakdown whole; /* the sum of the spans */
};

/* What a process ran from `start_ns` on. */
typedef struct {
    guint64 start_ns;
    const char *path;
    const char *cwd;
    const char *name;    /* "sleep", "convert.sh": the program, or the script that it interprets */
    const char *command; /* "sleep 1": argv as one line */
    CuaStrings argv;
    CuaStrings environment;
    gboolean inherited; /* from the parent, at the fork */
} CuaProgram;

struct CuaTimelineProcess {
    guint32 id;
    guint index; /* in the timeline's `processes` */
    guint32 pid;
    CuaTimelineProcess *parent; /* NULL for a root */
    GPtrArray *children;        /* CuaTimelineProcess, by start */
    GPtrArray *threads;         /* CuaTimelineThread; the main thread is first */
    GArray *programs;           /* CuaProgram, by time; the first is often the parent's */
    GArray *phases;             /* CuaPhase, by time; before the first it is in CUA_PHASE_MAIN */
    GArray *stops;              /* CuaWait, by time, or NULL; each thread's waits get them too */
    const char *site;           /* where it was started from: "convert.sh:7" */
    gboolean site_guessed;
    /* Itself, or the nearest ancestor whose site is a source line. */
    const CuaTimelineProcess *origin;
    guint64 start_ns;
    guint64 end_ns;
    gboolean ended;
    CuaProcessEnd exit; /* status and totals, as far as its flags say */
};

typedef struct {
    CuaRun run;
    CuaEnd end;           /* in mid-stream, end_ns is the latest instant seen */
    GPtrArray *processes; /* CuaTimelineProcess, in the order of their records: parents first */
    GPtrArray *threads;   /* CuaTimelineThread, likewise */
    GPtrArray *roots;     /* CuaTimelineProcess without a parent */
    GArray *path;         /* CuaPathStretch: the critical path of the whole recording */
    CuaNames *names; /* the timeline feeds these itself, so tee it in ahead of their other users */
} CuaTimeline;

CuaTimeline *cua_timeline_new(void);
void cua_timeline_free(CuaTimeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaTimeline, cua_timeline_free)

CuaSink *cua_timeline_sink(CuaTimeline *timeline);
/* Brings spans and end times up to date. Call it before reading them: after the END record, or at
 * any point in mid-stream. The next record makes spans, and findings made from them, invalid. */
void cua_timeline_settle(CuaTimeline *timeline);

/* By the stream's id; NULL for 0. */
CuaTimelineProcess *cua_timeline_process(const CuaTimeline *timeline, guint32 id);
CuaTimelineThread *cua_timeline_thread(const CuaTimeline *timeline, guint32 id);

/* What the process ran at an instant, and what it ran last. Never NULL. */
const CuaProgram *cua_process_program_at(const CuaTimelineProcess *process, guint64 time_ns);
const CuaProgram *cua_process_program(const CuaTimelineProcess *process);

gboolean cua_process_was_killed(const CuaTimelineProcess *process);

/* The most CPU time that a process with totals can have taken, its teardown included. */
guint64 cua_process_cpu_limit_ns(const CuaTimelineProcess *process);

/* Whether a site ends in a line number, as opposed to naming a function or an address. */
gboolean cua_site_has_line(const char *site);

static inline guint64 cua_wait_end_ns(const CuaWait *wait)
{
    return wait->start_ns + wait->duration_ns;
}

static inline gboolean cua_waits_share_call(const CuaWait *a, const CuaWait *b)
{
    return a->call == b->call && a->site == b->site;
}

/* The index of the last item that starts by `time_ns`, or else 0. */
static inline guint cua_find_latest(const guint64 *first_start_ns, gsize item_bytes, guint count,
                                    guint64 time_ns)
{
    guint low = 0, high = count;
    while (high - low > 1) {
        guint middle = low + (high - low) / 2;
        if (G_STRUCT_MEMBER(guint64, first_start_ns, middle * item_bytes) <= time_ns)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* How many of `tasks`, which are sorted by the instant at `offset`, have it before `time_ns`. */
guint cua_count_before(const GPtrArray *tasks, glong offset, guint64 time_ns);
/* The index of the first span that ends after `time_ns`, or span_count. */
guint cua_thread_find_span(const CuaTimelineThread *thread, guint64 time_ns);
/* Add what lies between two instants to `sum`. */
void cua_span_measure(const CuaSpan *span, guint64 from_ns, guint64 to_ns, CuaBreakdown *sum);
void cua_thread_measure(const CuaTimelineThread *thread, guint64 from_ns, guint64 to_ns,
                        CuaBreakdown *sum);
