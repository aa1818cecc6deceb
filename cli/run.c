/* cua run. */
#include <stdio.h>

#include "analyzer/diff/diff.h"
#include "cli/recording.h"
#include "cli/traces.h"

static const char *trace_path = CUA_DEFAULT_TRACE, *baseline_path;
static int quiet;

static const CuaOption own_options[] = {
    {'o', "output", CUA_OPTION_FILE, "TRACE",
     "where the trace goes (" CUA_DEFAULT_TRACE "); an earlier one is kept as TRACE.old",
     &trace_path, NULL},
    {'q', "quiet", CUA_OPTION_FLAG, NULL, "print no report", &quiet, NULL},
    {0, "baseline", CUA_OPTION_FILE, "TRACE",
     "also say what changed since this trace, or this folder of traces", &baseline_path, NULL},
    {0},
};

static void print_report(CuaReport *report, CuaDiff *diff)
{
    if (!cua_report_finish(report, NULL))
        return;
    if (!quiet)
        cua_report_print(report, stderr);
    if (diff) {
        cua_diff_add(diff, CUA_DIFF_NEW, report);
        fputs(quiet ? "" : "\n", stderr);
        cua_diff_print(diff, stderr);
    }
}

static int run(char **operands, GError **error)
{
    if (!operands[0]) {
        g_set_error_literal(error, CUA_CLI_ERROR, 0, "no command given; see cua run --help");
        return 0;
    }
    /* First, since the new trace may take the baseline's name. */
    g_autoptr(CuaDiff) diff = baseline_path ? cua_diff_new(CUA_DIFF_TOLERANCE) : NULL;
    CuaRecording recording;
    if ((diff && !cua_diff_add_path(diff, CUA_DIFF_BASE, baseline_path, error)) ||
        !cua_recording_open(&recording, FALSE, trace_path, error))
        return 0;
    recording.options.waits = TRUE;
    /* It lasts to the exit: freeing the model of a build would keep the user for milliseconds. */
    static CuaReport *volatile report;
    report = !quiet || diff ? cua_report_new(NULL) : NULL;
    if (report)
        cua_tee_add(&recording.kept, cua_report_sink(report));

    int status = 0;
    if (cua_record_command(&recording.options, operands, &recording.all.sink, &status, error) &&
        report)
        print_report(report, diff);
    cua_recording_close(&recording);
    return cua_exit_like(status, *error);
}

const CuaCommand cua_command_run = {
    .name = "cua run",
    .operands = "[--] COMMAND [ARG...]",
    .summary = "record a command's process tree and waits, and say why it was slow",
    .description =
        "Runs COMMAND and records every process and thread under it, with what each waited for. "
        "Then prints on stderr one sentence on where the time went, and the figures behind it. "
        "With "
        "-E or another selector, calls of those functions go on the same timeline.\n\n"
        "cua ends as COMMAND does. 125 means that cua failed, 126 that COMMAND could not run and "
        "127 that it was not found.",
    .options = (const CuaOption *const[]){own_options, cua_waiting_options, cua_selecting_options,
                                          cua_keeping_options, NULL},
    .wraps = TRUE,
    .error_status = CUA_STATUS_FAILED,
    .run = run,
};
