#include "analyzer/calls/api_table.h"

#include <math.h>
#include <string.h>

#include "analyzer/calls/histogram.h"
#include "analyzer/calls/table.h"

enum {
    SPARK_CELLS = 14,
    NOTABLE_WAIT_SHARE = 10, /* a remark names waits of one part in so many, or more */
};

enum { TOTAL, WALL, SELF, CALLS, P50, P99, MAX, SPARK, LIBRARY, COLUMN_COUNT };

static const char *const key_phrases[] = {"total time", "self time", "call count", "longest call",
                                          "99th percentile"};

/* The powers of ten, in ns, between which all the histograms of a table lie. */
typedef struct {
    double from;
    double to;
} Axis;

gboolean cua_api_is_rough(const CuaApi *api)
{
    return api->overhead_ns > api->total_ns;
}

static gboolean has_latencies(const CuaApi *api)
{
    return api && api->histogram && api->calls > api->unfinished + api->untimed;
}

static double decades_of(guint64 ns)
{
    return log10((double)MAX(ns, 1));
}

/* `to` is 0 if no line has a histogram. */
static Axis axis_of(const GArray *lines)
{
    Axis axis = {decades_of(G_MAXUINT64), 0};
    for (guint i = 0; i < lines->len; i++) {
        const CuaApi *api = g_array_index(lines, CuaApiLine, i).api;
        if (has_latencies(api)) {
            axis.from = fmin(axis.from, floor(decades_of(api->min_ns)));
            axis.to = fmax(axis.to, floor(decades_of(api->max_ns)) + 1);
        }
    }
    return axis;
}

static char *title_of(Axis axis)
{
    static const char *const labels[] = {"1ns",  "10ns",  "100ns", "1us", "10us", "100us", "1ms",
                                         "10ms", "100ms", "1s",    "10s", "100s", "1000s", "more"};
    const char *from = labels[(guint)fmin(axis.from, G_N_ELEMENTS(labels) - 1)];
    const char *to = labels[(guint)fmin(axis.to, G_N_ELEMENTS(labels) - 1)];
    return g_strdup_printf("%s%*s", from, SPARK_CELLS + 2 - (int)strlen(from), to);
}

/* Heights go with the root of the count, so that a few slow calls show beside many fast ones. */
static char *spark_of(const CuaApi *api, Axis axis, const CuaStyle *style)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    static const char *const marks[] = {" ", ".", ":", "-", "=", "+", "*", "#"};
    const CuaHistogram *histogram = api->histogram;
    guint64 cells[SPARK_CELLS] = {0};
    guint64 highest = 1;
    for (guint32 bucket = histogram->first; bucket < histogram->first + histogram->width;
         bucket++) {
        guint64 count = cua_histogram_count(histogram, bucket);
        if (!count)
            continue;
        double place =
            (decades_of(cua_bucket_middle_ns(bucket)) - axis.from) / (axis.to - axis.from);
        guint64 *cell = &cells[(guint)CLAMP(place * SPARK_CELLS, 0, SPARK_CELLS - 1)];
        *cell += count;
        highest = MAX(highest, *cell);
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
        row.cells[i] = known ? figures[i].text : api->histogram ? "-" : "";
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

gboolean cua_api_table_render(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                              const GArray *lines, const CuaApiTitles *titles)
{
    static const guint key_columns[] = {TOTAL, SELF, CALLS, MAX, P99};
    Axis axis = axis_of(lines);
    g_autofree char *axis_title = axis.to > 0 ? title_of(axis) : NULL;
    gboolean shows_libraries = titles->with_libraries && ranking->libraries->len > 1;
    CuaColumn columns[COLUMN_COUNT] = {
        [TOTAL] = {.title = "total", .importance = CUA_COLUMN_ESSENTIAL},
        [WALL] = {.title = ranking->flat ? NULL : "wall", .importance = 2},
        [SELF] = {.title = ranking->flat ? NULL : "self", .importance = 7},
        [CALLS] = {.title = "calls", .importance = CUA_COLUMN_ESSENTIAL},
        [P50] = {.title = "p50", .importance = 4},
        [P99] = {.title = "p99", .importance = 3},
        [MAX] = {.title = "max", .importance = 5},
        [SPARK] = {axis_title, 6, TRUE, CUA_INK_CYAN},
        [LIBRARY] = {shows_libraries ? "library" : NULL, 1, TRUE, CUA_INK_DIM},
    };
    columns[key_columns[ranking->key]].importance = CUA_COLUMN_ESSENTIAL;
    columns[key_columns[ranking->key]].ink = CUA_INK_BOLD;

    g_autoptr(CuaTable) table = cua_table_new(columns, COLUMN_COUNT, titles->name);
    gboolean any_rough = FALSE;
    for (guint i = 0; i < lines->len; i++) {
        const CuaApiLine *line = &g_array_index(lines, CuaApiLine, i);
        add_line(table, line, ranking, axis, style);
        any_rough |= line->api && cua_api_is_rough(line->api);
    }
    g_autofree char *heading =
        g_strdup_printf("%s by %s", titles->subject, key_phrases[ranking->key]);
    cua_table_render(table, out, style, heading, titles->aside);
    return any_rough;
}
