/* Trace files, binary and JSON: an event stream written out and read back.
 *
 * The reader trusts nothing. What it hands to a sink keeps every rule of format/event.h (ids are
 * defined, enums are in range, steps nest, threads and processes end), so analyzers check nothing.
 * For a cut-off file it makes up the closing records. */
#pragma once
#include "format/event.h"

typedef struct CuaTraceWriter CuaTraceWriter;

typedef enum {
    /* A recording: chunks appear under `path` as they fill, so a crash leaves a readable trace.
     * An earlier file is kept as PATH.old. */
    CUA_TRACE_RECORD,
    /* A conversion: nothing appears under `path` unless all of it was written. */
    CUA_TRACE_CONVERT,
} CuaTraceMode;

/* Fails now if `path` cannot be written, but leaves an earlier file alone until the first event.
 * A name that ends in .json gets the JSON form. */
CuaTraceWriter *cua_trace_writer_open(const char *path, CuaTraceMode mode, GError **error);
CuaSink *cua_trace_writer_sink(CuaTraceWriter *writer);
guint64 cua_trace_writer_size_bytes(const CuaTraceWriter *writer);
/* Frees the writer. The error says what was lost. A writer that got no event leaves no file. */
gboolean cua_trace_writer_close(CuaTraceWriter *writer, GError **error);

typedef struct {
    gboolean truncated; /* some file ended before its END record */
} CuaTraceInfo;

/* Reads the traces in `paths` (NULL-terminated) as one stream on one timeline. */
gboolean cua_trace_read(const char *const *paths, CuaSink *sink, CuaTraceInfo *info,
                        GError **error);
