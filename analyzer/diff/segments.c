#include "analyzer/diff/segments.h"

#include "analyzer/diff/changes.h"
#include "analyzer/report/json.h"
#include "analyzer/report/page.h"
#include "analyzer/report/words.h"

enum { SHOWN_SEGMENTS = 3 };
/* How many median deviations above the median a figure must lie. */
enum { DEVIATIONS = 6 };

/* The figure of one kind that stands out most in a segment. */
typedef struct {
    const CuaMeasure *measure; /* NULL if none does */
    gboolean longest;          /* its longest instance stands out, rather than its total */
    guint64 ns;
    guint64 usual_ns;
    guint64 weight_ns;
} Outlier;

typedef struct {
    char *path;
    CuaProfile *profile;
    Outlier hotspot;
    Outlier api;
} Segment;

struct CuaSegments {
    GArray *segments; /* by time */
    guint64 usual_wall_ns;
};

static Segment *segment_at(const CuaSegments *segments, guint index)
{
    return &g_array_index(segments->segments, Segment, index);
}

static void clear_segment(void *data)
{
    Segment *segment = data;
    g_free(segment->path);
    cua_profile_free(segment->profile);
}

void cua_segments_free(CuaSegments *segments)
{
    g_array_unref(segments->segments);
    g_free(segments);
}

static guint64 figure_ns(const CuaMeasure *measure, gboolean longest)
{
    return longest ? measure->max_ns
                   : measure->total_ns - MIN(measure->queued_ns, measure->total_ns);
}

/* Returns the median of a row, and sets how far above it a figure stands out. */
static guint64 find_usual(const GArray *row, guint count, gboolean longest, guint64 *margin_ns)
{
    /* Most rows are rare, like a client's address. Their median and its deviation are 0. */
    *margin_ns = 0;
    if (row->len <= count / 2)
        return 0;
    g_autofree guint64 *figures = g_new0(guint64, count);
    for (guint i = 0; i < row->len; i++)
        figures[i] = figure_ns(g_array_index(row, CuaSighting, i).measure, longest);
    cua_median(figures, count);
    /* The lower median, so that of two segments the slower one can stand out. */
    guint64 usual_ns = figures[(count - 1) / 2];
    for (guint i = 0; i < count; i++)
        figures[i] = MAX(figures[i], usual_ns) - MIN(figures[i], usual_ns);
    cua_median(figures, count);
    *margin_ns = MAX(usual_ns, DEVIATIONS * figures[(count - 1) / 2]);
    return usual_ns;
}

static void find_outliers(CuaSegments *segments, const GArray *row, gboolean longest)
{
    guint count = segments->segments->len;
    guint64 margin_ns;
    guint64 usual_ns = find_usual(row, count, longest, &margin_ns);
    margin_ns = MAX(margin_ns, MAX(5 * CUA_LEAST_NOISE_NS, segments->usual_wall_ns / 100));
    for (guint i = 0; i < row->len; i++) {
        const CuaMeasure *measure = g_array_index(row, CuaSighting, i).measure;
        guint64 ns = figure_ns(measure, longest);
        if (ns <= usual_ns + margin_ns)
            continue;
        Segment *segment = segment_at(segments, g_array_index(row, CuaSighting, i).profile);
        Outlier *best = measure->kind == CUA_MEASURE_API ? &segment->api : &segment->hotspot;
        /* One long instance says more than a sum, and a wait for work says little. */
        guint64 weight_ns = (ns - usual_ns) / (measure->idle ? 4 : 1) * (longest ? 3 : 2);
        if (weight_ns > best->weight_ns)
            *best = (Outlier){measure, longest, ns, usual_ns, weight_ns};
    }
}

static int by_time(const void *a, const void *b)
{
    return CUA_COMPARE(((const Segment *)a)->profile->start_ns,
                       ((const Segment *)b)->profile->start_ns);
}

static void compare(CuaSegments *segments)
{
    g_autoptr(GPtrArray) profiles = g_ptr_array_new();
    for (guint i = 0; i < segments->segments->len; i++)
        g_ptr_array_add(profiles, segment_at(segments, i)->profile);
    g_autoptr(GPtrArray) rows = cua_profiles_align(profiles);
    guint64 margin_ns;
    segments->usual_wall_ns = find_usual(rows->pdata[0], profiles->len, FALSE, &margin_ns);
    for (guint i = 1; i < rows->len; i++) {
        const GArray *row = rows->pdata[i];
        CuaMeasureKind kind = g_array_index(row, CuaSighting, 0).measure->kind;
        if (kind != CUA_MEASURE_HOTSPOT && kind != CUA_MEASURE_API)
            continue;
        find_outliers(segments, row, FALSE);
        find_outliers(segments, row, TRUE);
    }
}

CuaSegments *cua_segments_read(const char *const *paths, GError **error)
{
    g_autoptr(CuaSegments) segments = g_new0(CuaSegments, 1);
    segments->segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    g_array_set_clear_func(segments->segments, clear_segment);
    for (const char *const *path = paths; *path; path++) {
        CuaProfile *profile = cua_profile_read(*path, error);
        if (!profile)
            return NULL;
        g_array_append_val(segments->segments, ((Segment){g_strdup(*path), .profile = profile}));
        if (!(profile->flags & CUA_RUN_ATTACHED) ||
            profile->pid != segment_at(segments, 0)->profile->pid)
            return NULL;
    }
    g_array_sort(segments->segments, by_time);
    for (guint i = segments->segments->len; i-- > 1;)
        if (!by_time(segment_at(segments, i), segment_at(segments, i - 1)))
            g_array_remove_index(segments->segments, i);
    if (segments->segments->len < 2)
        return NULL;
    compare(segments);
    return g_steal_pointer(&segments);
}

static guint64 weight_ns(const Segment *segment)
{
    return MAX(segment->hotspot.weight_ns, segment->api.weight_ns);
}

static CuaFigure usual(const Outlier *outlier)
{
    return outlier->usual_ns ? cua_text_duration(outlier->usual_ns) : (CuaFigure){"none"};
}

/* "" for a segment like the others. */
static char *explain(const Segment *segment)
{
    GString *text = g_string_new(NULL);
    const Outlier *hotspot = &segment->hotspot, *api = &segment->api;
    if (hotspot->measure)
        g_string_append_printf(text, "%s%s went to %s (usually %s%s): %s.",
                               cua_text_duration(hotspot->ns).text,
                               hotspot->longest ? " at a stretch" : "",
                               cua_category_activity(hotspot->measure->category),
                               hotspot->longest && hotspot->usual_ns ? "at most " : "",
                               usual(hotspot).text, hotspot->measure->detail);
    if (api->measure) {
        g_autofree char *name = cua_words_function(api->measure->name);
        g_string_append_printf(text, "%s%s of %s took %s (usually %s).", text->len ? " " : "",
                               api->longest ? "The slowest call" : "All calls", name,
                               cua_text_duration(api->ns).text, usual(api).text);
    }
    return g_string_free(text, FALSE);
}

json_t *cua_segments_json(const CuaSegments *segments)
{
    json_t *array = json_array();
    guint64 origin_ns = segment_at(segments, 0)->profile->start_ns;
    for (guint i = 0; i < segments->segments->len; i++) {
        const Segment *segment = segment_at(segments, i);
        g_autofree char *why = explain(segment);
        json_array_append_new(
            array, json_pack("{so so so sb so}", "path", cua_text_json(segment->path), "start_ns",
                             cua_json_figure(segment->profile->start_ns - origin_ns), "wall_ns",
                             cua_json_figure(cua_profile_wall(segment->profile)->total_ns),
                             "differs", weight_ns(segment) > 0, "why", cua_text_json(why)));
    }
    return array;
}

static int by_weight(const void *a, const void *b)
{
    return CUA_COMPARE(weight_ns(*(Segment *const *)b), weight_ns(*(Segment *const *)a));
}

static void append_segment(const CuaPage *page, const Segment *segment)
{
    g_autoptr(GDateTime) time =
        g_date_time_new_from_unix_local((gint64)(segment->profile->realtime_ns / (1000 * CUA_MS)));
    g_autofree char *clock = g_date_time_format(time, "%F %T");
    g_autofree char *path = cua_text_safe(segment->path);
    g_string_append_printf(page->out, "  %s (%s from %s)\n", path,
                           cua_text_duration(cua_profile_wall(segment->profile)->total_ns).text,
                           clock);
    g_autofree char *why = explain(segment);
    cua_style_paragraph(page->style, page->out, "    ", why);
}

void cua_segments_print(const CuaSegments *segments, guint top, FILE *out)
{
    g_autoptr(GPtrArray) odd = g_ptr_array_new();
    for (guint i = 0; i < segments->segments->len; i++)
        if (weight_ns(segment_at(segments, i)))
            g_ptr_array_add(odd, segment_at(segments, i));
    g_ptr_array_sort(odd, by_weight);

    CuaStyle style = cua_style_for(fileno(out));
    g_autoptr(GString) text = g_string_new(NULL);
    CuaPage page = {.out = text, .style = &style, .rows = top ? top : SHOWN_SEGMENTS};
    g_autofree char *remark = g_strdup_printf("%u of %u differ%s from the rest", odd->len,
                                              segments->segments->len, odd->len == 1 ? "s" : "");
    cua_page_heading(&page, "Segments", remark);
    for (guint i = 0; i < MIN(odd->len, page.rows); i++)
        append_segment(&page, odd->pdata[i]);
    if (odd->len)
        g_string_append(text, "  To hold one against another: cua diff USUAL ODD\n");
    fwrite(text->str, 1, text->len, out);
}
