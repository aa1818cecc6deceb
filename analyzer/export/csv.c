/* A table with a row for each call and item (RFC 4180), for spreadsheets and scripts. */
#include "analyzer/export/items.h"
#include "analyzer/text.h"
#include "format/buffer.h"
#include "format/digits.h"

enum { NUMBERS_BYTES = 256 };

/* Appends a comma and a cell. A leading apostrophe keeps a spreadsheet from running the text. */
static void append_cell(GString *to, const char *text)
{
    g_string_append_c(to, ',');
    if (!*text)
        return;
    g_autofree char *safe = cua_text_safe(text);
    /* A spreadsheet that expects semicolons starts a new cell after each. */
    gboolean at_start = TRUE;
    g_string_append_c(to, '"');
    for (const char *at = safe; *at; at++) {
        if (at_start && strchr("=+-@", *at))
            g_string_append_c(to, '\'');
        if (*at == '"')
            g_string_append_c(to, '"');
        g_string_append_c(to, *at);
        at_start = *at == ';' || (at_start && (*at == ' ' || *at == '"'));
    }
    g_string_append_c(to, '"');
}

static char *write_number(char *to, guint64 number)
{
    *to++ = ',';
    return cua_digits_decimal(to, number);
}

static void append_details(GString *to, const CuaDetails *details)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < details->count; i++) {
        const CuaDetail *detail = &details->items[i];
        g_string_append_printf(text, "%s%s=", i > 0 ? " " : "", detail->key);
        if (detail->text)
            g_string_append(text, detail->text);
        else
            g_string_append_printf(text, "%" G_GUINT64_FORMAT, detail->number);
    }
    append_cell(to, text->str);
}

static void *start(CuaExportWalk *walk)
{
    g_string_append(walk->text, "kind,name,category,library,pid,tid,start_ns,duration_ns,depth,"
                                "net_ns,self_ns,details\r\n");
    return NULL;
}

static void label(const CuaFunction *function, const char *library, GString *to)
{
    g_string_append(to, "call");
    append_cell(to, function->name);
    append_cell(to, "");
    append_cell(to, library);
}

static void closed(CuaExportWalk *walk, const CuaExportLane *lane, const CuaCall *call)
{
    const GString *head = cua_walk_label(walk, call->function);
    char *to = cua_buffer_copy(cua_buffer_reserve(walk->text, head->len + NUMBERS_BYTES), head);
    to = write_number(to, lane->thread->process->pid);
    to = write_number(to, lane->thread->tid);
    to = write_number(to, call->start_ns - walk->origin_ns);
    to = write_number(to, call->end_ns - call->start_ns);
    to = write_number(to, call->depth);
    to = write_number(to, call->duration_ns);
    to = write_number(to, call->self_ns);
    if (!cua_call_has_details(call)) {
        cua_buffer_commit(walk->text, stpcpy(to, ",\r\n"));
        return;
    }
    cua_buffer_commit(walk->text, to);
    CuaDetails details;
    cua_call_details(call, &details);
    append_details(walk->text, &details);
    g_string_append(walk->text, "\r\n");
}

static void put_item(CuaExportWalk *walk, const CuaItem *item)
{
    gboolean has_category = item->kind == CUA_ITEM_WAIT || item->kind == CUA_ITEM_LOAD;
    g_string_append(walk->text, cua_item_kind_name(item->kind));
    append_cell(walk->text, item->name);
    append_cell(walk->text, has_category ? item->category : "");
    append_cell(walk->text, item->kind == CUA_ITEM_LOAD ? item->name : "");

    char *to = write_number(cua_buffer_reserve(walk->text, NUMBERS_BYTES), item->process->pid);
    to = item->lane ? write_number(to, item->lane->thread->tid) : stpcpy(to, ",");
    to = write_number(to, item->start_ns - walk->origin_ns);
    to = write_number(to, item->end_ns - item->start_ns);
    to = item->wait && item->lane ? write_number(to, item->lane->depth) : stpcpy(to, ",");
    cua_buffer_commit(walk->text, stpcpy(to, ",,"));
    append_details(walk->text, &item->details);
    g_string_append(walk->text, "\r\n");
}

const CuaExportFormat cua_export_csv = {
    .start = start,
    .closed = closed,
    .item = put_item,
    .label = label,
};
