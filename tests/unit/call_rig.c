#include "tests/unit/call_rig.h"

#include <string.h>

void rig_init(CallRig *rig, const CuaFilter *filter, CuaGrouping grouping)
{
    *rig = (CallRig){.names = cua_names_new()};
    rig->stats = cua_stats_new(rig->names, filter, grouping, 5);
    cua_tee_init(&rig->tee);
    cua_tee_add(&rig->tee, &rig->names->sink);
    cua_tee_add(&rig->tee, cua_stats_sink(rig->stats));
}

void rig_clear(CallRig *rig)
{
    g_clear_pointer(&rig->ranking, cua_ranking_free);
    cua_stats_free(rig->stats);
    cua_names_free(rig->names);
}

CuaRanking *rig_rank(CallRig *rig)
{
    g_clear_pointer(&rig->ranking, cua_ranking_free);
    rig->ranking = cua_stats_rank(rig->stats, CUA_SORT_TOTAL);
    return rig->ranking;
}

const CuaApi *rig_api(CallRig *rig, const char *symbol)
{
    const GArray *apis = rig_rank(rig)->apis;
    for (guint i = 0; i < apis->len; i++)
        if (g_str_equal(g_array_index(apis, CuaApi, i).symbol, symbol))
            return &g_array_index(apis, CuaApi, i);
    return NULL;
}

void rig_begin(CuaSink *sink)
{
    CUA_PUT(sink, RUN, run, .flags = CUA_RUN_CALLS, .realtime_ns = 1700000000000000000, .id = "",
            .boot_id = "", .host = "", .version = "");
    CUA_PUT(sink, PROCESS_START, process_start, .id = 1, .pid = 100);
    CUA_PUT(sink, EXEC, exec, .process = 1, .path = "/bin/demo", .cwd = "/");
    for (guint32 id = 1; id <= RIG_THREADS; id++)
        CUA_PUT(sink, THREAD_START, thread_start, .id = id, .process = 1, .tid = 100 + id);
    CUA_PUT(sink, MODULE, module, 1, "demo", "/bin/demo", "");
    CUA_PUT(sink, MODULE, module, 2, "libx.so", "/lib/libx.so", "");
    for (guint32 id = 1; id <= RIG_FUNCTIONS; id++) {
        char letter = (char)('a' + id - 1);
        CUA_PUT(sink, FUNCTION, function, id, 2, (char[]){letter, 0},
                (char[]){letter, '(', ')', 0});
        CUA_PUT(sink, SITE, site, .id = id, .function = id, .caller_module = 1, .caller = "main");
    }
}

void rig_end(CuaSink *sink, guint64 end_ns)
{
    for (guint32 id = 1; id <= RIG_THREADS; id++)
        CUA_PUT(sink, THREAD_END, thread_end, id, end_ns, "");
    CUA_PUT(sink, PROCESS_END, process_end, .process = 1, .flags = CUA_EXIT_HAS_STATUS,
            .end_ns = end_ns, .status = 3 << 8);
    CUA_PUT(sink, END, end, .end_ns = end_ns);
}

void rig_play(CuaSink *sink, guint32 thread, const char *script)
{
    static const char marks[] = {
        [CUA_STEP_ENTER] = '@',  [CUA_STEP_RETURN] = ')', [CUA_STEP_LEAVE] = ']',
        [CUA_STEP_RESUME] = '^', [CUA_STEP_COUNT] = '!',  [CUA_STEP_STALL] = 's',
        [CUA_STEP_DETAIL] = '=', [CUA_STEP_STACK] = '#'};
    g_auto(GStrv) words = g_strsplit(script, " ", -1);
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(CuaStep));
    for (char **word = words; *word; word++) {
        gboolean has_site = strchr("@^!", (*word)[1]) != NULL;
        const char *mark = memchr(marks, (*word)[has_site], sizeof marks);
        CuaStep step = {g_ascii_strtoull(*word + has_site + 1, NULL, 0),
                        has_site ? **word - 'a' + 1 : 0, mark - marks};
        g_array_append_val(steps, step);
    }
    CUA_PUT(sink, CALLS, calls, thread, steps->len, (const CuaStep *)steps->data);
}
