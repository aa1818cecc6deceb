/* Chrome's trace event format: a complete event for each call and wait.
 *
 * What does not nest among a thread's calls is an asynchronous event of its process. */
#include "analyzer/export/items.h"
#include "analyzer/export/json_text.h"
#include "format/buffer.h"
#include "format/digits.h"

#define BEFORE_PHASE ",\n{\"ph\":\""

enum { NUMBERS_BYTES = 160 };

static char *write_microseconds(char *to, guint64 ns)
{
    to = cua_digits_decimal(to, ns / 1000);
    *to++ = '.';
    return cua_digits_padded(to, ns % 1000, 3);
}

static char *write_place(char *to, guint32 pid, guint32 tid, guint64 time_ns)
{
    to = cua_digits_decimal(stpcpy(to, ",\"pid\":"), pid);
    to = cua_digits_decimal(stpcpy(to, ",\"tid\":"), tid);
    return write_microseconds(stpcpy(to, ",\"ts\":"), time_ns);
}

static void append_place(CuaExportWalk *walk, guint32 pid, guint32 tid, guint64 time_ns)
{
    char *to = cua_buffer_reserve(walk->text, NUMBERS_BYTES);
    cua_buffer_commit(walk->text, write_place(to, pid, tid, time_ns - walk->origin_ns));
}

static void append_span(CuaExportWalk *walk, const CuaExportLane *lane, guint64 start_ns,
                        guint64 end_ns)
{
    char *to = cua_buffer_reserve(walk->text, NUMBERS_BYTES);
    to = write_place(to, lane->pid, lane->tid, start_ns - walk->origin_ns);
    cua_buffer_commit(walk->text, write_microseconds(stpcpy(to, ",\"dur\":"), end_ns - start_ns));
}

static void open_event(GString *to, char phase, const char *category, const char *name)
{
    g_string_append_printf(to, BEFORE_PHASE "%c\",\"cat\":", phase);
    cua_json_append_text(to, category);
    g_string_append(to, ",\"name\":");
    cua_json_append_text(to, name);
}

static void close_event(GString *to, const CuaDetails *details)
{
    for (guint i = 0; i < details->count; i++) {
        const CuaDetail *detail = &details->items[i];
        g_string_append(to, i == 0 ? ",\"args\":{\"" : ",\"");
        g_string_append(g_string_append(to, detail->key), "\":");
        if (detail->text)
            cua_json_append_text(to, detail->text);
        else
            g_string_append_printf(to, "%" G_GUINT64_FORMAT, detail->number);
    }
    g_string_append(to, details->count > 0 ? "}}" : "}");
}

static void *start(CuaExportWalk *walk)
{
    g_string_append(walk->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    return g_hash_table_new(NULL, NULL);
}

/* The first of these is the first event, which lets every other kind start with a comma. */
static void process_started(CuaExportWalk *walk, const CuaTimelineProcess *process)
{
    g_string_append_printf(walk->text,
                           "%s\n{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":%u,"
                           "\"args\":{\"sort_index\":%u}}",
                           process->id > 1 ? "," : "", cua_walk_pid(walk, process), process->id);
}

static void label(const CuaFunction *function, const char *library, GString *to)
{
    g_autofree char *categories = g_strconcat("call", *library ? "," : "", library, NULL);
    open_event(to, 'X', categories, function->name);
}

static void open_call(CuaExportWalk *walk, char phase, guint32 function)
{
    const GString *head = cua_walk_label(walk, function);
    char *to = cua_buffer_reserve(walk->text, head->len);
    cua_buffer_commit(walk->text, cua_buffer_copy(to, head));
    to[strlen(BEFORE_PHASE)] = phase;
}

static gpointer key_of(const CuaExportLane *lane, guint32 depth)
{
    return GSIZE_TO_POINTER((guint64)lane->thread->id << 32 | depth);
}

/* Of two events that start together, Perfetto takes the first in the file for the outer one, but a
 * complete event can only be written last. Such a call gets a begin event now, and an end event
 * later; the state is the set of these. */
static void begin_if_tied(CuaExportWalk *walk, const CuaExportLane *lane, guint64 start_ns)
{
    if (G_LIKELY(lane->entered == 0 || lane->entered_ns != start_ns) ||
        !g_hash_table_add(walk->state, key_of(lane, lane->depth - 1)))
        return;
    open_call(walk, 'B', lane->entered);
    append_place(walk, lane->pid, lane->tid, start_ns);
    g_string_append_c(walk->text, '}');
}

static guint32 opened(CuaExportWalk *walk, const CuaExportLane *lane, const CuaCall *call)
{
    begin_if_tied(walk, lane, call->start_ns);
    return 0;
}

static void closed(CuaExportWalk *walk, const CuaExportLane *lane, const CuaCall *call)
{
    if (g_hash_table_size(walk->state) > 0 &&
        g_hash_table_remove(walk->state, key_of(lane, lane->depth))) {
        open_call(walk, 'E', call->function);
        append_place(walk, lane->pid, lane->tid, call->end_ns);
    } else {
        open_call(walk, 'X', call->function);
        append_span(walk, lane, call->start_ns, call->end_ns);
    }
    if (cua_call_has_details(call)) {
        CuaDetails details;
        cua_call_details(call, &details);
        close_event(walk->text, &details);
    } else {
        g_string_append_c(walk->text, '}');
    }
}

static void put_name(CuaExportWalk *walk, const char *what, guint32 pid, guint32 tid,
                     const char *name)
{
    open_event(walk->text, 'M', "__metadata", what);
    append_place(walk, pid, tid, walk->origin_ns);
    close_event(walk->text, &(CuaDetails){.count = 1, .items = {{.key = "name", .text = name}}});
}

/* Viewers put asynchronous events with one category and id on one track. */
static void put_aside(CuaExportWalk *walk, const CuaItem *item, guint32 pid, guint32 tid)
{
    for (const char *phase = "be"; *phase; phase++) {
        open_event(walk->text, *phase, item->category, item->name);
        append_place(walk, pid, tid, *phase == 'b' ? item->start_ns : item->end_ns);
        g_string_append_printf(walk->text, ",\"id2\":{\"local\":\"0x%x\"}", tid);
        close_event(walk->text, *phase == 'b' ? &item->details : &(CuaDetails){0});
    }
}

static void put_item(CuaExportWalk *walk, const CuaItem *item)
{
    guint32 pid = cua_walk_pid(walk, item->process);
    guint32 tid = item->lane ? item->lane->tid : pid;
    if (item->kind == CUA_ITEM_PROCESS)
        put_name(walk, "process_name", pid, tid, item->name);

    if (item->kind == CUA_ITEM_THREAD) {
        put_name(walk, "thread_name", pid, tid, item->name);
    } else if (item->lane && item->wait && !item->aside) {
        begin_if_tied(walk, item->lane, item->start_ns);
        open_event(walk->text, 'X', item->category, item->name);
        append_span(walk, item->lane, item->start_ns, item->end_ns);
        close_event(walk->text, &item->details);
    } else {
        put_aside(walk, item, pid, tid);
    }
}

static void finish(CuaExportWalk *walk)
{
    g_string_append(walk->text, "\n]}\n");
}

const CuaExportFormat cua_export_chrome = {
    .start = start,
    .process_started = process_started,
    .opened = opened,
    .closed = closed,
    .item = put_item,
    .finish = finish,
    .free = (GDestroyNotify)g_hash_table_unref,
    .label = label,
};
