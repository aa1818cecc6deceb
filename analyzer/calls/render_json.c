/* The API parts of a JSON report. */
#include "analyzer/calls/api_table.h"
#include "analyzer/calls/render.h"
#include "analyzer/calls/unprobed.h"
#include "analyzer/json.h"

static json_t *add_array(json_t *object, const char *key)
{
    json_t *array = json_array();
    json_object_set_new_nocheck(object, key, array);
    return array;
}

static json_t *add_object(json_t *array)
{
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

static void add_histogram(json_t *object, const CuaApi *api)
{
    guint64 counts[CUA_OCTAVE_COUNT];
    cua_api_octaves(api, counts);
    json_t *bins = add_array(object, "histogram");
    for (guint i = 0; i < CUA_OCTAVE_COUNT; i++) {
        if (!counts[i])
            continue;
        json_t *bin = add_object(bins);
        cua_json_set_figure(bin, "from_ns", i ? (guint64)1 << i : 0);
        cua_json_set_figure(bin, "count", counts[i]);
    }
}

static json_t *describe(const CuaApi *api)
{
    json_t *object = json_object();
    cua_json_set_text(object, "symbol", api->symbol);
    cua_json_set_text(object, "name", api->name);
    cua_json_set_text(object, "library", api->library);
    cua_json_set_figure(object, "calls", api->calls);
    cua_json_set_figure(object, "unfinished", api->unfinished);
    cua_json_set_figure(object, "untimed", api->untimed);
    cua_json_set_figure(object, "total_ns", api->total_ns);
    cua_json_set_figure(object, "self_ns", api->self_ns);
    cua_json_set_figure(object, "min_ns", api->min_ns);
    cua_json_set_figure(object, "p50_ns", api->p50_ns);
    cua_json_set_figure(object, "p99_ns", api->p99_ns);
    cua_json_set_figure(object, "max_ns", api->max_ns);
    cua_json_set_figure(object, "overhead_ns", api->overhead_ns);
    json_t *waits = json_object();
    for (guint category = 0; category < CUA_CATEGORY_COUNT; category++)
        if (api->waits[category])
            cua_json_set_figure(waits, cua_category_name(category), api->waits[category]);
    json_object_set_new_nocheck(object, "waits", waits);
    return object;
}

json_t *cua_render_api_json(const CuaApi *api)
{
    json_t *object = describe(api);
    add_histogram(object, api);
    return object;
}

json_t *cua_render_ranked_api_json(const CuaRanking *ranking, guint index)
{
    const CuaApi *api = &g_array_index(ranking->apis, CuaApi, index);
    return index < CUA_JSON_HISTOGRAMS ? cua_render_api_json(api) : describe(api);
}

static void add_slowest(json_t *calls, const CuaRanking *ranking, guint top)
{
    for (guint i = 0; i < cua_rows_shown(ranking->slowest->len, top); i++) {
        const CuaSlowCall *call = &g_array_index(ranking->slowest, CuaSlowCall, i);
        json_t *object = add_object(calls);
        cua_json_set_text(object, "symbol", call->symbol);
        cua_json_set_text(object, "name", call->name);
        cua_json_set_figure(object, "pid", call->pid);
        cua_json_set_figure(object, "tid", call->tid);
        cua_json_set_figure(object, "start_ns", call->start_ns);
        cua_json_set_figure(object, "duration_ns", call->duration_ns);
        json_object_set_new_nocheck(object, "unfinished", json_boolean(call->unfinished));
    }
}

static void add_unprobed(json_t *report, const CuaNames *names)
{
    json_t *functions = add_array(report, "unprobed");
    for (guint i = 0; i < names->unprobed->len; i++) {
        const CuaUnprobed *unprobed = &g_array_index(names->unprobed, CuaUnprobed, i);
        json_t *object = add_object(functions);
        cua_json_set_text(object, "symbol", unprobed->symbol);
        cua_json_set_text(object, "library", unprobed->library);
        cua_json_set_text(object, "reason", unprobed->reason);
        if (*unprobed->hint)
            cua_json_set_text(object, "hint", unprobed->hint);
    }
    json_t *sums = add_array(report, "unprobed_reasons");
    g_autoptr(GArray) reasons = cua_unprobed_by_reason(names);
    for (guint i = 0; i < reasons->len; i++) {
        const CuaUnprobedReason *reason = &g_array_index(reasons, CuaUnprobedReason, i);
        json_t *object = add_object(sums);
        cua_json_set_text(object, "reason", reason->reason);
        cua_json_set_figure(object, "count", reason->functions->len);
    }
}

static void add_libraries(json_t *libraries, const CuaRanking *ranking)
{
    for (guint i = 0; i < ranking->libraries->len; i++) {
        const CuaLibraryShare *share = &g_array_index(ranking->libraries, CuaLibraryShare, i);
        json_t *object = add_object(libraries);
        cua_json_set_text(object, "library", share->library);
        cua_json_set_figure(object, "functions", share->functions);
        cua_json_set_figure(object, "calls", share->calls);
        cua_json_set_figure(object, "self_ns", share->self_ns);
        double part = ranking->wall_ns ? (double)share->self_ns / (double)ranking->wall_ns : 0;
        json_object_set_new_nocheck(object, "wall_share", json_real(part));
    }
}

void cua_render_json(json_t *report, const CuaRanking *ranking, guint top)
{
    cua_json_set_figure(report, "overhead_ns", ranking->overhead_ns);
    add_slowest(add_array(report, "slowest_calls"), ranking, top);
    add_unprobed(report, ranking->names);
    add_libraries(add_array(report, "api_libraries"), ranking);
}
