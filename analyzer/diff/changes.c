#include "analyzer/diff/changes.h"

#include <math.h>

/* About how long a thread that loses its core goes without one. */
#define PREEMPTION_NS (10 * CUA_MS)
/* One late wake-up or one cold page can add this much to a phase, however short that is. */
#define HICCUP_NS (50 * CUA_MS)
/* With fewer repeats than this, their spread says too little about the noise. */
enum { ENOUGH_RUNS = 3 };
/* From this many repeats on, the fastest and the slowest are not part of the spread. */
enum { MANY_RUNS = 10 };

typedef struct {
    guint64 ns, raw_ns, count, spread_ns;
} Side;

static Side sum_up(const CuaMeasure *const *runs, guint count, gboolean knows_queues)
{
    g_autofree guint64 *figures = g_new0(guint64, (gsize)3 * count);
    guint64 *ns = figures, *raw_ns = ns + count, *counts = raw_ns + count;
    for (guint i = 0; i < count; i++) {
        if (!runs[i])
            continue;
        raw_ns[i] = runs[i]->total_ns;
        ns[i] = raw_ns[i] - (knows_queues ? MIN(runs[i]->queued_ns, raw_ns[i]) : 0);
        counts[i] = runs[i]->count;
    }
    Side side = {cua_median(ns, count), cua_median(raw_ns, count), cua_median(counts, count), 0};
    guint outliers = count >= MANY_RUNS;
    side.spread_ns = ns[count - 1 - outliers] - ns[outliers];
    return side;
}

/* What the runs themselves say about the noise in the wall time and in a phase. */
typedef struct {
    guint64 wall_ns;
    guint64 phase_ns;
    guint64 drift_ns; /* how much time may move from one phase to another */
} Noise;

static Noise estimate_noise(const GPtrArray *profiles)
{
    guint64 busy_ns = G_MAXUINT64, doubtful_ns = 0, queued_ns = 0, hiccup_ns = HICCUP_NS;
    gboolean has_children = FALSE;
    for (guint i = 0; i < profiles->len; i++) {
        const CuaProfile *profile = profiles->pdata[i];
        busy_ns = MIN(busy_ns, profile->busy_ns);
        doubtful_ns = MAX(doubtful_ns, profile->doubtful_ns);
        queued_ns = MAX(queued_ns, cua_profile_wall(profile)->queued_ns);
        hiccup_ns = MIN(hiccup_ns, cua_profile_wall(profile)->total_ns / 10);
        has_children |= profile->has_children;
    }
    /* Caches and clock speeds move CPU time. Among processes that run side by side, chance also
     * decides which one the path takes, and so which phase it is in. */
    guint64 wall_ns = busy_ns / 10 + doubtful_ns;
    return (Noise){wall_ns, MAX(wall_ns + queued_ns / 20, hiccup_ns), has_children ? busy_ns : 0};
}

/* What a figure may differ by in two runs of one job, judged without repeats. */
static guint64 likely_noise_ns(const CuaChange *change, Noise noise)
{
    guint64 queued_ns = 0;
    for (int side = 0; side < 2; side++)
        queued_ns += change->raw_ns[side] - MIN(change->ns[side], change->raw_ns[side]);
    switch (change->measure->kind) {
    case CUA_MEASURE_WALL:
        return noise.wall_ns;
    case CUA_MEASURE_PHASE:
        return noise.phase_ns;
    case CUA_MEASURE_API:
        /* Its queued time is an estimate: allow three deviations of a count of preemptions. */
        return (guint64)(3 * sqrt((double)queued_ns * PREEMPTION_NS));
    default:
        return 0;
    }
}

static gboolean is_gated(CuaMeasureKind kind)
{
    return kind == CUA_MEASURE_WALL || kind == CUA_MEASURE_PHASE || kind == CUA_MEASURE_API;
}

static gboolean is_comparable(const CuaChanges *changes, CuaMeasureKind kind)
{
    if (kind == CUA_MEASURE_WALL)
        return TRUE;
    return (changes->flags & (kind == CUA_MEASURE_API ? CUA_RUN_CALLS : CUA_RUN_WAITS)) != 0;
}

/* A measure for each run, with NULL where one lacks it. */
static const CuaMeasure **spread_out(const GArray *sightings, guint runs)
{
    const CuaMeasure **row = g_new0(const CuaMeasure *, runs);
    for (guint i = 0; i < sightings->len; i++) {
        CuaSighting sighting = g_array_index(sightings, CuaSighting, i);
        row[sighting.profile] = sighting.measure;
    }
    return row;
}

static void add_change(CuaChanges *changes, const CuaMeasure *const *row, Noise noise)
{
    CuaChange change = {0};
    for (guint i = 0; i < changes->runs[CUA_DIFF_BASE] + changes->runs[CUA_DIFF_NEW]; i++)
        if (row[i] && (!change.measure || row[i]->total_ns >= change.measure->total_ns))
            change.measure = row[i];
    if (!change.measure || !is_comparable(changes, change.measure->kind))
        return;

    change.noise_ns = CUA_LEAST_NOISE_NS;
    for (int i = 0; i < 2; i++) {
        Side side = sum_up(row + (i ? changes->runs[CUA_DIFF_BASE] : 0), changes->runs[i],
                           changes->flags & CUA_RUN_WAITS);
        change.ns[i] = side.ns;
        change.raw_ns[i] = side.raw_ns;
        change.count[i] = side.count;
        change.noise_ns = MAX(change.noise_ns, side.spread_ns);
    }
    if (MAX(changes->runs[CUA_DIFF_BASE], changes->runs[CUA_DIFF_NEW]) < ENOUGH_RUNS ||
        change.measure->kind == CUA_MEASURE_PHASE)
        change.noise_ns = MAX(change.noise_ns, likely_noise_ns(&change, noise));
    change.delta_ns = (gint64)(change.ns[CUA_DIFF_NEW] - change.ns[CUA_DIFF_BASE]);

    g_array_append_val(changes->changes[change.measure->kind], change);
}

/* What the other phases lost is no growth, as far as it can be put down to chance. */
static void allow_drift(GArray *phases, guint64 drift_ns)
{
    guint64 lost_ns = 0;
    for (guint i = 0; i < phases->len; i++) {
        const CuaChange *phase = &g_array_index(phases, CuaChange, i);
        lost_ns += phase->delta_ns < 0 ? cua_change_size_ns(phase) : 0;
    }
    for (guint i = 0; i < phases->len; i++)
        g_array_index(phases, CuaChange, i).noise_ns += MIN(lost_ns, drift_ns);
}

static void decide(CuaChanges *changes, CuaChange *change)
{
    change->significant = cua_change_size_ns(change) > change->noise_ns;
    change->regressed =
        is_gated(change->measure->kind) && change->significant &&
        (double)change->delta_ns > changes->tolerance * (double)change->ns[CUA_DIFF_BASE];
    changes->regressions += change->regressed;
}

static int by_size(const void *a, const void *b)
{
    const CuaChange *first = a, *second = b;
    if (first->regressed != second->regressed)
        return first->regressed ? -1 : 1;
    return CUA_COMPARE(cua_change_size_ns(second), cua_change_size_ns(first));
}

static void add_notes(CuaChanges *changes, const GPtrArray *profiles)
{
    const CuaProfile *first = profiles->pdata[0];
    guint32 any_flags = 0;
    gboolean truncated = FALSE, statuses_differ = FALSE;
    for (guint i = 0; i < profiles->len; i++) {
        const CuaProfile *profile = profiles->pdata[i];
        any_flags |= profile->flags;
        truncated |= profile->truncated;
        statuses_differ |= profile->status != first->status;
    }
    if (truncated)
        g_ptr_array_add(changes->notes, "A trace is cut off, so its times are too low.");
    if (statuses_differ)
        g_ptr_array_add(changes->notes, "The runs ended with different exit statuses.");
    if (!(changes->flags & CUA_RUN_WAITS))
        g_ptr_array_add(changes->notes, "Not every trace holds waits, so time spent waiting for a "
                                        "core counts too. Record with cua run to leave it out.");
    if (any_flags & ~changes->flags & CUA_RUN_CALLS)
        g_ptr_array_add(changes->notes,
                        "Not every trace holds calls, so functions are not compared.");
}

CuaChanges *cua_changes_new(const GPtrArray *profiles, guint base_runs, double tolerance)
{
    CuaChanges *changes = g_new(CuaChanges, 1);
    *changes = (CuaChanges){.runs = {base_runs, profiles->len - base_runs},
                            .flags = G_MAXUINT32,
                            .tolerance = tolerance,
                            .notes = g_ptr_array_new()};
    for (int kind = 0; kind < CUA_MEASURE_KIND_COUNT; kind++)
        changes->changes[kind] = g_array_new(FALSE, FALSE, sizeof(CuaChange));
    for (guint i = 0; i < profiles->len; i++)
        changes->flags &= ((const CuaProfile *)profiles->pdata[i])->flags;
    Noise noise = estimate_noise(profiles);

    g_autoptr(GPtrArray) rows = cua_profiles_align(profiles);
    for (guint i = 0; i < rows->len; i++) {
        g_autofree const CuaMeasure **row = spread_out(rows->pdata[i], profiles->len);
        add_change(changes, row, noise);
    }
    allow_drift(changes->changes[CUA_MEASURE_PHASE], noise.drift_ns);
    for (int kind = 0; kind < CUA_MEASURE_KIND_COUNT; kind++) {
        for (guint i = 0; i < changes->changes[kind]->len; i++)
            decide(changes, &g_array_index(changes->changes[kind], CuaChange, i));
        g_array_sort(changes->changes[kind], by_size);
    }
    add_notes(changes, profiles);
    cua_changes_explain(changes);
    return changes;
}

void cua_changes_free(CuaChanges *changes)
{
    for (int kind = 0; kind < CUA_MEASURE_KIND_COUNT; kind++)
        g_array_unref(changes->changes[kind]);
    g_ptr_array_unref(changes->notes);
    g_free(changes->lead);
    g_free(changes->cause);
    g_free(changes);
}
