/* The figures of two sets of runs side by side, the noise in each, and the gate's decision. */
#pragma once
#include "analyzer/diff/diff.h"
#include "analyzer/diff/profile.h"

/* Nothing smaller is ever told from noise. */
#define CUA_LEAST_NOISE_NS (10 * CUA_MS)

/* Arrays are by CuaDiffSide, and hold the medians of a side's runs. */
typedef struct {
    const CuaMeasure *measure; /* for its kind and names, from the run in which it was largest */
    guint64 ns[2];             /* without the time spent waiting for a core */
    guint64 raw_ns[2];         /* with it */
    guint64 count[2];
    gint64 delta_ns;
    guint64 noise_ns;
    gboolean significant; /* it changed, either way, by more than noise */
    gboolean regressed;   /* the gate looks at it, and it grew by more than the tolerance too */
} CuaChange;

typedef struct {
    GArray *changes[CUA_MEASURE_KIND_COUNT]; /* CuaChange, the largest change first */
    guint runs[2];
    guint32 flags; /* the CuaRunFlags that every run has */
    double tolerance;
    guint regressions;
    char *lead;       /* "2.1 s slower; 1.7 s of that is DNS"; holds none of the users' text */
    char *cause;      /* "looking up config.internal", or "" */
    GPtrArray *notes; /* of constant strings */
} CuaChanges;

/* `profiles` holds the `base_runs` of the base and then the new ones, and outlives the result. */
CuaChanges *cua_changes_new(const GPtrArray *profiles, guint base_runs, double tolerance);
void cua_changes_free(CuaChanges *changes);

static inline const CuaChange *cua_changes_wall(const CuaChanges *changes)
{
    return &g_array_index(changes->changes[CUA_MEASURE_WALL], CuaChange, 0);
}

static inline guint64 cua_change_size_ns(const CuaChange *change)
{
    return MAX(change->ns[0], change->ns[1]) - MIN(change->ns[0], change->ns[1]);
}

/* Sets `lead` and `cause`. */
void cua_changes_explain(CuaChanges *changes);

/* The forms of a diff; see diff.h. */
json_t *cua_changes_json(const CuaChanges *changes);
void cua_changes_print(const CuaChanges *changes, FILE *out);
void cua_changes_print_markdown(const CuaChanges *changes, const char *report_url, FILE *out);
