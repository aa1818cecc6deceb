#include <string.h>

#include "analyzer/calls/perf_log.h"
#include "analyzer/calls/replay_loop.h"
#include "analyzer/text.h"
#include "format/digits.h"

/* All of a site's lines up to their number. */
typedef struct {
    char *text;
    gsize length;
} Prefix;

struct CuaPerfWriter {
    CuaSink sink;
    const CuaNames *names;
    CuaLines *lines;
    gboolean demangled;
    CuaReplay *replay;
    GArray *prefixes; /* by site */
};

static void clear_prefix(void *data)
{
    g_free(((Prefix *)data)->text);
}

static void add_prefix(CuaPerfWriter *writer, const CuaSite *site)
{
    const CuaFunction *function = cua_names_function(writer->names, site->function);
    g_autofree char *caller =
        cua_text_safe(cua_names_module(writer->names, site->caller_module)->name);
    g_autofree char *name = cua_text_safe(writer->demangled ? function->name : function->symbol);
    if (site->id >= writer->prefixes->len)
        g_array_set_size(writer->prefixes, site->id + 1);
    Prefix *prefix = &g_array_index(writer->prefixes, Prefix, site->id);
    prefix->text = g_strconcat(CUA_PERF_MARK, *caller ? caller : "?", ") (", name, ") ", NULL);
    prefix->length = strlen(prefix->text);
}

G_ALWAYS_INLINE static inline void write_call(void *data, const CuaCall *call)
{
    if (call->flags & (CUA_CALL_UNFINISHED | CUA_CALL_UNTIMED))
        return;
    CuaPerfWriter *writer = data;
    const Prefix *prefix = &g_array_index(writer->prefixes, Prefix, call->site);
    char *out = cua_lines_reserve(writer->lines, prefix->length + CUA_DIGITS_MAX + 1);
    out = cua_digits_decimal(mempcpy(out, prefix->text, prefix->length), call->latency_ns / 1000);
    *out = '\n';
    writer->lines->end = out + 1;
}

static void write_any_call(void *data, const CuaCall *call)
{
    write_call(data, call);
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaPerfWriter *writer = (CuaPerfWriter *)sink;
    const CuaCalls *calls = &event->calls;
    if (event->kind == CUA_EVENT_SITE)
        add_prefix(writer, &event->site);
    if (event->kind != CUA_EVENT_CALLS)
        writer->replay->sink.put(&writer->replay->sink, event);
    else if (cua_replay_select(writer->replay, calls->thread))
        cua_replay_run(writer->replay, calls->steps, calls->steps + calls->count, FALSE,
                       write_call);
}

static void flush(CuaSink *sink)
{
    cua_lines_flush(((CuaPerfWriter *)sink)->lines);
}

CuaPerfWriter *cua_perf_writer_new(const CuaNames *names, CuaLines *lines, gboolean demangled)
{
    CuaPerfWriter *writer = g_new(CuaPerfWriter, 1);
    *writer = (CuaPerfWriter){
        .sink = {put, flush},
        .names = names,
        .lines = lines,
        .demangled = demangled,
        .replay = cua_replay_new(&(CuaReplayHandlers){.closed = write_any_call}, writer, NULL),
        .prefixes = g_array_new(FALSE, TRUE, sizeof(Prefix)),
    };
    g_array_set_clear_func(writer->prefixes, clear_prefix);
    return writer;
}

void cua_perf_writer_free(CuaPerfWriter *writer)
{
    cua_replay_free(writer->replay);
    g_array_unref(writer->prefixes);
    g_free(writer);
}

CuaSink *cua_perf_writer_sink(CuaPerfWriter *writer)
{
    return &writer->sink;
}
