#include "cli/traces.h"

#include <stdio.h>

#include "cli/progress.h"

static void show_progress(guint64 done_bytes, guint64 total_bytes)
{
    if (done_bytes == 0 && total_bytes == 0)
        cua_progress_end();
    else
        cua_progress_update("reading the trace", done_bytes, total_bytes);
}

const char *const *cua_traces_paths(char **operands)
{
    static const char *const fallback[] = {CUA_DEFAULT_TRACE, NULL};
    cua_trace_set_progress(show_progress);
    return operands[0] ? (const char *const *)operands : fallback;
}

void cua_traces_warn(const CuaTraceInfo *info)
{
    if (info->truncated)
        fputs("cua: the trace was cut off, so its last part is missing\n", stderr);
}
