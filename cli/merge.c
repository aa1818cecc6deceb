/* cua merge: several traces as one. */
#include "cli/command.h"
#include "cli/traces.h"
#include "format/output.h"

static const char *output_path;

static const CuaOption options[] = {
    {'o', "output", CUA_OPTION_FILE, "OUT", "the trace to write; JSON if it ends in .json",
     &output_path, NULL},
    {0},
};

static int run(char **operands, GError **error)
{
    if (!output_path || !operands[0]) {
        g_set_error(error, CUA_CLI_ERROR, 0,
                    "name %s, as in: cua merge -o all.trace a.trace b.trace",
                    output_path ? "the traces to merge" : "the trace to write");
        return 0;
    }
    CuaTraceInfo info;
    cua_output_clean_up_on_signals();
    if (cua_trace_convert(cua_traces_paths(operands), output_path, FALSE, &info, error))
        cua_traces_warn(&info);
    return 0;
}

const CuaCommand cua_command_merge = {
    .name = "cua merge",
    .operands = "-o OUT TRACE...",
    .summary = "put several traces on one timeline",
    .description =
        "Writes one trace that holds all of the given ones. Traces from one boot of a machine are "
        "aligned by its monotonic clock, and others by the wall clock.\n\n"
        "A trace that is given twice, or is already part of a merged one, counts once. "
        "Consecutive segments of a rotated recording are joined into what one long recording "
        "would hold.",
    .options = (const CuaOption *const[]){options, NULL},
    .error_status = CUA_STATUS_ERROR,
    .run = run,
};
