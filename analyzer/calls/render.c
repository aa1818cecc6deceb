/* The plain rankings: of functions, of single calls and of libraries. */
#include "analyzer/calls/render.h"

#include "analyzer/calls/api_table.h"
#include "analyzer/calls/table.h"

gboolean cua_render_apis(GString *out, const CuaStyle *style, const CuaRanking *ranking, guint top)
{
    guint count = cua_rows_shown(ranking->apis->len, top);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(CuaApiLine));
    for (guint i = 0; i < count; i++) {
        const CuaApi *api = &g_array_index(ranking->apis, CuaApi, i);
        CuaApiLine line = {.api = api, .name = api->name};
        g_array_append_val(lines, line);
    }
    g_autoptr(GString) aside = g_string_new(NULL);
    if (count < ranking->apis->len)
        g_string_printf(aside, "first %s of ", cua_text_count(count).text);
    g_string_append_printf(aside, "%s function%s, %s call%s",
                           cua_text_count(ranking->apis->len).text,
                           cua_text_plural(ranking->apis->len), cua_text_count(ranking->calls).text,
                           cua_text_plural(ranking->calls));
    return cua_api_table_render(out, style, ranking, lines,
                                &(CuaApiTitles){"Functions", aside->str, "function", TRUE});
}

void cua_render_slowest(GString *out, const CuaStyle *style, const CuaRanking *ranking, guint top)
{
    static const CuaColumn columns[] = {
        {.title = "time", .importance = CUA_COLUMN_ESSENTIAL, .ink = CUA_INK_BOLD},
        {.title = "began at", .importance = 3},
        {.title = "pid", .importance = 1},
        {.title = "tid", .importance = 2},
    };
    g_autoptr(CuaTable) table = cua_table_new(columns, G_N_ELEMENTS(columns), "function");
    for (guint i = 0; i < cua_rows_shown(ranking->slowest->len, top); i++) {
        const CuaSlowCall *call = &g_array_index(ranking->slowest, CuaSlowCall, i);
        CuaFigure duration = cua_text_duration(call->duration_ns);
        g_autofree char *start = g_strdup_printf("%.6f s", (double)call->start_ns / 1e9);
        g_autofree char *pid = g_strdup_printf("%u", call->pid);
        g_autofree char *tid = g_strdup_printf("%u", call->tid);
        cua_table_add(table, &(CuaTableRow){.cells = {duration.text, start, pid, tid},
                                            .name = call->name,
                                            .remark = call->unfinished ? "[unfinished]" : NULL});
    }
    cua_table_render(table, out, style, "Slowest calls", NULL);
}

void cua_render_libraries(GString *out, const CuaStyle *style, const CuaRanking *ranking, guint top)
{
    static const CuaColumn columns[] = {
        {.title = "self", .importance = CUA_COLUMN_ESSENTIAL, .ink = CUA_INK_BOLD},
        {.title = "wall", .importance = CUA_COLUMN_ESSENTIAL},
        {.title = "calls", .importance = 2},
        {.title = "functions", .importance = 1},
    };
    g_autoptr(CuaTable) table = cua_table_new(columns, G_N_ELEMENTS(columns), "library");
    for (guint i = 0; i < cua_rows_shown(ranking->libraries->len, top); i++) {
        const CuaLibraryShare *share = &g_array_index(ranking->libraries, CuaLibraryShare, i);
        const CuaFigure figures[] = {
            cua_text_duration(share->self_ns), cua_text_percent(share->self_ns, ranking->wall_ns),
            cua_text_count(share->calls), cua_text_count(share->functions)};
        CuaTableRow row = {.name = *share->library ? share->library : "[unknown]"};
        for (guint column = 0; column < G_N_ELEMENTS(figures); column++)
            row.cells[column] = figures[column].text;
        cua_table_add(table, &row);
    }
    g_autofree char *aside = g_strdup_printf("%s of wall time; cua's probes took about %s",
                                             cua_text_duration(ranking->wall_ns).text,
                                             cua_text_duration(ranking->overhead_ns).text);
    cua_table_render(table, out, style, "Libraries", aside);
}
