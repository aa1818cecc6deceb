#include "analyzer/web/queries.h"

#include <string.h>

#include "analyzer/web/documents.h"
#include "analyzer/web/page.h"
#include "analyzer/web/tile.h"

enum { MAX_RUNS = 2, MAX_TILE_BYTES = 64 << 20, MAX_ARGV_BYTES = 1 << 20 };
/* The largest whole number that the page can hold, which also keeps sums from overflowing. */
#define MAX_NUMBER (1ULL << 53)

typedef struct {
    CuaScene *scene;
    CuaSearch *search; /* the latest */
} Run;

struct CuaQueries {
    Run runs[MAX_RUNS];
    guint run_count;
    json_t *diff;
    GMutex scenes_lock;  /* labels and searches change as they are used */
    GMutex reading_lock; /* one reading at a time bounds the memory */
};

typedef struct {
    CuaQueries *queries;
    Run *run;
    const char *text;
    const char *threads;
    guint64 from, to, step, only, start, thread, row, back, id;
} Question;

CuaQueries *cua_queries_new(CuaScene *scene, CuaScene *baseline, json_t *diff)
{
    CuaQueries *queries = g_new(CuaQueries, 1);
    *queries =
        (CuaQueries){{{.scene = scene}, {.scene = baseline}}, baseline ? 2 : 1, .diff = diff};
    g_mutex_init(&queries->scenes_lock);
    g_mutex_init(&queries->reading_lock);
    return queries;
}

void cua_queries_free(CuaQueries *queries)
{
    for (guint i = 0; i < queries->run_count; i++)
        g_clear_pointer(&queries->runs[i].search, cua_search_free);
    g_mutex_clear(&queries->scenes_lock);
    g_mutex_clear(&queries->reading_lock);
    g_free(queries);
}

/* Takes over `document`. */
static GBytes *json_bytes(json_t *document)
{
    char *text = json_dumps(document, JSON_COMPACT);
    json_decref(document);
    return g_bytes_new_with_free_func(text, strlen(text), free, text);
}

static GBytes *answer_page(const Question *question G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return g_string_free_to_bytes(cua_web_page(NULL, NULL));
}

static GBytes *answer_model(const Question *question, GError **error G_GNUC_UNUSED)
{
    const CuaQueries *queries = question->queries;
    json_t *runs = json_array();
    for (guint i = 0; i < queries->run_count; i++)
        json_array_append_new(runs, cua_document_run(queries->runs[i].scene, 0));
    return json_bytes(json_pack("{so sO*}", "runs", runs, "diff", queries->diff));
}

static GBytes *answer_summary(const Question *question, GError **error)
{
    const CuaScene *scene = question->run->scene;
    if (!question->from && !question->to && !question->only)
        return json_bytes(cua_document_summary(scene->report, G_MAXUINT));
    CuaReportOptions options = {.top = CUA_SCENE_MAX_ROWS,
                                .filter = {.from_ns = question->from, .to_ns = question->to},
                                .categories = question->only & ((1 << CUA_CATEGORY_COUNT) - 1)};
    g_autoptr(CuaReport) report = cua_scene_report(scene, &options, error);
    return report ? json_bytes(cua_document_summary(report, G_MAXUINT)) : NULL;
}

static const CuaSearch *search_for(Run *run, const char *text)
{
    if (run->search && !g_str_equal(cua_search_query(run->search), text))
        g_clear_pointer(&run->search, cua_search_free);
    if (!run->search)
        run->search = cua_search_new(run->scene, text);
    return run->search;
}

static GBytes *answer_tile(const Question *question, GError **error)
{
    g_auto(GStrv) words = g_strsplit(question->threads, ",", -1);
    g_autofree guint32 *ids = g_new(guint32, g_strv_length(words));
    CuaTileRequest request = {.lens = {question->from, question->to, MAX(question->step, 1)},
                              .threads = {.items = ids},
                              .limit_bytes = MAX_TILE_BYTES};
    for (char **word = words; *word; word++) {
        guint64 id;
        if (!g_ascii_string_to_unsigned(*word, 10, 0, G_MAXUINT32, &id, error))
            return NULL;
        ids[request.threads.count++] = (guint32)id;
    }
    if (*question->text)
        request.search = search_for(question->run, question->text);
    GBytes *tile = cua_tile_make(question->run->scene, &request);
    if (!tile)
        g_set_error(error, CUA_QUERY_ERROR, CUA_QUERY_ERROR_BAD,
                    "that tile would be too large; ask with a longer step");
    return tile;
}

static GBytes *answer_find(const Question *question, GError **error)
{
    if (!*question->text) {
        g_set_error(error, CUA_QUERY_ERROR, CUA_QUERY_ERROR_BAD, "there is no text to find");
        return NULL;
    }
    CuaPlace place = {(guint32)question->thread, (guint32)question->row, question->start};
    const CuaSearch *search = search_for(question->run, question->text);
    return json_bytes(cua_search_json(search, &place, question->back != 0));
}

static GBytes *answer_process(const Question *question, GError **error)
{
    const CuaTimelineProcess *process =
        cua_timeline_process(question->run->scene->timeline, MIN(question->id, G_MAXUINT32));
    if (!process) {
        g_set_error(error, CUA_QUERY_ERROR, CUA_QUERY_ERROR_UNKNOWN, "there is no such process");
        return NULL;
    }
    return json_bytes(cua_document_process(process, MAX_ARGV_BYTES));
}

static gboolean parse_question(Question *question, GHashTable *parameters, GError **error)
{
    guint64 run = 0;
    const struct {
        const char *name;
        guint64 *value;
        guint64 most;
    } numbers[] = {
        {"run", &run, question->queries->run_count - 1},
#define NUMBER(name) {#name, &question->name, MAX_NUMBER}
        NUMBER(from),
        NUMBER(to),
        NUMBER(step),
        NUMBER(only),
        NUMBER(start),
        NUMBER(thread),
        NUMBER(row),
        NUMBER(back),
        NUMBER(id),
#undef NUMBER
    };
    for (guint i = 0; i < G_N_ELEMENTS(numbers); i++) {
        const char *text = g_hash_table_lookup(parameters, numbers[i].name);
        if (text &&
            !g_ascii_string_to_unsigned(text, 10, 0, numbers[i].most, numbers[i].value, error)) {
            g_prefix_error(error, "%s: ", numbers[i].name);
            return FALSE;
        }
    }
    question->run = &question->queries->runs[run];
    question->text = g_hash_table_lookup(parameters, "q") ?: "";
    question->threads = g_hash_table_lookup(parameters, "threads") ?: "";
    return TRUE;
}

GBytes *cua_queries_answer(CuaQueries *queries, const char *name, const char *parameters,
                           const char **media_type, GError **error)
{
    const struct {
        const char *name;
        const char *media_type;
        GBytes *(*answer)(const Question *question, GError **error);
        GMutex *lock;
    } kinds[] = {
        {"", "text/html; charset=utf-8", answer_page, &queries->scenes_lock},
        {"model", "application/json", answer_model, &queries->scenes_lock},
        {"summary", "application/json", answer_summary, &queries->reading_lock},
        {"tile", "application/octet-stream", answer_tile, &queries->scenes_lock},
        {"find", "application/json", answer_find, &queries->scenes_lock},
        {"process", "application/json", answer_process, &queries->scenes_lock},
    };
    for (guint i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (!g_str_equal(name, kinds[i].name))
            continue;
        g_autoptr(GHashTable) parsed =
            g_uri_parse_params(parameters, -1, "&", G_URI_PARAMS_WWW_FORM, error);
        Question question = {.queries = queries};
        if (!parsed || !parse_question(&question, parsed, error))
            return NULL;
        *media_type = kinds[i].media_type;
        g_mutex_lock(kinds[i].lock);
        GBytes *answer = kinds[i].answer(&question, error);
        g_mutex_unlock(kinds[i].lock);
        return answer;
    }
    g_set_error(error, CUA_QUERY_ERROR, CUA_QUERY_ERROR_UNKNOWN, "there is no such page");
    return NULL;
}
