#include "analyzer/calls/replay_loop.h"
#include "analyzer/calls/tally.h"
#include "format/compare.h"

enum {
    CACHE_LINE_BYTES = 64,
    MAX_ARGUMENT_GROUPS = 50000, /* a pointer argument may differ in every call */
};

static guint hash_api(const void *data)
{
    return g_direct_hash(((const CuaApiRow *)data)->symbol);
}

static gboolean same_api(const void *left, const void *right)
{
    const CuaApiRow *a = left, *b = right;
    return a->symbol == b->symbol && a->library == b->library;
}

static void free_api(void *data)
{
    CuaApiRow *api = data;
    cua_histogram_clear(&api->sums.histogram);
    g_free(api->waits);
    g_aligned_free(api);
}

static CuaApiRow *find_api(CuaStats *stats, guint32 id)
{
    const CuaFunction *function = cua_names_function(stats->names, id);
    CuaApiRow wanted = {.sums = CUA_SUMS_EMPTY,
                        .symbol = function->symbol,
                        .name = *function->name ? function->name : function->symbol,
                        .library = cua_names_library(stats->names, id),
                        .index = g_hash_table_size(stats->apis)};
    CuaApiRow *api = g_hash_table_lookup(stats->apis, &wanted);
    if (!api) {
        api = g_aligned_alloc(1, sizeof *api, CACHE_LINE_BYTES);
        *api = wanted;
        g_hash_table_add(stats->apis, api);
    }
    return api;
}

static guint hash_group(const void *data)
{
    const CuaGroupRow *group = data;
    return (guint)(((group->key + ((guint64)group->api->index << 40)) * 0x9e3779b97f4a7c15) >> 32);
}

static gboolean same_group(const void *left, const void *right)
{
    const CuaGroupRow *a = left, *b = right;
    return a->api == b->api && a->kind == b->kind && a->key == b->key;
}

static void free_group(void *data)
{
    cua_histogram_clear(&((CuaGroupRow *)data)->sums.histogram);
    g_free(data);
}

static CuaGroupRow *find_group(CuaStats *stats, guint32 site, CuaGroupKind kind, guint64 key)
{
    CuaGroupRow *group = stats->recent_groups->pdata[site];
    if (group && group->kind == kind && group->key == key)
        return group;
    CuaGroupRow wanted = {CUA_SUMS_EMPTY, stats->site_apis->pdata[site], kind, {key}};
    group = g_hash_table_lookup(stats->groups, &wanted);
    if (!group) {
        if (stats->grouping >= CUA_BY_ARGUMENT && kind == CUA_GROUP_KNOWN &&
            g_hash_table_size(stats->groups) >= MAX_ARGUMENT_GROUPS)
            return find_group(stats, site, CUA_GROUP_OTHERS, 0);
        group = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(stats->groups, group);
    }
    stats->recent_groups->pdata[site] = group;
    return group;
}

static CuaGroupRow *group_of(CuaStats *stats, guint32 site, guint32 thread,
                             const guint64 *arguments)
{
    if (stats->grouping == CUA_BY_THREAD)
        return find_group(stats, site, CUA_GROUP_KNOWN, thread);
    if (stats->grouping >= CUA_BY_ARGUMENT)
        return arguments ? find_group(stats, site, CUA_GROUP_KNOWN,
                                      arguments[stats->grouping - CUA_BY_ARGUMENT])
                         : find_group(stats, site, CUA_GROUP_UNKNOWN, 0);
    if (stats->recent_groups->pdata[site])
        return stats->recent_groups->pdata[site];
    const CuaSite *place = cua_names_site(stats->names, site);
    const char *module = cua_names_module(stats->names, place->caller_module)->name;
    return *place->caller ? find_group(stats, site, CUA_GROUP_KNOWN, (guintptr)place->caller)
                          : find_group(stats, site, CUA_GROUP_UNKNOWN, (guintptr)module);
}

static int compare_slow_rows(const void *left, const void *right)
{
    const CuaSlowRow *a = left, *b = right;
    if (a->duration_ns != b->duration_ns)
        return a->duration_ns < b->duration_ns ? 1 : -1;
    return CUA_COMPARE(a->start_ns, b->start_ns);
}

/* Brings the pieces of a call together, the last one first. */
static int compare_pieces(const void *left, const void *right)
{
    const CuaSlowRow *a = left, *b = right;
    int order = CUA_COMPARE(a->start_ns, b->start_ns);
    if (!order)
        order = CUA_COMPARE(a->api->index, b->api->index);
    if (!order)
        order = CUA_COMPARE(a->flags & CUA_CALL_UNFINISHED, b->flags & CUA_CALL_UNFINISHED);
    if (!order)
        order = CUA_COMPARE(b->flags & CUA_CALL_RESUMED, a->flags & CUA_CALL_RESUMED);
    return order ? order : compare_slow_rows(a, b);
}

static gboolean goes_on_from(const CuaSlowRow *later, const CuaSlowRow *piece)
{
    return later->flags & CUA_CALL_RESUMED && piece->flags & CUA_CALL_UNFINISHED &&
           later->api == piece->api && later->start_ns == piece->start_ns;
}

void cua_slow_rows_trim(GArray *rows, guint count)
{
    g_array_sort(rows, compare_pieces);
    CuaSlowRow *all = (CuaSlowRow *)rows->data;
    guint kept = 0;
    for (guint i = 0; i < rows->len; i++)
        if (!kept || !goes_on_from(&all[kept - 1], &all[i]))
            all[kept++] = all[i];
    g_array_set_size(rows, kept);
    g_array_sort(rows, compare_slow_rows);
    g_array_set_size(rows, MIN(rows->len, count));
}

static G_NO_INLINE void add_slow_call(CuaStats *stats, CuaSlowRow row)
{
    g_array_append_val(stats->slowest, row);
    if (stats->slowest->len < 2 * (guint64)stats->slowest_count)
        return;
    cua_slow_rows_trim(stats->slowest, stats->slowest_count);
    if (stats->slowest->len == stats->slowest_count)
        stats->slow_ns =
            g_array_index(stats->slowest, CuaSlowRow, stats->slowest_count - 1).duration_ns + 1;
}

G_ALWAYS_INLINE static inline void add_call(void *data, const CuaCall *call)
{
    CuaStats *stats = data;
    CuaApiRow *api = stats->site_apis->pdata[call->site];
    cua_sums_enqueue(&stats->queue, &api->sums, call);
    if (G_UNLIKELY(call->latency_ns >= stats->slow_ns) &&
        !(call->flags & (CUA_CALL_RECURSIVE | CUA_CALL_UNTIMED)))
        add_slow_call(stats, (CuaSlowRow){api, call->thread, call->flags, cua_call_entry_ns(call),
                                          call->latency_ns});
}

G_ALWAYS_INLINE static inline void add_grouped_call(void *data, const CuaCall *call)
{
    CuaStats *stats = data;
    add_call(stats, call);
    CuaGroupRow *group = group_of(stats, call->site, call->thread, call->arguments);
    cua_sums_enqueue(&stats->queue, &group->sums, call);
}

static void add_any_call(void *data, const CuaCall *call)
{
    if (((CuaStats *)data)->grouping == CUA_BY_FUNCTION)
        add_call(data, call);
    else
        add_grouped_call(data, call);
}

static void put_calls(CuaStats *stats, const CuaCalls *calls)
{
    if (!cua_replay_select(stats->replay, calls->thread))
        return;
    const CuaStep *end = calls->steps + calls->count;
    if (stats->grouping == CUA_BY_FUNCTION)
        cua_replay_run(stats->replay, calls->steps, end, FALSE, add_call);
    else
        cua_replay_run(stats->replay, calls->steps, end, stats->grouping >= CUA_BY_ARGUMENT,
                       add_grouped_call);
    cua_sums_drain(&stats->queue);
    if (calls->thread >= stats->thread_ns->len)
        g_array_set_size(stats->thread_ns, calls->thread + 1);
    g_array_index(stats->thread_ns, guint64, calls->thread) =
        stats->replay->current->frames[0].children_ns;
    if (calls->count && end[-1].kind <= CUA_STEP_RETURN)
        stats->latest_ns = MAX(stats->latest_ns, end[-1].value);
}

static gboolean is_wanted(const CuaStats *stats, guint32 thread, guint64 time_ns)
{
    const CuaReplay *replay = stats->replay;
    return time_ns >= replay->window.from_ns && time_ns < replay->window.to_ns &&
           cua_filter_takes_thread(&replay->filter, cua_names_thread(stats->names, thread));
}

static void put_folded(CuaStats *stats, const CuaFolded *folded)
{
    if (!is_wanted(stats, folded->thread, folded->start_ns / 2 + folded->time_ns / 2))
        return;
    guint32 function = cua_names_site(stats->names, folded->site)->function;
    gboolean recursive =
        folded->enclosed && cua_replay_is_open(stats->replay, folded->thread, function);
    CuaApiRow *api = stats->site_apis->pdata[folded->site];
    cua_sums_add_folded(&api->sums, folded, recursive);
    if (stats->grouping != CUA_BY_FUNCTION)
        cua_sums_add_folded(&group_of(stats, folded->site, folded->thread, NULL)->sums, folded,
                            recursive);
    if (folded->histogram.count && folded->total_ns && !recursive &&
        folded->max_ns >= stats->slow_ns)
        add_slow_call(stats,
                      (CuaSlowRow){api, folded->thread, 0, folded->max_start_ns, folded->max_ns});

    stats->folded_calls += cua_folded_calls(folded);
}

static void add_wait(CuaStats *stats, guint32 function, guint32 category, guint64 ns)
{
    CuaApiRow *api = find_api(stats, function);
    if (!api->waits)
        api->waits = g_new0(guint64, CUA_CATEGORY_COUNT);
    api->waits[category] += ns;
}

static void put_wait(CuaStats *stats, const CuaWait *wait)
{
    CuaWindow window = stats->replay->window;
    if (!wait->functions.count ||
        !is_wanted(stats, wait->thread, MAX(wait->start_ns, window.from_ns)))
        return;
    guint64 ns = cua_window_overlap_ns(window, wait->start_ns, wait->start_ns + wait->duration_ns);
    if (!ns)
        return;
    double running = (double)MIN(wait->cpu_ns, wait->duration_ns) / (double)wait->duration_ns;
    guint64 cpu_ns = (guint64)(running * (double)ns + 0.5);
    for (guint32 i = 0; i < wait->functions.count; i++)
        add_wait(stats, wait->functions.items[i], wait->category, ns - MIN(cpu_ns, ns));
}

static void put_site(CuaStats *stats, const CuaSite *site)
{
    if (site->id >= stats->site_apis->len) {
        g_ptr_array_set_size(stats->site_apis, (int)site->id + 1);
        g_ptr_array_set_size(stats->recent_groups, (int)site->id + 1);
    }
    stats->site_apis->pdata[site->id] = find_api(stats, site->function);
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaStats *stats = (CuaStats *)sink;
    const CuaShortWaits *waits = &event->short_waits;
    switch (event->kind) {
    case CUA_EVENT_CALLS:
        put_calls(stats, &event->calls);
        return;
    case CUA_EVENT_FOLDED:
        put_folded(stats, &event->folded);
        break;
    case CUA_EVENT_WAIT:
        put_wait(stats, &event->wait);
        break;
    case CUA_EVENT_SHORT_WAITS:
        if (is_wanted(stats, waits->thread, waits->time_ns))
            add_wait(stats, waits->function, waits->category, waits->total_ns);
        break;
    case CUA_EVENT_SITE:
        put_site(stats, &event->site);
        break;
    default:
        break;
    }
    stats->replay->sink.put(&stats->replay->sink, event);
}

CuaStats *cua_stats_new(const CuaNames *names, const CuaFilter *filter, CuaGrouping grouping,
                        guint slowest_count)
{
    CuaStats *stats = g_new(CuaStats, 1);
    *stats = (CuaStats){
        .sink = {.put = put},
        .names = names,
        .replay = cua_replay_new(&(CuaReplayHandlers){.closed = add_any_call}, stats, filter),
        .grouping = grouping,
        .apis = g_hash_table_new_full(hash_api, same_api, free_api, NULL),
        .site_apis = g_ptr_array_new(),
        .groups = g_hash_table_new_full(hash_group, same_group, free_group, NULL),
        .recent_groups = g_ptr_array_new(),
        .slowest = g_array_new(FALSE, FALSE, sizeof(CuaSlowRow)),
        .thread_ns = g_array_new(FALSE, TRUE, sizeof(guint64)),
        .slowest_count = MAX(slowest_count, 1),
    };
    stats->queue.end = stats->queue.calls;
    return stats;
}

void cua_stats_free(CuaStats *stats)
{
    cua_replay_free(stats->replay);
    g_hash_table_unref(stats->groups);
    g_hash_table_unref(stats->apis);
    g_ptr_array_unref(stats->site_apis);
    g_ptr_array_unref(stats->recent_groups);
    g_array_unref(stats->slowest);
    g_array_unref(stats->thread_ns);
    g_free(stats);
}

CuaSink *cua_stats_sink(CuaStats *stats)
{
    return &stats->sink;
}
