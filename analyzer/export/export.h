/* A trace in the formats of other tools.
 *
 * Calls are written as they are read, so memory follows the number of processes, functions and
 * recorded waits, and not that of calls. */
#pragma once
#include "format/output.h"
#include "format/trace.h"

typedef struct CuaExportFormat CuaExportFormat;

extern const CuaExportFormat cua_export_perfetto;
extern const CuaExportFormat cua_export_chrome;
extern const CuaExportFormat cua_export_folded;
extern const CuaExportFormat cua_export_csv;
extern const CuaExportFormat cua_export_otlp;

typedef struct {
    CuaTraceInfo trace;
    guint64 folded_calls; /* the trace holds only sums of these, so they have no spans */
} CuaExportInfo;

/* Fails if the traces cannot be read. An error in writing stays with `output`. */
gboolean cua_export(const char *const *paths, const CuaExportFormat *format, CuaOutput *output,
                    CuaExportInfo *info, GError **error);
