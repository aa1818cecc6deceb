/* Trace files, binary and JSON: an event stream written out and read back.
 *
 * The reader trusts nothing. What it hands to a sink keeps every rule of format/event.h (ids are
 * defined, enums are in range, steps nest, threads and processes end), so analyzers check nothing.
 * Beyond those rules, ids count up from 1 with no gap, every instant lies between the start of the
 * RUN and the END, a thread's records lie within its life, and no instant or duration reaches
 * CUA_TIME_LIMIT_NS. For a cut-off file it makes up the closing records. */
#pragma once
#include "format/event.h"

#define CUA_TRACE_ERROR (g_quark_from_static_string("cua-trace"))
#define CUA_TIME_LIMIT_NS (G_GUINT64_CONSTANT(1) << 60)

enum { CUA_TRACE_VERSION = 1 };

typedef enum {
    CUA_TRACE_ERROR_IO,
    CUA_TRACE_ERROR_FOREIGN, /* not a trace at all */
    CUA_TRACE_ERROR_EMPTY,
    CUA_TRACE_ERROR_NEWER,
    CUA_TRACE_ERROR_DAMAGED,
    CUA_TRACE_ERROR_LIMIT,
} CuaTraceError;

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
/* Frees the writer of a conversion, and leaves no file. */
void cua_trace_writer_discard(CuaTraceWriter *writer);

typedef struct {
    gboolean truncated; /* some file ended before its END record */
} CuaTraceInfo;

/* Reads the traces in `paths` (NULL-terminated) as one stream on one timeline. "-" is stdin,
 * and `info` may be NULL. After an error the sink may have got a part of the stream. */
gboolean cua_trace_read(const char *const *paths, CuaSink *sink, CuaTraceInfo *info,
                        GError **error);

/* Whether a file that starts with these bytes is meant to be a trace, be it a damaged one. */
gboolean cua_trace_recognize(const char *head, gsize size_bytes);

/* Writes what cua_trace_read() gives to `path` as a conversion; with `json`, whatever its name. */
gboolean cua_trace_convert(const char *const *paths, const char *path, gboolean json,
                           CuaTraceInfo *info, GError **error);

/* Told how far a read has come; `total_bytes` is 0 for a pipe. A call with both 0 ends a read. */
typedef void (*CuaTraceProgress)(guint64 done_bytes, guint64 total_bytes);
/* Holds for every later read by the calling thread, however deep in an analyzer. */
void cua_trace_set_progress(CuaTraceProgress progress);
