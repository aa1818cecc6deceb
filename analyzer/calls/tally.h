/* The inside of the stats: stats.c adds to it, and ranking.c reads it. */
#pragma once
#include "analyzer/calls/stats.h"
#include "analyzer/calls/sums.h"

/* One symbol of one library. The strings are interned, so they compare by address. */
typedef struct {
    CuaCallSums sums;
    const char *symbol;
    const char *name;
    const char *library;
    guint64 *waits; /* by category; NULL until there is one */
    guint32 index;
} CuaApiRow;

typedef enum {
    CUA_GROUP_KNOWN,
    CUA_GROUP_UNKNOWN, /* no arguments were kept, or no symbol covers the caller */
    CUA_GROUP_OTHERS,  /* there were too many groups */
} CuaGroupKind;

typedef struct {
    CuaCallSums sums;
    const CuaApiRow *api;
    CuaGroupKind kind;
    union {
        guint64 key;        /* the argument or the thread */
        const char *caller; /* the interned name of the caller, or of its module */
    };
} CuaGroupRow;

typedef struct {
    const CuaApiRow *api;
    guint32 thread;
    guint32 flags;    /* CuaCallFlags */
    guint64 start_ns; /* of the whole call, which all its pieces share */
    guint64 duration_ns;
} CuaSlowRow;

struct CuaStats {
    CuaSink sink;
    const CuaNames *names;
    CuaReplay *replay;
    CuaGrouping grouping;
    GHashTable *apis;         /* a set of CuaApiRow */
    GPtrArray *site_apis;     /* by site */
    GHashTable *groups;       /* a set of CuaGroupRow */
    GPtrArray *recent_groups; /* by site */
    GArray *slowest;          /* of CuaSlowRow: more than are asked for, in no order */
    GArray *thread_ns;        /* as in CuaRanking */
    guint slowest_count;
    guint64 slow_ns; /* no shorter call can be among the slowest */
    guint64 folded_calls;
    guint64 latest_ns;
    CuaSumsQueue queue;
};

/* Sorts CuaSlowRows, leaves each call its last piece, and drops all but the first `count`. */
void cua_slow_rows_trim(GArray *rows, guint count);
