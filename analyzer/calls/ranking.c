/* Turns the running sums of the stats into sorted rows. */
#include <string.h>

#include "analyzer/calls/digits.h"
#include "analyzer/calls/replay_loop.h"
#include "analyzer/calls/tally.h"
#include "format/compare.h"

static guint64 since_start(const CuaNames *names, guint64 time_ns)
{
    return time_ns - MIN(time_ns, names->run.start_ns);
}

static CuaApi describe(const CuaApiRow *row, const CuaCallSums *sums)
{
    CuaApi api = cua_sums_describe(sums);
    api.symbol = row->symbol;
    api.name = row->name;
    api.library = row->library;
    api.index = row->index;
    return api;
}

static void add_apis(CuaRanking *ranking, const CuaStats *stats)
{
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, stats->apis);
    for (void *key; g_hash_table_iter_next(&rows, &key, NULL);) {
        const CuaApiRow *row = key;
        CuaApi api = describe(row, &row->sums);
        if (row->waits)
            memcpy(api.waits, row->waits, sizeof api.waits);
        if (api.calls)
            g_array_append_val(ranking->apis, api);
        ranking->calls += api.calls;
    }
}

static char *label_thread(const CuaNames *names, guint32 id)
{
    const CuaThreadName *thread = cua_names_thread(names, id);
    const char *name =
        *thread->name ? thread->name : cua_names_process(names, thread->process)->program;
    return g_strdup_printf("%s, pid %u, tid %u", *name ? name : "?", thread->pid, thread->tid);
}

static char *label_group(const CuaStats *stats, const CuaGroupRow *group)
{
    if (stats->grouping == CUA_BY_THREAD)
        return label_thread(stats->names, (guint32)group->key);
    if (stats->grouping == CUA_BY_CALLER) {
        const char *name = group->caller;
        return group->kind == CUA_GROUP_KNOWN ? g_strdup(name)
                                              : g_strdup_printf("[%s]", *name ? name : "unknown");
    }
    if (group->kind != CUA_GROUP_KNOWN)
        return g_strdup(group->kind == CUA_GROUP_OTHERS ? "[other values]" : CUA_NO_ARGUMENTS);
    char digits[CUA_DIGITS_MAX];
    return g_strndup(digits, cua_digits_register(digits, group->key) - digits);
}

static void add_groups(CuaRanking *ranking, const CuaStats *stats)
{
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, stats->groups);
    for (void *key; g_hash_table_iter_next(&rows, &key, NULL);) {
        const CuaGroupRow *row = key;
        CuaApi api = describe(row->api, &row->sums);
        g_autofree char *label = label_group(stats, row);
        api.group = g_string_chunk_insert_const(ranking->labels, label);
        g_array_append_val(ranking->groups, api);
    }
}

static void add_slowest(CuaRanking *ranking, const CuaStats *stats)
{
    g_autoptr(GArray) rows = g_array_copy(stats->slowest);
    cua_slow_rows_trim(rows, stats->slowest_count);
    for (guint i = 0; i < rows->len; i++) {
        const CuaSlowRow *row = &g_array_index(rows, CuaSlowRow, i);
        const CuaThreadName *thread = cua_names_thread(stats->names, row->thread);
        CuaSlowCall call = {
            .symbol = row->api->symbol,
            .name = row->api->name,
            .thread = row->thread,
            .pid = thread->pid,
            .tid = thread->tid,
            .unfinished = (row->flags & CUA_CALL_UNFINISHED) != 0,
            .start_ns = since_start(stats->names, row->start_ns),
            .duration_ns = row->duration_ns,
        };
        g_array_append_val(ranking->slowest, call);
    }
}

static int descending(guint64 a, guint64 b)
{
    return CUA_COMPARE(b, a);
}

static int compare_libraries(const void *left, const void *right)
{
    const CuaLibraryShare *a = left, *b = right;
    return a->self_ns != b->self_ns ? descending(a->self_ns, b->self_ns)
                                    : strcmp(a->library, b->library);
}

static void add_libraries(CuaRanking *ranking)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ranking->apis->len; i++) {
        const CuaApi *api = &g_array_index(ranking->apis, CuaApi, i);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, api->library));
        if (!count) {
            count = g_array_set_size(ranking->libraries, ranking->libraries->len + 1)->len;
            g_hash_table_insert(counts, (void *)api->library, GUINT_TO_POINTER(count));
        }
        CuaLibraryShare *share = &g_array_index(ranking->libraries, CuaLibraryShare, count - 1);
        share->library = api->library;
        share->functions++;
        share->calls += api->calls;
        share->self_ns += api->self_ns;
    }
    g_array_sort(ranking->libraries, compare_libraries);
}

guint64 cua_api_figure(const CuaApi *api, CuaSortKey key)
{
    const guint64 figures[] = {api->total_ns, api->self_ns, api->calls, api->max_ns, api->p99_ns};
    return figures[key];
}

static int compare_apis(const void *left, const void *right, void *data)
{
    const CuaApi *a = left, *b = right;
    CuaSortKey key = *(CuaSortKey *)data;
    int order = descending(cua_api_figure(a, key), cua_api_figure(b, key));
    if (!order)
        order = descending(a->total_ns, b->total_ns);
    if (!order)
        order = strcmp(a->symbol, b->symbol);
    if (!order)
        order = strcmp(a->library, b->library);
    return order ? order : g_strcmp0(a->group, b->group);
}

void cua_ranking_sort(CuaRanking *ranking, CuaSortKey key)
{
    ranking->key = key;
    g_array_sort_with_data(ranking->apis, compare_apis, &key);
    g_array_sort_with_data(ranking->groups, compare_apis, &key);
}

CuaRanking *cua_stats_rank(const CuaStats *stats, CuaSortKey key)
{
    const CuaNames *names = stats->names;
    const CuaFilter *filter = &stats->replay->filter;
    guint64 end_ns = names->end.end_ns ? names->end.end_ns : stats->latest_ns;
    CuaRanking *ranking = g_new(CuaRanking, 1);
    *ranking = (CuaRanking){
        .names = names,
        .grouping = stats->grouping,
        .filtered = filter->pid || filter->tid || cua_filter_has_window(filter),
        .apis = g_array_sized_new(FALSE, FALSE, sizeof(CuaApi), g_hash_table_size(stats->apis)),
        .groups = g_array_new(FALSE, FALSE, sizeof(CuaApi)),
        .slowest = g_array_new(FALSE, FALSE, sizeof(CuaSlowCall)),
        .libraries = g_array_new(FALSE, TRUE, sizeof(CuaLibraryShare)),
        .thread_ns = stats->thread_ns,
        .folded_calls = stats->folded_calls,
        .wall_ns = cua_window_overlap_ns(stats->replay->window, names->run.start_ns, end_ns),
        .overhead_ns = cua_replay_overhead_ns(stats->replay),
        .labels = g_string_chunk_new(1024),
    };
    add_apis(ranking, stats);
    add_groups(ranking, stats);
    add_slowest(ranking, stats);
    add_libraries(ranking);
    cua_ranking_sort(ranking, key);
    return ranking;
}

void cua_ranking_free(CuaRanking *ranking)
{
    g_array_unref(ranking->apis);
    g_array_unref(ranking->groups);
    g_array_unref(ranking->slowest);
    g_array_unref(ranking->libraries);
    g_string_chunk_free(ranking->labels);
    g_free(ranking);
}

void cua_api_octaves(const CuaApi *api, guint64 counts[CUA_OCTAVE_COUNT])
{
    const CuaHistogram *histogram = api->histogram;
    memset(counts, 0, CUA_OCTAVE_COUNT * sizeof *counts);
    for (guint32 bucket = histogram->first; bucket < histogram->first + histogram->width;
         bucket++) {
        guint octave = g_bit_storage(cua_bucket_middle_ns(bucket)) - 1;
        counts[MIN(octave, CUA_OCTAVE_COUNT - 1)] += cua_histogram_count(histogram, bucket);
    }
}
