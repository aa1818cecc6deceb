/* OpenTelemetry spans in OTLP's JSON encoding: one request on one line, holding one trace.
 *
 * A process is the parent of its children, phases and threads; a thread of its loads, and of the
 * calls and waits that lie in no call. */
#include "analyzer/export/items.h"
#include "analyzer/export/json_text.h"
#include "format/buffer.h"
#include "format/digits.h"

enum { TRACE_ID_DIGITS = 32, NUMBERS_BYTES = 320 };

/* The top half of a span id says what the bottom half counts. */
typedef enum { ID_PROCESS = 1, ID_THREAD, ID_ITEM, ID_CALL } IdSpace;

typedef struct {
    char trace_id[TRACE_ID_DIGITS + 1];
    gboolean has_spans;
    guint32 calls;
    guint32 items;
} Otlp;

static guint64 span_id(IdSpace space, guint32 number)
{
    return (guint64)space << 32 | number;
}

static guint64 innermost_span(const CuaExportLane *lane)
{
    return lane->tag ? span_id(ID_CALL, lane->tag) : span_id(ID_THREAD, lane->thread->id);
}

static void *start(CuaExportWalk *walk)
{
    const CuaRun *run = &walk->names->run;
    /* A merged trace has the id and the start of its first part. */
    g_autofree char *parts = g_strjoinv(" ", (char **)run->parts.items);
    g_autofree char *identity = g_strdup_printf("%s@%" G_GUINT64_FORMAT "+%u%s", run->id,
                                                run->start_ns, run->parts.count, parts);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    Otlp *otlp = g_new0(Otlp, 1);
    g_strlcpy(otlp->trace_id, digest, sizeof otlp->trace_id);
    g_string_append(walk->text, "{\"resourceSpans\":[{\"scopeSpans\":[{\"scope\":{\"name\":\"cua\","
                                "\"version\":\"" CUA_VERSION "\"},\"spans\":[");
    return otlp;
}

static void open_span(CuaExportWalk *walk, guint64 id, guint64 parent, guint64 start_ns,
                      guint64 end_ns)
{
    Otlp *otlp = walk->state;
    guint64 epoch_ns = walk->names->run.realtime_ns - walk->origin_ns;
    char *to = cua_buffer_reserve(walk->text, NUMBERS_BYTES);
    if (otlp->has_spans)
        *to++ = ',';
    otlp->has_spans = TRUE;
    to = stpcpy(stpcpy(to, "{\"traceId\":\""), otlp->trace_id);
    to = cua_digits_hex(stpcpy(to, "\",\"spanId\":\""), id, 2 * sizeof id);
    if (parent)
        to = cua_digits_hex(stpcpy(to, "\",\"parentSpanId\":\""), parent, 2 * sizeof parent);
    to = cua_digits_decimal(stpcpy(to, "\",\"startTimeUnixNano\":\""), epoch_ns + start_ns);
    to = cua_digits_decimal(stpcpy(to, "\",\"endTimeUnixNano\":\""), epoch_ns + end_ns);
    cua_buffer_commit(walk->text, stpcpy(to, "\",\"kind\":1,\"name\":"));
}

static void append_attribute(GString *to, const char *prefix, const CuaDetail *detail)
{
    if (to->str[to->len - 1] != '[')
        g_string_append_c(to, ',');
    g_string_append_printf(to, "{\"key\":\"%s%s\",\"value\":{", prefix, detail->key);
    if (detail->text)
        cua_json_append_text(g_string_append(to, "\"stringValue\":"), detail->text);
    else
        g_string_append_printf(to, "\"intValue\":\"%" G_GUINT64_FORMAT "\"", detail->number);
    g_string_append(to, "}}");
}

static void append_text(GString *to, const char *key, const char *text)
{
    if (*text)
        append_attribute(to, "", &(CuaDetail){.key = key, .text = text});
}

static void append_details(GString *to, const CuaDetails *details)
{
    for (guint i = 0; i < details->count; i++)
        append_attribute(to, "cua.", &details->items[i]);
}

/* A span's name, and the start of its attributes. */
static void append_name(GString *to, const char *name, const char *kind)
{
    cua_json_append_text(to, *name ? name : kind);
    g_string_append(to, ",\"attributes\":[");
    append_text(to, "cua.kind", kind);
}

static void label(const CuaFunction *function, const char *library, GString *to)
{
    append_name(to, function->name, "call");
    append_text(to, "cua.library", library);
}

static guint32 opened(CuaExportWalk *walk, const CuaExportLane *lane G_GNUC_UNUSED,
                      const CuaCall *call G_GNUC_UNUSED)
{
    return ++((Otlp *)walk->state)->calls;
}

static void closed(CuaExportWalk *walk, const CuaExportLane *lane, const CuaCall *call)
{
    open_span(walk, span_id(ID_CALL, call->tag), innermost_span(lane), call->start_ns,
              call->end_ns);
    const GString *name = cua_walk_label(walk, call->function);
    g_string_append_len(walk->text, name->str, (gssize)name->len);
    if (cua_call_has_details(call)) {
        CuaDetails details;
        cua_call_details(call, &details);
        append_details(walk->text, &details);
    }
    g_string_append(walk->text, "]}");
}

static guint64 id_of(Otlp *otlp, const CuaItem *item)
{
    if (item->kind == CUA_ITEM_PROCESS)
        return span_id(ID_PROCESS, item->process->id);
    if (item->kind == CUA_ITEM_THREAD)
        return span_id(ID_THREAD, item->lane->thread->id);
    return span_id(ID_ITEM, ++otlp->items);
}

static guint64 parent_of(const CuaItem *item)
{
    const CuaTimelineProcess *process = item->process;
    if (item->kind == CUA_ITEM_PROCESS)
        return process->parent ? span_id(ID_PROCESS, process->parent->id) : 0;
    if (item->kind == CUA_ITEM_THREAD || item->kind == CUA_ITEM_PHASE)
        return span_id(ID_PROCESS, process->id);
    return item->aside ? span_id(ID_THREAD, item->lane->thread->id) : innermost_span(item->lane);
}

static void put_item(CuaExportWalk *walk, const CuaItem *item)
{
    const CuaProcessEnd *end = &item->process->exit;
    open_span(walk, id_of(walk->state, item), parent_of(item), item->start_ns, item->end_ns);
    append_name(walk->text, item->name, cua_item_kind_name(item->kind));
    if (item->wait)
        append_text(walk->text, "cua.category", item->category);
    append_details(walk->text, &item->details);
    gboolean failed =
        item->kind == CUA_ITEM_PROCESS && (end->flags & CUA_EXIT_HAS_STATUS) && end->status != 0;
    g_string_append(walk->text, failed ? "],\"status\":{\"code\":2}}" : "]}");
}

/* The resource comes last, as only then the name of the program is known. */
static void finish(CuaExportWalk *walk)
{
    const GPtrArray *roots = walk->timeline->roots;
    const char *program = roots->len > 0 ? cua_process_program(roots->pdata[0])->name : "";
    g_string_append(walk->text, "]}],\"resource\":{\"attributes\":[");
    append_text(walk->text, "service.name", *program ? program : "unknown_service");
    append_text(walk->text, "host.name", walk->names->run.host);
    g_string_append(walk->text, "]}}]}\n");
}

const CuaExportFormat cua_export_otlp = {
    .start = start,
    .opened = opened,
    .closed = closed,
    .item = put_item,
    .finish = finish,
    .free = g_free,
    .label = label,
};
