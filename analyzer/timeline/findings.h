/* Findings: where the time of a timeline, or of a part of it, went.
 *
 * They are made from the settled timeline alone, in time that follows the number of spans in the
 * range. They point into the timeline. */
#pragma once
#include "analyzer/filter.h"
#include "analyzer/timeline/path.h"

#define CUA_TIMELINE_ERROR (g_quark_from_static_string("cua-timeline"))

/* Time of one category and phase that had one target and one site. */
typedef struct {
    CuaCategory category;
    CuaPhaseKind phase;
    const char *target;  /* a path, peer, host, lock or library; else the command */
    const char *site;    /* "client.c:88", or where the process was started from */
    const char *command; /* with its arguments if they were always the same, else the program */
    const CuaTimelineProcess *origin; /* whose `site` says where the command was started from */
    guint32 function;                 /* the innermost probed function around it, or 0 */
    const char *call;    /* "flock"; "" for running and for waits below the threshold */
    const char *library; /* that was being loaded */
    gboolean on_command; /* the target is the command, for want of another */
    gboolean sampled;
    gboolean critical; /* on the critical path */
    gboolean idle;     /* it looks like a wait for work */
    guint64 total_ns;
    guint64 queued_ns;    /* the part of a load in which the thread waited for a core */
    guint64 estimated_ns; /* the part of a load that is a share of mapping and relocation */
    guint64 max_ns;
    guint64 count;     /* of waits; of processes for cpu, runqueue, load and other */
    guint64 timeouts;  /* waits among them that timed out */
    guint64 processes; /* in which it was seen */
    /* The longest piece, to zoom to. */
    const CuaTimelineThread *thread;
    const CuaWait *wait; /* may be NULL */
    guint64 start_ns;
    guint64 end_ns;
} CuaHotspot;

static inline gboolean cua_hotspot_is_idle(const CuaHotspot *hotspot)
{
    return hotspot->idle && !hotspot->critical;
}

static inline gboolean cua_hotspot_is_stop(const CuaHotspot *hotspot)
{
    return hotspot->category == CUA_OTHER && g_str_equal(hotspot->target, CUA_STOPPED_TARGET);
}

/* The processes that ran one program and were started from one place. */
typedef struct {
    const char *command; /* with its arguments if all runs had the same, else the program */
    const char *name;    /* the program */
    const char *site;
    gboolean site_guessed;
    guint64 runs;
    guint64 total_ns;       /* their lifetimes */
    CuaBreakdown breakdown; /* of their main threads; sums to total_ns */
    CuaBreakdown critical;  /* what they add to the critical path */
} CuaCommandRow;

typedef struct {
    const CuaTimeline *timeline;
    CuaFilter filter;
    guint32 categories;
    guint64 from_ns; /* the range that was analysed, as instants of the stream */
    guint64 to_ns;
    GPtrArray *processes;   /* CuaTimelineProcess: those within the filter, parents first */
    GArray *path;           /* CuaPathStretch */
    CuaBreakdown breakdown; /* along the path; sums to to_ns - from_ns */
    CuaBreakdown phases[CUA_PHASE_COUNT]; /* the same, by the phase of the process on the path */
    GPtrArray *hotspots;   /* CuaHotspot on the path, largest first; with `categories`, all */
    GPtrArray *background; /* CuaHotspot off the path, largest first and idle ones last */
    GPtrArray *commands;   /* CuaCommandRow, the largest share of the path first */
} CuaFindings;

/* `filter` may be NULL. `categories` has a bit for each CuaCategory whose hot spots are wanted, or
 * is 0. Fails if the filter names a process, thread or time that the trace lacks. */
CuaFindings *cua_findings_new(const CuaTimeline *timeline, const CuaFilter *filter,
                              guint32 categories, GError **error);
void cua_findings_free(CuaFindings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaFindings, cua_findings_free)

/* Whether a thread of one of `findings->processes` is within the filter. */
gboolean cua_findings_cover(const CuaFindings *findings, const CuaTimelineThread *thread);
