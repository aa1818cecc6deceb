#include "analyzer/web/search.h"

#include "analyzer/web/spans.h"
#include "format/compare.h"

typedef enum { UNKNOWN, MATCHES, DIFFERS } Verdict;

typedef struct {
    guint32 thread;
    guint32 row;
    CuaBar bar; /* its count is 0 if there is no such match */
} Match;

typedef struct {
    guint32 thread;
    guint32 row;
    CuaTrack *track;
} Row;

struct CuaSearch {
    char *query;
    GArray *rows; /* Row, by thread and row */
    guint64 count;
    Match longest;
    json_t *processes;
};

typedef struct {
    CuaSearch *search;
    CuaScene *scene;
    GArray *verdicts; /* guint8, by label */
    Row row;
} Scan;

static const CuaLens everything = {.to_ns = G_MAXUINT64, .step_ns = 1};

static gboolean matches(Scan *scan, guint32 label)
{
    if (label >= scan->verdicts->len)
        g_array_set_size(scan->verdicts, label + 1);
    guint8 *verdict = &g_array_index(scan->verdicts, guint8, label);
    if (*verdict == UNKNOWN) {
        gboolean found = cua_label_matches(scan->scene->labels, label, scan->search->query);
        *verdict = found ? MATCHES : DIFFERS;
    }
    return *verdict == MATCHES;
}

static gboolean scan_bar(void *data, const CuaBar *bar)
{
    Scan *scan = data;
    if (!matches(scan, bar->label))
        return TRUE;
    if (!scan->row.track)
        scan->row.track = cua_track_new();
    cua_track_add(scan->row.track, bar);
    CuaSearch *search = scan->search;
    if (!search->count++ || bar->busy_ns > search->longest.bar.busy_ns)
        search->longest = (Match){scan->row.thread, scan->row.row, *bar};
    return TRUE;
}

static gboolean scan_span(void *data, const CuaBar *bar, const CuaBreakdown *parts G_GNUC_UNUSED)
{
    return scan_bar(data, bar);
}

static void end_row(Scan *scan)
{
    if (scan->row.track) {
        cua_track_seal(scan->row.track);
        g_array_append_val(scan->search->rows, scan->row);
    }
    scan->row = (Row){scan->row.thread, scan->row.row + 1, NULL};
}

static void scan_thread(Scan *scan, const CuaTimelineThread *thread)
{
    scan->row = (Row){.thread = thread->id};
    cua_spans_visit(scan->scene, thread, &everything, scan_span, scan);
    end_row(scan);
    const CuaLane *lane = cua_scene_lane(scan->scene, thread->id);
    for (guint depth = 0; lane && depth < lane->calls->len; depth++) {
        cua_track_visit(lane->calls->pdata[depth], &everything, scan_bar, scan);
        end_row(scan);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const Row *a = left;
    const Row *b = right;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return CUA_COMPARE(a->row, b->row);
}

CuaSearch *cua_search_new(CuaScene *scene, const char *query)
{
    CuaSearch *search = g_new0(CuaSearch, 1);
    search->query = g_strdup(query);
    search->rows = g_array_new(FALSE, FALSE, sizeof(Row));
    g_autoptr(GArray) verdicts = g_array_new(FALSE, TRUE, sizeof(guint8));
    Scan scan = {search, scene, verdicts, {0}};
    for (guint i = 0; i < scene->timeline->threads->len; i++)
        scan_thread(&scan, scene->timeline->threads->pdata[i]);
    g_array_sort(search->rows, compare_rows);

    search->processes = json_array();
    for (guint i = 0; i < scene->timeline->processes->len; i++) {
        const CuaTimelineProcess *process = scene->timeline->processes->pdata[i];
        if (cua_query_matches(cua_process_program(process)->command, query))
            json_array_append_new(search->processes, json_integer(process->id));
    }
    return search;
}

void cua_search_free(CuaSearch *search)
{
    for (guint i = 0; i < search->rows->len; i++)
        cua_track_free(g_array_index(search->rows, Row, i).track);
    g_array_unref(search->rows);
    json_decref(search->processes);
    g_free(search->query);
    g_free(search);
}

const char *cua_search_query(const CuaSearch *search)
{
    return search->query;
}

const CuaTrack *cua_search_track(const CuaSearch *search, guint32 thread, guint32 row)
{
    guint index;
    if (!g_array_binary_search(search->rows, &(Row){thread, row, NULL}, compare_rows, &index))
        return NULL;
    return g_array_index(search->rows, Row, index).track;
}

static Match find_next(const CuaSearch *search, const CuaPlace *place, gboolean backwards)
{
    Match best = {0};
    for (guint i = 0; i < search->rows->len; i++) {
        const Row *row = &g_array_index(search->rows, Row, i);
        /* Of the bars that start at the very same instant, those on later rows come later. */
        int order = compare_rows(row, &(Row){place->thread, place->row, NULL});
        guint64 time_ns = place->start_ns + (backwards ? order < 0 : order <= 0);
        CuaBar bar;
        if (!cua_track_seek(row->track, time_ns, backwards, &bar))
            continue;
        gboolean earlier = bar.start_ns < best.bar.start_ns;
        if (!best.bar.count || earlier != backwards)
            best = (Match){row->thread, row->row, bar};
    }
    return best;
}

static json_t *match_json(const Match *match)
{
    if (!match->bar.count)
        return json_null();
    return json_pack("{sI sI sI sI}", "thread", (json_int_t)match->thread, "row",
                     (json_int_t)match->row, "start", (json_int_t)match->bar.start_ns, "end",
                     (json_int_t)match->bar.end_ns);
}

json_t *cua_search_json(const CuaSearch *search, const CuaPlace *place, gboolean backwards)
{
    Match next = find_next(search, place, backwards);
    return json_pack("{sI so so sO}", "count", (json_int_t)search->count, "longest",
                     match_json(&search->longest), "next", match_json(&next), "processes",
                     search->processes);
}
