#include "analyzer/calls/api_table.h"

#include <math.h>
#include <string.h>

#include "analyzer/calls/table.h"

enum {
    SPARK_CELLS = 14,
    NOTABLE_WAIT_SHARE = 10, /* a remark names waits of one part in so many, or more */
};

enum { TOTAL, WALL, SELF, CALLS, P50, P99, MAX, SPARK, LIBRARY, COLUMN_COUNT };

static const char *const key_phrases[] = {"total time", "self time", "call count", "longest call",
                                          "99th percentile"};

/* The octaves that all the histograms of a table span. */
typedef struct {
    guint first;
    guint count;
} Axis;

gboolean cua_api_is_rough(const CuaApi *api)
{
    return api->overhead_ns > api->total_ns;
}

static gboolean has_latencies(const CuaApi *api)
{
    return api && api->histogram && api->calls > api->unfinished + api->untimed;
}

static Axis axis_of(const GArray *lines)
{
    guint first = CUA_OCTAVE_COUNT - 1;
    guint last = 0;
    for (guint i = 0; i < lines->len; i++) {
        const CuaApi *api = g_array_index(lines, CuaApiLine, i).api;
        if (has_latencies(api)) {
            first = MIN(first, g_bit_storage(api->min_ns) - 1);
            last = CLAMP(g_bit_storage(api->max_ns) - 1, last, CUA_OCTAVE_COUNT - 1);
        }
    }
    return (Axis){first, first <= last ? last - first + 1 : 0};
}

static char *title_of(Axis axis)
{
    CuaFigure from = cua_text_duration(axis.first ? (guint64)1 << axis.first : 0);
    CuaFigure to = cua_text_duration((guint64)1 << (axis.first + axis.count));
    int gap = SPARK_CELLS + 2 - (int)(strlen(from.text) + strlen(to.text));
    return g_strdup_printf("%s%*s%s", from.text, MAX(gap, 1), "", to.text);
}

/* Heights go with the root of the count, so that a few slow calls show beside many fast ones. */
static char *spark_of(const CuaApi *api, Axis axis, const CuaStyle *style)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    static const char *const marks[] = {" ", ".", ":", "-", "=", "+", "*", "#"};
    guint64 octaves[CUA_OCTAVE_COUNT];
    cua_api_octaves(api, octaves);
    guint64 cells[SPARK_CELLS] = {0};
    guint64 highest = 1;
    for (guint i = 0; i < axis.count; i++) {
        guint cell = (2 * i + 1) * SPARK_CELLS / (2 * axis.count);
        cells[cell] += octaves[axis.first + i];
        highest = MAX(highest, cells[cell]);
    }
    GString *spark = g_string_new(style->unicode ? "▕" : "|");
    for (guint i = 0; i < SPARK_CELLS; i++) {
        guint height = (guint)ceil(7 * sqrt((double)cells[i] / (double)highest));
        g_string_append(spark, (style->unicode ? blocks : marks)[height]);
    }
    return g_string_free(g_string_append(spark, style->unicode ? "▏" : "|"), FALSE);
}

static char *remark_on(const CuaApi *api)
{
    GString *remark = g_string_new(NULL);
    for (guint category = 0; category < CUA_CATEGORY_COUNT; category++) {
        guint64 ns = MIN(api->waits[category], api->total_ns);
        if (ns && ns >= api->total_ns / NOTABLE_WAIT_SHARE)
            g_string_append_printf(remark, ", %s %s", cua_text_percent(ns, api->total_ns).text,
                                   cua_category_name(category));
    }
    if (api->unfinished)
        g_string_append_printf(remark, ", %s unfinished", cua_text_count(api->unfinished).text);
    if (api->untimed && api->untimed == api->calls)
        g_string_append(remark, ", counted only");
    else if (api->untimed)
        g_string_append_printf(remark, ", %s counted only", cua_text_count(api->untimed).text);
    if (remark->len)
        g_string_append_c(g_string_prepend_c(g_string_erase(remark, 0, 2), '['), ']');
    return g_string_free(remark, FALSE);
}

static void add_line(CuaTable *table, const CuaApiLine *line, const CuaRanking *ranking, Axis axis,
                     const CuaStyle *style)
{
    CuaTableRow row = {.indent = line->indent, .name = line->name, .bold = line->bold};
    const CuaApi *api = line->api;
    if (!api) {
        cua_table_add(table, &row);
        return;
    }
    g_autofree char *total =
        g_strconcat(cua_api_is_rough(api) ? "~" : "", cua_text_duration(api->total_ns).text, NULL);
    const CuaFigure figures[] = {
        [WALL] = cua_text_percent(api->total_ns, ranking->wall_ns),
        [SELF] = cua_text_duration(api->self_ns),
        [CALLS] = cua_text_count(api->calls),
        [P50] = cua_text_duration(api->p50_ns),
        [P99] = cua_text_duration(api->p99_ns),
        [MAX] = cua_text_duration(api->max_ns),
    };
    gboolean timed = api->untimed < api->calls;
    for (guint i = WALL; i <= MAX; i++) {
        gboolean known = i == CALLS || (i >= P50 ? has_latencies(api) : timed);
        row.cells[i] = known ? figures[i].text : "-";
    }
    g_autofree char *spark = has_latencies(api) ? spark_of(api, axis, style) : NULL;
    g_autofree char *library = cua_text_fit(api->library, 24);
    g_autofree char *remark = remark_on(api);
    row.cells[TOTAL] = timed ? total : "-";
    row.cells[SPARK] = spark;
    row.cells[LIBRARY] = library;
    row.remark = remark;
    cua_table_add(table, &row);
}

void cua_api_table_render(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                          const GArray *lines, const CuaApiTitles *titles)
{
    static const guint key_columns[] = {TOTAL, SELF, CALLS, MAX, P99};
    Axis axis = axis_of(lines);
    g_autofree char *axis_title = axis.count ? title_of(axis) : NULL;
    gboolean shows_libraries = titles->with_libraries && ranking->libraries->len > 1;
    CuaColumn columns[COLUMN_COUNT] = {
        [TOTAL] = {.title = "total", .importance = CUA_COLUMN_ESSENTIAL},
        [WALL] = {.title = ranking->flat ? NULL : "wall", .importance = 2},
        [SELF] = {.title = ranking->flat ? NULL : "self", .importance = 6},
        [CALLS] = {.title = "calls", .importance = CUA_COLUMN_ESSENTIAL},
        [P50] = {.title = "p50", .importance = 4},
        [P99] = {.title = "p99", .importance = 3},
        [MAX] = {.title = "max", .importance = 7},
        [SPARK] = {axis_title, 5, TRUE, CUA_INK_CYAN},
        [LIBRARY] = {shows_libraries ? "library" : NULL, 1, TRUE, CUA_INK_DIM},
    };
    columns[key_columns[ranking->key]].importance = CUA_COLUMN_ESSENTIAL;
    columns[key_columns[ranking->key]].ink = CUA_INK_BOLD;

    g_autoptr(CuaTable) table = cua_table_new(columns, COLUMN_COUNT, titles->name);
    for (guint i = 0; i < lines->len; i++)
        add_line(table, &g_array_index(lines, CuaApiLine, i), ranking, axis, style);
    g_autofree char *heading =
        g_strdup_printf("%s by %s", titles->subject, key_phrases[ranking->key]);
    cua_table_render(table, out, style, heading, titles->aside);
}
