#include "analyzer/diff/profile.h"

#include <stdlib.h>
#include <xxhash.h>

#include "analyzer/diff/contention.h"
#include "analyzer/diff/stable.h"
#include "analyzer/report/verdict.h"
#include "analyzer/report/words.h"
#include "analyzer/timeline/stops.h"
#include "format/compare.h"
#include "format/schema.h"

enum { SHOWN_ANCESTORS = 3 };

typedef struct {
    CuaProfile *profile;
    const CuaFindings *findings;
    GHashTable *by_key;
    CuaContention contention;
} Builder;

/* Adds `part` to the measure with its kind and `key`. The first part names the measure. */
static void add(Builder *builder, CuaMeasure part, const char *key)
{
    g_autofree char *full_key = g_strdup_printf("%d\n%s", part.kind, key);
    CuaMeasure *measure = g_hash_table_lookup(builder->by_key, full_key);
    if (measure) {
        measure->total_ns += part.total_ns;
        measure->queued_ns += part.queued_ns;
        measure->count += part.count;

        if (part.kind == CUA_MEASURE_HOTSPOT && part.max_ns > measure->total_ns / 2) {
            measure->name = g_string_chunk_insert(builder->profile->strings, part.name);
            measure->detail = g_string_chunk_insert(builder->profile->strings, part.detail);
        }
        measure->max_ns = MAX(measure->max_ns, part.max_ns);
        return;
    }
    GStringChunk *strings = builder->profile->strings;
    measure = g_memdup2(&part, sizeof part);
    measure->key = g_string_chunk_insert(strings, full_key);
    measure->name = g_string_chunk_insert(strings, part.name);
    measure->detail = g_string_chunk_insert(strings, part.detail ? part.detail : "");
    g_hash_table_insert(builder->by_key, (void *)measure->key, measure);
    g_ptr_array_add(builder->profile->measures, measure);
}

static void add_totals(Builder *builder)
{
    const CuaFindings *findings = builder->findings;
    CuaBreakdown whole = findings->breakdown;
    guint64 queued_ns[CUA_PHASE_COUNT];
    for (int i = 0; i < CUA_PHASE_COUNT; i++)
        queued_ns[i] = findings->phases[i].ns[CUA_RUNQUEUE];
    for (guint i = 0; i < findings->hotspots->len; i++) {
        const CuaHotspot *hotspot = findings->hotspots->pdata[i];
        guint64 hidden_ns = cua_contention_ns(&builder->contention, hotspot);
        queued_ns[hotspot->phase] += hidden_ns;
        whole.ns[hotspot->category] -= hidden_ns;
        whole.ns[CUA_RUNQUEUE] += hidden_ns;
    }
    builder->profile->doubtful_ns = builder->contention.doubtful_ns;
    builder->profile->busy_ns = whole.ns[CUA_CPU] + whole.ns[CUA_LOAD] + whole.ns[CUA_CHILD];

    add(builder,
        (CuaMeasure){CUA_MEASURE_WALL, .name = "wall time", .total_ns = cua_breakdown_total(&whole),
                     .queued_ns = whole.ns[CUA_RUNQUEUE]},
        "");
    for (int i = 0; i < CUA_PHASE_COUNT; i++)
        add(builder,
            (CuaMeasure){CUA_MEASURE_PHASE, .name = cua_phase_names[i],
                         .total_ns = cua_breakdown_total(&findings->phases[i]),
                         .queued_ns = queued_ns[i]},
            cua_phase_names[i]);
    for (CuaCategory i = 0; i < CUA_CATEGORY_COUNT; i++)
        add(builder,
            (CuaMeasure){CUA_MEASURE_CATEGORY, i, .name = cua_category_name(i),
                         .total_ns = whole.ns[i]},
            cua_category_name(i));
}

/* The two sides may well be two builds under two names, so a root's name is no part of a key. */
static char *stable_name(const CuaTimelineProcess *process)
{
    const char *name = cua_process_program(process)->name;
    const CuaTimelineProcess *root = process->parent;
    if (!root || (!root->parent && name == cua_process_program(root)->name))
        return g_strdup("");
    return cua_stable_text(name);
}

static void add_hotspots(Builder *builder, const GPtrArray *hotspots)
{
    g_autoptr(GString) words = g_string_new(NULL);
    for (guint i = 0; i < hotspots->len; i++) {
        const CuaHotspot *hotspot = hotspots->pdata[i];
        if (hotspot->category == CUA_RUNQUEUE)
            continue;
        g_autofree char *program = stable_name(hotspot->thread->process);
        g_autofree char *target =
            cua_stable_target(hotspot->category, hotspot->on_command ? "" : hotspot->target);
        /* In a service, waits for work shrink by as much as others grow, so calls stay apart. */
        gboolean attached = builder->profile->flags & CUA_RUN_ATTACHED;
        gboolean idle = attached && hotspot->idle;
        g_autofree char *key =
            g_strdup_printf("%d %s\n%s\n%s", hotspot->category,
                            attached && !hotspot->on_command ? hotspot->call : "", program, target);
        g_string_truncate(words, 0);
        cua_words_hotspot(words, builder->findings->timeline, hotspot);
        add(builder,
            (CuaMeasure){CUA_MEASURE_HOTSPOT, hotspot->category, idle, .name = hotspot->target,
                         .detail = words->str, .total_ns = hotspot->total_ns,
                         .queued_ns = cua_contention_ns(&builder->contention, hotspot),
                         .max_ns = hotspot->wait ? hotspot->max_ns : 0, .count = hotspot->count},
            key);
    }
}

static char *describe_ancestors(const CuaTimelineProcess *process)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; process->parent && i < SHOWN_ANCESTORS; i++) {
        process = process->parent;
        g_string_prepend(text, i ? " > " : "");
        g_string_prepend(text, cua_process_program(process)->name);
    }
    return g_string_free(text, FALSE);
}

static void add_command(Builder *builder, const CuaTimelineProcess *process, guint64 parent_place)
{
    const CuaFindings *findings = builder->findings;
    CuaBreakdown own = {0};
    if (process->threads->len)
        cua_thread_measure(process->threads->pdata[0], findings->from_ns, findings->to_ns, &own);
    own.ns[CUA_CHILD] = own.ns[CUA_PIPE] = 0;
    guint64 held_ns = own.ns[CUA_RUNQUEUE] + MIN(cua_stops_total_ns(process), own.ns[CUA_OTHER]);

    const char *command = cua_process_program(process)->command;
    g_autofree char *stable = cua_stable_text(process->parent ? command : "");
    g_autofree char *key = g_strdup_printf("%" G_GINT64_MODIFIER "x\n%s", parent_place, stable);
    g_autofree char *ancestors = describe_ancestors(process);
    add(builder,
        (CuaMeasure){CUA_MEASURE_COMMAND, .name = command, .detail = ancestors,
                     .total_ns = cua_breakdown_total(&own), .queued_ns = held_ns, .count = 1},
        key);
}

/* A process's place in the tree is a hash of the programs that its ancestors ran. */
static void add_commands(Builder *builder)
{
    const GPtrArray *processes = builder->findings->processes;
    g_autofree guint64 *places = g_new0(guint64, builder->findings->timeline->processes->len + 1);
    for (guint i = 0; i < processes->len; i++) {
        const CuaTimelineProcess *process = processes->pdata[i];
        guint64 parent_place = process->parent ? places[process->parent->index] : 0;
        if (process->children->len) {
            g_autofree char *name = stable_name(process);
            places[process->index] = XXH3_64bits_withSeed(name, strlen(name), parent_place);
        }
        add_command(builder, process, parent_place);
    }
}

/* Nothing says in which call a thread lost its core, so each function is charged its share. */
static void add_apis(Builder *builder, const CuaRanking *ranking)
{

    for (guint i = 0; i < ranking->apis->len; i++) {
        const CuaApi *api = &g_array_index(ranking->apis, CuaApi, i);
        add(builder,
            (CuaMeasure){CUA_MEASURE_API, .name = api->name, .detail = api->library,
                         .total_ns = api->total_ns,
                         .queued_ns = (guint64)(builder->contention.queued_share *
                                                (double)cua_api_ready_ns(api)),
                         .max_ns = api->max_ns, .count = api->calls},
            api->symbol);
    }
}

CuaProfile *cua_profile_new(const CuaReport *report)
{
    const CuaTimeline *timeline = cua_report_timeline(report);
    const CuaTimelineProcess *root = timeline->roots->len ? timeline->roots->pdata[0] : NULL;
    CuaProfile *profile = g_new(CuaProfile, 1);
    *profile = (CuaProfile){
        .measures = g_ptr_array_new_with_free_func(g_free),
        .flags = timeline->run.flags,
        .truncated = cua_report_truncated(report),
        .status = root && root->exit.flags & CUA_EXIT_HAS_STATUS ? (int)root->exit.status : 0,
        .pid = root ? root->pid : 0,
        .start_ns = timeline->run.start_ns,
        .realtime_ns = timeline->run.realtime_ns,
        .has_children = timeline->processes->len > 1,
        .strings = g_string_chunk_new(4096),
    };
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    Builder builder = {profile, cua_report_findings(report), by_key,
                       cua_contention_assess(cua_report_findings(report))};
    add_totals(&builder);
    if (profile->flags & CUA_RUN_WAITS) {
        add_hotspots(&builder, builder.findings->hotspots);
        /* A service has no end that a path could lead to: any thread may hold the answer. */
        if (profile->flags & CUA_RUN_ATTACHED)
            add_hotspots(&builder, builder.findings->background);
        add_commands(&builder);
    }
    add_apis(&builder, cua_report_ranking(report));
    return profile;
}

CuaProfile *cua_profile_read(const char *path, GError **error)
{
    g_autoptr(CuaReport) report = cua_report_read((const char *[]){path, NULL}, NULL, error);
    return report ? cua_profile_new(report) : NULL;
}

void cua_profile_free(CuaProfile *profile)
{
    g_ptr_array_unref(profile->measures);
    g_string_chunk_free(profile->strings);
    g_free(profile);
}

GPtrArray *cua_profiles_align(const GPtrArray *profiles)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < profiles->len; i++) {
        const GPtrArray *measures = ((const CuaProfile *)profiles->pdata[i])->measures;
        for (guint j = 0; j < measures->len; j++) {
            const CuaMeasure *measure = measures->pdata[j];
            GArray *row = g_hash_table_lookup(by_key, measure->key);
            if (!row) {
                row = g_array_new(FALSE, FALSE, sizeof(CuaSighting));
                g_hash_table_insert(by_key, (void *)measure->key, row);
                g_ptr_array_add(rows, row);
            }
            g_array_append_val(row, ((CuaSighting){i, measure}));
        }
    }
    return rows;
}

guint64 cua_median(guint64 *figures, guint count)
{
    qsort(figures, count, sizeof *figures, cua_compare_u64);
    guint64 lower = figures[(count - 1) / 2];
    return lower + (figures[count / 2] - lower) / 2;
}
