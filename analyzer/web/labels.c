#include "analyzer/web/labels.h"

#include <string.h>
#include <xxhash.h>

#include "analyzer/names.h"
#include "analyzer/text.h"

/* Compared as bytes: the timeline's equal strings are one pointer, and there is no padding. */
typedef struct {
    const char *call;
    const char *target;
    const char *site;
    guint32 category;
    guint32 flags;
    guint32 stack;
    guint32 module;
    guint32 peer_process;
    guint32 thread;
} Description;
G_STATIC_ASSERT(sizeof(Description) == 3 * sizeof(char *) + 6 * sizeof(guint32));

struct CuaLabels {
    const CuaTimeline *timeline;
    GPtrArray *descriptions;
    GHashTable *by_description;
    GHashTable *texts; /* JSON, by label: a redraw needs mostly the labels of the last one */
};

static guint hash_description(const void *description)
{
    return (guint)XXH3_64bits(description, sizeof(Description));
}

static gboolean equal_descriptions(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Description)) == 0;
}

CuaLabels *cua_labels_new(const CuaTimeline *timeline)
{
    CuaLabels *labels = g_new(CuaLabels, 1);
    labels->timeline = timeline;
    labels->descriptions = g_ptr_array_new_with_free_func(g_free);
    labels->by_description = g_hash_table_new(hash_description, equal_descriptions);
    labels->texts = g_hash_table_new_full(NULL, NULL, NULL, free);
    return labels;
}

void cua_labels_free(CuaLabels *labels)
{
    g_hash_table_unref(labels->texts);
    g_hash_table_unref(labels->by_description);
    g_ptr_array_unref(labels->descriptions);
    g_free(labels);
}

guint32 cua_label_of_span(CuaLabels *labels, const CuaSpan *span, const CuaTimelineThread *thread)
{
    static const CuaWait no_wait = {.call = "", .target = "", .site = ""};
    const CuaWait *wait = span->wait ? span->wait : &no_wait;
    gboolean sampled = span->mix && span->mix->sampled;
    Description wanted = {.call = wait->call,
                          .target = wait->target,
                          .site = wait->site,
                          .category = span->category,
                          .flags = sampled ? CUA_WAIT_SAMPLED : wait->flags,
                          .stack = wait->stack,
                          .module = span->module,
                          .peer_process = wait->peer_process,
                          .thread = thread ? thread->id : 0};
    guint32 label = GPOINTER_TO_UINT(g_hash_table_lookup(labels->by_description, &wanted));
    if (!label) {
        Description *kept = g_memdup2(&wanted, sizeof wanted);
        g_ptr_array_add(labels->descriptions, kept);
        label = labels->descriptions->len * CUA_LABEL_KINDS + CUA_LABEL_SPAN;
        g_hash_table_insert(labels->by_description, kept, GUINT_TO_POINTER(label));
    }
    return label;
}

static const Description *description_of(const CuaLabels *labels, guint32 label)
{
    return labels->descriptions->pdata[label / CUA_LABEL_KINDS - 1];
}

gboolean cua_query_matches(const char *text, const char *query)
{
    size_t length = strlen(query);
    if (length > 2 && query[0] == '"' && query[length - 1] == '"')
        return strlen(text) == length - 2 && memcmp(text, query + 1, length - 2) == 0;
    return strcasestr(text, query) != NULL;
}

gboolean cua_label_matches(const CuaLabels *labels, guint32 label, const char *query)
{
    const CuaNames *names = labels->timeline->names;
    if (label % CUA_LABEL_KINDS == CUA_LABEL_SITE) {
        const CuaSite *site = cua_names_site(names, label / CUA_LABEL_KINDS);
        const CuaFunction *function = cua_names_function(names, site->function);
        return cua_query_matches(function->name, query) ||
               cua_query_matches(function->symbol, query);
    }
    const Description *span = description_of(labels, label);
    return cua_query_matches(span->call, query) || cua_query_matches(span->target, query) ||
           cua_query_matches(span->site, query) ||
           cua_query_matches(cua_names_module(names, span->module)->name, query);
}

/* What is absent is left out, which keeps tiles small. */
static void set_text(json_t *object, const char *key, const char *text)
{
    if (*text)
        json_object_set_new(object, key, cua_text_json(text));
}

static void set_number(json_t *object, const char *key, guint64 number)
{
    if (number)
        json_object_set_new(object, key, json_integer((json_int_t)number));
}

static guint32 label_of_frame(guint32 frame)
{
    return frame ? frame * CUA_LABEL_KINDS + CUA_LABEL_FRAME : 0;
}

/* The innermost frame of a span's stack, or the next one outwards from a frame. */
static guint32 next_frame(const CuaLabels *labels, guint32 label)
{
    guint32 id = label / CUA_LABEL_KINDS;
    if (label % CUA_LABEL_KINDS == CUA_LABEL_FRAME)
        return label_of_frame(cua_names_frame(labels->timeline->names, id)->caller);
    if (label % CUA_LABEL_KINDS == CUA_LABEL_SPAN)
        return label_of_frame(description_of(labels, label)->stack);
    return 0;
}

static void describe_span(json_t *object, const CuaNames *names, const Description *span)
{
    set_text(object, "category", cua_category_name(span->category));
    set_text(object, "call", span->call);
    set_text(object, "target", span->target);
    set_text(object, "site", span->site);
    set_text(object, "library", cua_names_module(names, span->module)->name);
    set_number(object, "sampled", span->flags & CUA_WAIT_SAMPLED);
    set_number(object, "timed_out", span->flags & CUA_WAIT_TIMED_OUT);
    set_number(object, "peer", span->peer_process);
    set_number(object, "thread", span->thread);
}

static void describe_site(json_t *object, const CuaNames *names, const CuaSite *site)
{
    const CuaFunction *function = cua_names_function(names, site->function);
    set_text(object, "name", function->name);
    if (!g_str_equal(function->name, function->symbol))
        set_text(object, "symbol", function->symbol);
    set_text(object, "library", cua_names_library(names, site->function));
    set_text(object, "caller", site->caller);
    set_text(object, "module", cua_names_module(names, site->caller_module)->name);
    set_number(object, "offset", site->caller_offset);
}

static void describe_frame(json_t *object, const CuaNames *names, const CuaFrame *frame)
{
    set_text(object, "caller", frame->function);
    set_text(object, "file", frame->file);
    set_number(object, "line", frame->line);
    set_text(object, "module", cua_names_module(names, frame->module)->name);
    set_number(object, "offset", frame->offset);
}

static const char *text_of(CuaLabels *labels, guint32 label)
{
    char *text = g_hash_table_lookup(labels->texts, GUINT_TO_POINTER(label));
    if (text)
        return text;
    const CuaNames *names = labels->timeline->names;
    json_auto_t *object = json_object();
    if (label % CUA_LABEL_KINDS == CUA_LABEL_SPAN)
        describe_span(object, names, description_of(labels, label));
    else if (label % CUA_LABEL_KINDS == CUA_LABEL_SITE)
        describe_site(object, names, cua_names_site(names, label / CUA_LABEL_KINDS));
    else
        describe_frame(object, names, cua_names_frame(names, label / CUA_LABEL_KINDS));
    set_number(object, "frame", next_frame(labels, label));
    text = json_dumps(object, JSON_COMPACT);
    g_hash_table_insert(labels->texts, GUINT_TO_POINTER(label), text);
    return text;
}

void cua_labels_write(CuaLabels *labels, GHashTable *used, GString *out)
{
    g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
    g_string_append(out, "{\"0\":{}");
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, used);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        guint32 label = GPOINTER_TO_UINT(key);
        while (label && g_hash_table_add(written, GUINT_TO_POINTER(label))) {
            g_string_append_printf(out, ",\"%u\":%s", label, text_of(labels, label));
            label = next_frame(labels, label);
        }
    }
    g_string_append_c(out, '}');
}
