/* Sums a stream's calls by function, and ranks them.
 *
 * Memory follows the number of functions, never of calls. One symbol of one library is one row,
 * however many processes and traces called it. Render a ranking with analyzer/calls/render.h. */
#pragma once
#include "analyzer/filter.h"

typedef enum {
    CUA_SORT_TOTAL,
    CUA_SORT_SELF,
    CUA_SORT_CALLS,
    CUA_SORT_MAX,
    CUA_SORT_P99,
} CuaSortKey;
#define CUA_SORT_KEYS "total|self|calls|max|p99"

typedef enum {
    CUA_BY_FUNCTION,
    CUA_BY_CALLER,
    CUA_BY_THREAD,
    CUA_BY_ARGUMENT, /* plus the argument's number */
} CuaGrouping;

/* The group of calls whose arguments are not in the stream. */
#define CUA_NO_ARGUMENTS "[not recorded]"

/* Bin i holds the calls of 2^i ns up to 2^(i+1); the first and the last are open-ended. */
enum { CUA_OCTAVE_COUNT = 40 };

typedef struct {
    const char *symbol;
    const char *name;
    const char *library;
    const char *group; /* the caller, thread or argument; NULL in a row for a whole function */
    guint64 calls;
    guint64 unfinished;
    guint64 untimed;  /* calls that could only be counted */
    guint64 total_ns; /* a recursive call counts once, an unfinished one with its time so far */
    guint64 self_ns;
    guint64 overhead_ns; /* already taken off total_ns */
    guint64 min_ns;      /* these four, and the histogram, are of the calls that returned */
    guint64 p50_ns;
    guint64 p99_ns;
    guint64 max_ns;
    guint64 waits[CUA_CATEGORY_COUNT]; /* ns, those in the calls that it made included */
    const struct CuaHistogram *histogram;
    guint32 index; /* one number for each function, shared by its groups */
} CuaApi;

typedef struct {
    const char *symbol;
    const char *name;
    guint32 thread;
    guint32 pid;
    guint32 tid;
    gboolean unfinished;
    guint64 start_ns; /* from the start of the trace */
    guint64 duration_ns;
} CuaSlowCall;

typedef struct {
    const char *library;
    guint functions;
    guint64 calls;
    guint64 self_ns; /* summed over threads, so it can exceed the wall time */
} CuaLibraryShare;

/* Borrows from the stats and their names, and is valid until they get another event. */
typedef struct {
    const CuaNames *names;
    CuaSortKey key;
    CuaGrouping grouping;
    gboolean filtered;
    gboolean flat;           /* for the caller to set, if the stream does not show how calls nest */
    GArray *apis;            /* of CuaApi: every function that was called, by `key` */
    GArray *groups;          /* of CuaApi: those rows split as the grouping says, by `key` */
    GArray *slowest;         /* of CuaSlowCall, the slowest first */
    GArray *libraries;       /* of CuaLibraryShare, the largest first */
    const GArray *thread_ns; /* of guint64, by thread: its time in calls; may end early */
    guint64 calls;
    guint64 folded_calls;
    guint64 wall_ns; /* of the trace or the filter's window; a report sets its own */
    guint64 overhead_ns;
    GStringChunk *labels;
} CuaRanking;

typedef struct CuaStats CuaStats;

/* `names` must get each event first. `filter` is copied, and may be NULL. Keeps the
 * `slowest_count` slowest calls. */
CuaStats *cua_stats_new(const CuaNames *names, const CuaFilter *filter, CuaGrouping grouping,
                        guint slowest_count);
void cua_stats_free(CuaStats *stats);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaStats, cua_stats_free)
CuaSink *cua_stats_sink(CuaStats *stats);

/* May be called in mid-stream too, when calls in flight are not yet part of it. */
CuaRanking *cua_stats_rank(const CuaStats *stats, CuaSortKey key);
void cua_ranking_sort(CuaRanking *ranking, CuaSortKey key);
void cua_ranking_free(CuaRanking *ranking);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaRanking, cua_ranking_free)

guint64 cua_api_figure(const CuaApi *api, CuaSortKey key);
void cua_api_octaves(const CuaApi *api, guint64 counts[CUA_OCTAVE_COUNT]);
