/* The API parts of a JSON report. */
#include "analyzer/calls/api_table.h"
#include "analyzer/calls/render.h"
#include "analyzer/calls/unprobed.h"

static void set_number(json_t *object, const char *key, guint64 number)
{
    json_object_set_new_nocheck(object, key, json_integer((json_int_t)MIN(number, G_MAXINT64)));
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new_nocheck(object, key, cua_text_json(text));
}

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
        set_number(bin, "from_ns", i ? (guint64)1 << i : 0);
        set_number(bin, "count", counts[i]);
    }
}

static json_t *describe(const CuaApi *api)
{
    json_t *object = json_object();
    set_text(object, "symbol", api->symbol);
    set_text(object, "name", api->name);
    set_text(object, "library", api->library);
    set_number(object, "calls", api->calls);
    set_number(object, "unfinished", api->unfinished);
    set_number(object, "untimed", api->untimed);
    set_number(object, "total_ns", api->total_ns);
    set_number(object, "self_ns", api->self_ns);
    set_number(object, "min_ns", api->min_ns);
    set_number(object, "p50_ns", api->p50_ns);
    set_number(object, "p99_ns", api->p99_ns);
    set_number(object, "max_ns", api->max_ns);
    set_number(object, "overhead_ns", api->overhead_ns);
    json_t *waits = json_object();
    for (guint category = 0; category < CUA_CATEGORY_COUNT; category++)
        if (api->waits[category])
            set_number(waits, cua_category_name(category), api->waits[category]);
    json_object_set_new_nocheck(object, "waits", waits);
    return object;
}

json_t *cua_render_api_json(const CuaApi *api)
{
    json_t *object = describe(api);
    add_histogram(object, api);
    return object;
}

static void add_slowest(json_t *calls, const CuaRanking *ranking, guint top)
{
    for (guint i = 0; i < cua_rows_shown(ranking->slowest->len, top); i++) {
        const CuaSlowCall *call = &g_array_index(ranking->slowest, CuaSlowCall, i);
        json_t *object = add_object(calls);
        set_text(object, "symbol", call->symbol);
        set_text(object, "name", call->name);
        set_number(object, "pid", call->pid);
        set_number(object, "tid", call->tid);
        set_number(object, "start_ns", call->start_ns);
        set_number(object, "duration_ns", call->duration_ns);
        json_object_set_new_nocheck(object, "unfinished", json_boolean(call->unfinished));
    }
}

static void add_unprobed(json_t *report, const CuaNames *names)
{
    json_t *functions = add_array(report, "unprobed");
    for (guint i = 0; i < names->unprobed->len; i++) {
        const CuaUnprobed *unprobed = &g_array_index(names->unprobed, CuaUnprobed, i);
        json_t *object = add_object(functions);
        set_text(object, "symbol", unprobed->symbol);
        set_text(object, "library", unprobed->library);
        set_text(object, "reason", unprobed->reason);
        if (*unprobed->hint)
            set_text(object, "hint", unprobed->hint);
    }
    json_t *sums = add_array(report, "unprobed_reasons");
    g_autoptr(GArray) reasons = cua_unprobed_by_reason(names);
    for (guint i = 0; i < reasons->len; i++) {
        const CuaUnprobedReason *reason = &g_array_index(reasons, CuaUnprobedReason, i);
        json_t *object = add_object(sums);
        set_text(object, "reason", reason->reason);
        set_number(object, "count", reason->functions->len);
    }
}

static void add_libraries(json_t *libraries, const CuaRanking *ranking)
{
    for (guint i = 0; i < ranking->libraries->len; i++) {
        const CuaLibraryShare *share = &g_array_index(ranking->libraries, CuaLibraryShare, i);
        json_t *object = add_object(libraries);
        set_text(object, "library", share->library);
        set_number(object, "functions", share->functions);
        set_number(object, "calls", share->calls);
        set_number(object, "self_ns", share->self_ns);
        double part = ranking->wall_ns ? (double)share->self_ns / (double)ranking->wall_ns : 0;
        json_object_set_new_nocheck(object, "wall_share", json_real(part));
    }
}

void cua_render_json(json_t *report, const CuaRanking *ranking, guint top)
{
    set_number(report, "overhead_ns", ranking->overhead_ns);
    json_t *apis = add_array(report, "apis");
    for (guint i = 0; i < cua_rows_shown(ranking->apis->len, top); i++) {
        const CuaApi *api = &g_array_index(ranking->apis, CuaApi, i);
        json_array_append_new(apis,
                              i < CUA_JSON_HISTOGRAMS ? cua_render_api_json(api) : describe(api));
    }
    add_slowest(add_array(report, "slowest_calls"), ranking, top);
    add_unprobed(report, ranking->names);
    add_libraries(add_array(report, "api_libraries"), ranking);
}
