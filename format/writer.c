/* Decides when a trace appears under its name, and when pending records are written. */
#include "format/codec.h"
#include "format/schema.h"

/* What a SIGKILL of the recorder can lose. Flushing more often would make chunks small. */
enum { FLUSH_INTERVAL_US = 250 * 1000 };

struct CuaTraceWriter {
    CuaSink sink;
    CuaTraceMode mode;
    CuaOutput *output;
    CuaEncoder *encoder;
    gboolean has_events;
    gint64 flushed_us;
    gboolean is_readable;
};

static void write_pending(CuaTraceWriter *writer)
{
    if (cua_output_has_failed(writer->output))
        return;
    writer->encoder->flush(writer->encoder);
    writer->flushed_us = g_get_monotonic_time();
    if (!cua_output_has_failed(writer->output))
        writer->is_readable = TRUE;
}

static void put_batches(CuaTraceWriter *writer, const CuaCalls *calls)
{
    CuaEvent batch;
    batch.kind = CUA_EVENT_CALLS;
    for (guint32 done = 0; done < calls->count; done += batch.calls.count) {
        const CuaStep *steps = calls->steps + done;
        guint32 count = cua_steps_batch_length(steps, calls->count - done, CUA_BATCH_STEPS);
        batch.calls = (CuaCalls){calls->thread, count, steps};
        writer->encoder->put(writer->encoder, &batch);
    }
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaTraceWriter *writer = (CuaTraceWriter *)sink;
    if (cua_output_has_failed(writer->output))
        return;
    if (event->kind == CUA_EVENT_CALLS)
        put_batches(writer, &event->calls);
    else
        writer->encoder->put(writer->encoder, event);
    if (writer->has_events)
        return;

    /* An earlier trace makes way only for a file that can be read. */
    writer->has_events = TRUE;
    write_pending(writer);
    if (writer->mode == CUA_TRACE_RECORD)
        cua_output_publish(writer->output);
}

static void flush(CuaSink *sink)
{
    CuaTraceWriter *writer = (CuaTraceWriter *)sink;
    if (writer->has_events && g_get_monotonic_time() - writer->flushed_us >= FLUSH_INTERVAL_US)
        write_pending(writer);
}

static CuaTraceWriter *open_as(const char *path, CuaTraceMode mode, gboolean json, GError **error)
{
    CuaOutput *output = cua_output_open(path, error);
    if (!output)
        return NULL;
    CuaTraceWriter *writer = g_new0(CuaTraceWriter, 1);
    writer->sink = (CuaSink){put, flush};
    writer->mode = mode;
    writer->output = output;
    writer->encoder = json ? cua_json_encoder_new(output) : cua_binary_encoder_new(output);
    return writer;
}

CuaTraceWriter *cua_trace_writer_open(const char *path, CuaTraceMode mode, GError **error)
{
    return open_as(path, mode, g_str_has_suffix(path, ".json"), error);
}

gboolean cua_trace_convert(const char *const *paths, const char *path, gboolean json,
                           CuaTraceInfo *info, GError **error)
{
    json = json || g_str_has_suffix(path, ".json");
    CuaTraceWriter *writer = open_as(path, CUA_TRACE_CONVERT, json, error);
    if (!writer)
        return FALSE;
    if (cua_trace_read(paths, &writer->sink, info, error))
        return cua_trace_writer_close(writer, error);
    cua_trace_writer_discard(writer);
    return FALSE;
}

CuaSink *cua_trace_writer_sink(CuaTraceWriter *writer)
{
    return &writer->sink;
}

guint64 cua_trace_writer_size_bytes(const CuaTraceWriter *writer)
{
    return cua_output_size_bytes(writer->output) + writer->encoder->pending_bytes;
}

void cua_trace_writer_discard(CuaTraceWriter *writer)
{
    writer->encoder->free(writer->encoder);
    g_clear_pointer(&writer->output, cua_output_discard);
    g_free(writer);
}

static char *describe_loss(const CuaTraceWriter *writer)
{
    if (writer->mode == CUA_TRACE_CONVERT)
        return g_strdup("");
    if (!writer->is_readable)
        return g_strdup("; the trace is lost");
    g_autofree char *size = g_format_size(cua_output_size_bytes(writer->output));
    return g_strdup_printf("; the trace is cut off at %s, and what came later is lost", size);
}

gboolean cua_trace_writer_close(CuaTraceWriter *writer, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (writer->has_events) {
        write_pending(writer);
        g_autofree char *loss = describe_loss(writer);
        if (!cua_output_close(g_steal_pointer(&writer->output), &failure))
            g_set_error(error, failure->domain, failure->code, "%s%s", failure->message, loss);
    }
    cua_trace_writer_discard(writer);
    return !failure;
}
