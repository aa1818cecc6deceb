/* A profile: the figures of one run, under keys that are the same in another run of the job.
 *
 * Keys hold no pid, port, temporary name or line number. A profile owns all that it refers to. */
#pragma once
#include "analyzer/report/report.h"

typedef enum {
    CUA_MEASURE_WALL,
    CUA_MEASURE_PHASE,
    CUA_MEASURE_CATEGORY,
    CUA_MEASURE_HOTSPOT,
    CUA_MEASURE_COMMAND, /* its own time: without its waits for children and pipes */
    CUA_MEASURE_API,
} CuaMeasureKind;
enum { CUA_MEASURE_KIND_COUNT = CUA_MEASURE_API + 1 };

typedef struct {
    CuaMeasureKind kind;
    CuaCategory category; /* of a category or a hot spot */
    gboolean idle;        /* a service's hot spot that looks like a wait for work */
    const char *key;      /* unique among all kinds */
    const char *name;     /* the phase, category, target, command or function */
    const char *detail;   /* a hot spot in words, a command's ancestors, a function's library */
    guint64 total_ns;
    guint64 queued_ns; /* the part of it that was spent waiting for a core */
    guint64 max_ns;
    guint64 count; /* of waits, runs or calls */
} CuaMeasure;

typedef struct {
    GPtrArray *measures; /* CuaMeasure; the wall time is first */
    guint32 flags;       /* CuaRunFlags */
    gboolean truncated;
    int status;  /* of the first root, as wait(2) gives it; 0 if unknown */
    guint32 pid; /* likewise */
    guint64 start_ns;
    guint64 realtime_ns;
    guint64 busy_ns;     /* time on the path that depends on the machine's speed */
    guint64 doubtful_ns; /* time on the path that may have gone to a peer's wait for a core */
    gboolean has_children;
    GStringChunk *strings;
} CuaProfile;

CuaProfile *cua_profile_new(const CuaReport *report);
CuaProfile *cua_profile_read(const char *path, GError **error);
void cua_profile_free(CuaProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaProfile, cua_profile_free)

static inline const CuaMeasure *cua_profile_wall(const CuaProfile *profile)
{
    return profile->measures->pdata[0];
}

typedef struct {
    guint profile; /* its index */
    const CuaMeasure *measure;
} CuaSighting;

/* Lines up several profiles: returns a row for each key, in the order in which they first occur.
 * A row is a GArray with a CuaSighting for each profile that has the key. */
GPtrArray *cua_profiles_align(const GPtrArray *profiles);

/* Sorts `figures`, of which there is at least one, and returns their median. */
guint64 cua_median(guint64 *figures, guint count);
