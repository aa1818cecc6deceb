/* The [perf] lines, one for each call that returned: the calling module, the symbol, and whole
 * microseconds.
 *
 *     [perf](demo) (api_1) 1060
 */
#pragma once
#include <stdio.h>

#include "analyzer/calls/lines.h"
#include "analyzer/names.h"

#define CUA_PERF_MARK "[perf]("

typedef struct CuaPerfWriter CuaPerfWriter;

/* `names` must get each event first. */
CuaPerfWriter *cua_perf_writer_new(const CuaNames *names, CuaLines *lines, gboolean demangled);
void cua_perf_writer_free(CuaPerfWriter *writer);
CuaSink *cua_perf_writer_sink(CuaPerfWriter *writer);

/* Makes a stream of such lines. It has one thread, whose calls lie end to end, as a log says
 * neither when they ran nor how they nest. */
typedef struct CuaPerfReader CuaPerfReader;

typedef struct {
    guint64 calls;
    guint64 garbled; /* lines that hold the mark, but no call */
    guint64 first_garbled_line;
} CuaPerfCounts;

/* `demangle` returns a string to g_free(). */
CuaPerfReader *cua_perf_reader_new(CuaSink *sink, char *(*demangle)(const char *symbol));
/* Ends the stream. */
void cua_perf_reader_free(CuaPerfReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaPerfReader, cua_perf_reader_free)

/* Reads one log, passing over all other output in it. Check `file` for errors afterwards.
 * `progress` is told the bytes read so far. */
CuaPerfCounts cua_perf_reader_read(CuaPerfReader *reader, FILE *file,
                                   void (*progress)(guint64 done_bytes));
