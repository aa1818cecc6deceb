#include "cli/lt.h"

#include <stdio.h>

#include "analyzer/text.h"
#include "cli/ltrace_output.h"
#include "cli/recording.h"
#include "tracer/attach.h"
#include "tracer/preview.h"

static const char *trace_path;
static guint64 attach_pid, duration_ns;
static int only_list;

static const CuaOption own_options[] = {
    {'p', NULL, CUA_OPTION_NUMBER, "PID", "attach to a running process, until Ctrl-C", &attach_pid,
     NULL},
    {0, "duration", CUA_OPTION_DURATION, "D", "with -p, detach after this long", &duration_ns,
     NULL},
    {0, "save", CUA_OPTION_FILE, "TRACE", "keep a trace for cua report and the rest", &trace_path,
     NULL},
    {0, "list", CUA_OPTION_FLAG, NULL,
     "print the functions that would be probed, and how, without running the program", &only_list,
     NULL},
    {0},
};

static void print_probe(const char *library, const char *symbol, const char *how,
                        const char *reason, void *data)
{
    (void)data;
    g_autofree char *line = g_strdup_printf("%-10s %-24s %s%s%s", how, library ? library : "-",
                                            symbol, reason ? "  # " : "", reason ? reason : "");
    g_autofree char *safe = cua_text_safe(line);
    puts(safe);
}

static gboolean check_operands(char **operands, GError **error)
{
    const char *complaint = NULL;
    if (!operands[0] && (!attach_pid || only_list))
        complaint = "no program given; see cua-lt --help";
    else if (operands[0] && attach_pid)
        complaint = "give a program or -p PID, not both";
    else if (duration_ns && !attach_pid)
        complaint = "--duration needs -p PID";
    if (complaint)
        g_set_error_literal(error, CUA_CLI_ERROR, 0, complaint);
    return !complaint;
}

static gboolean trace(CuaRecording *recording, char **operands, int *status, GError **error)
{
    CuaRecordOptions *options = &recording->options;
    CuaLtraceOutput *output = cua_ltrace_output_open(cua_recording_has_list(), error);
    if (!output)
        return FALSE;
    cua_tee_add(&recording->kept, cua_ltrace_output_sink(output));
    options->arguments |= cua_ltrace_output_wants_arguments(output);
    options->stack_depth = cua_ltrace_output_stack_depth(output);
    options->breakpoints |= options->stack_depth > 0 || attach_pid;
    CuaSink *sink = &recording->all.sink;
    gboolean done = attach_pid
                        ? cua_record_process(options, (pid_t)attach_pid, duration_ns, sink, error)
                        : cua_record_command(options, operands, sink, status, error);
    cua_ltrace_output_close(output);
    return done;
}

static int run(char **operands, GError **error)
{
    CuaRecording recording;
    if (!check_operands(operands, error) ||
        !cua_recording_open(&recording, TRUE, only_list ? NULL : trace_path, error))
        return 0;
    int status = 0;
    if (!only_list)
        trace(&recording, operands, &status, error);
    else if (recording.options.selection)
        cua_preview(&recording.options, operands[0], print_probe, NULL, error);
    cua_recording_close(&recording);
    return cua_exit_like(status, *error);
}

const CuaCommand cua_command_lt = {
    .name = "cua-lt",
    .operands = "[--] PROGRAM [ARG...]",
    .summary = "time every call of chosen library functions",
    .description =
        "Runs PROGRAM, times every call of the selected functions, and ranks them by time and by "
        "count. It needs no headers, no rebuild and no root. Threads, children, scripts and "
        "libraries opened later are all followed. With no selection it assumes -e @MAIN.\n\n"
        "With -E and no -c, each finished call prints one line on stderr: the calling module, the "
        "symbol and whole microseconds. A list is one name, glob or row of nm a line; cua symbols "
        "makes one.\n\n"
        "cua-lt ends as PROGRAM does. 125 means that cua-lt failed, 126 that PROGRAM could not run "
        "and 127 that it was not found.",
    .options = (const CuaOption *const[]){cua_selecting_options, cua_ltrace_output_options,
                                          own_options, cua_keeping_options, NULL},
    .wraps = TRUE,
    .error_status = CUA_STATUS_FAILED,
    .run = run,
};
