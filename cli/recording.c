#include "cli/recording.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "analyzer/calls/fold.h"
#include "format/step_groups.h"

static CuaSelection *selection;
static int no_default_selection, external, probe_mode, keep_arguments, keep_secrets;
static guint64 min_duration_ns, max_size_bytes = 2ULL << 30, threshold_ns = 1000000;

static CuaSelection *the_selection(void)
{
    if (!selection)
        selection = cua_selection_new();
    return selection;
}

static gboolean add_list(const char *path, GError **error)
{
    return cua_selection_add_list(the_selection(), path, error);
}

static gboolean add_calls_from(const char *pattern, GError **error)
{
    return cua_selection_add_rule(the_selection(), 'e', pattern, error);
}

gboolean cua_recording_select(const char *pattern, GError **error)
{
    return cua_selection_add_rule(the_selection(), 'x', pattern, error);
}

static gboolean add_calls_into(const char *pattern, GError **error)
{
    return cua_selection_add_rule(the_selection(), 'l', pattern, error);
}

const CuaOption cua_selecting_options[] = {
    {'E', NULL, CUA_OPTION_FILE, "FILE",
     "time the functions listed in FILE, whoever calls them; repeatable; - is stdin", NULL,
     add_list},
    {'e', NULL, CUA_OPTION_TEXT, "PATTERN",
     "time imported functions that match, as in ltrace; @LIBRARY is the caller", NULL,
     add_calls_from},
    {'x', NULL, CUA_OPTION_TEXT, "PATTERN",
     "time functions that match, whoever calls them; @LIBRARY defines them", NULL,
     cua_recording_select},
    {'l', "library", CUA_OPTION_TEXT, "PATTERN", "time calls into the libraries that match", NULL,
     add_calls_into},
    {'L', NULL, CUA_OPTION_FLAG, NULL, "do not assume -e @MAIN", &no_default_selection, NULL},
    {0, "external", CUA_OPTION_FLAG, NULL, "only calls that enter a library from outside it",
     &external, NULL},
    {0, "probe", CUA_OPTION_CHOICE, "auto|breakpoint",
     "breakpoint uses ptrace alone and loads nothing into the program", &probe_mode, NULL},
    {0},
};

const CuaOption cua_keeping_options[] = {
    {0, "args", CUA_OPTION_FLAG, NULL, "keep the argument and result registers in the trace",
     &keep_arguments, NULL},
    {0, "min-duration", CUA_OPTION_DURATION, "D",
     "count and sum shorter calls, but give them no line and no event", &min_duration_ns, NULL},
    {0, "max-size", CUA_OPTION_SIZE, "SIZE", "past this trace size, only count and sum calls (2G)",
     &max_size_bytes, NULL},
    {0, "keep-secrets", CUA_OPTION_FLAG, NULL,
     "do not mask passwords and tokens in arguments and URLs", &keep_secrets, NULL},
    {0},
};

const CuaOption cua_waiting_options[] = {
    {0, "threshold", CUA_OPTION_DURATION, "D",
     "record waits of at least this length one by one, and sum the others (1ms)", &threshold_ns,
     NULL},
    {0},
};

static CuaRecording *recording_of(CuaSink *saving)
{
    return (CuaRecording *)((char *)saving - G_STRUCT_OFFSET(CuaRecording, saving));
}

/* Registers that only the call log wants stay out of the trace: they may hold secrets. */
static void save(CuaSink *sink, const CuaEvent *event)
{
    CuaRecording *recording = recording_of(sink);
    CuaSink *out = cua_trace_writer_sink(recording->writer);
    if (event->kind == CUA_EVENT_CALLS && recording->options.arguments && !keep_arguments)
        cua_steps_put_without_registers(out, &event->calls);
    else
        out->put(out, event);
}

static void flush_saved(CuaSink *sink)
{
    cua_sink_flush(cua_trace_writer_sink(recording_of(sink)->writer));
}

static void watch_size(CuaSink *sink, const CuaEvent *event)
{
    CuaRecording *recording =
        (CuaRecording *)((char *)sink - G_STRUCT_OFFSET(CuaRecording, watching));
    if (event->kind == CUA_EVENT_CALLS &&
        cua_trace_writer_size_bytes(recording->writer) > recording->max_size_bytes)
        cua_fold_everything(recording->fold);
}

gboolean cua_recording_has_list(void)
{
    return selection && cua_selection_has_list(selection);
}

gboolean cua_recording_open(CuaRecording *recording, gboolean assume_main, const char *trace_path,
                            GError **error)
{
    if (assume_main && !selection && !no_default_selection && !add_calls_from("@MAIN", error))
        return FALSE;
    if (selection && !cua_selection_check(selection, error))
        return FALSE;
    *recording = (CuaRecording){.options = {.selection = selection,
                                            .breakpoints = probe_mode != 0,
                                            .external = external,
                                            .arguments = keep_arguments && selection,
                                            .keep_secrets = keep_secrets,
                                            .threshold_ns = threshold_ns},
                                .max_size_bytes = max_size_bytes,
                                .saving = {save, flush_saved},
                                .watching = {watch_size, NULL}};
    if (trace_path) {
        recording->writer = cua_trace_writer_open(trace_path, CUA_TRACE_RECORD, error);
        if (!recording->writer)
            return FALSE;
    }
    cua_tee_init(&recording->kept);
    cua_tee_init(&recording->all);
    recording->fold = cua_fold_new(&recording->kept.sink, min_duration_ns);
    cua_tee_add(&recording->all, cua_fold_sink(recording->fold));
    if (recording->writer) {
        cua_tee_add(&recording->kept, &recording->saving);
        cua_tee_add(&recording->all, &recording->watching);
    }
    return TRUE;
}

CuaSink *cua_recording_new_filter(CuaSink *out)
{
    return cua_fold_sink(cua_fold_new(out, min_duration_ns));
}

void cua_recording_free_filter(CuaSink *filter)
{
    cua_fold_free((CuaFold *)filter);
}

gboolean cua_recording_close(CuaRecording *recording)
{
    g_autoptr(GError) error = NULL;
    cua_fold_free(recording->fold);
    g_clear_pointer(&selection, cua_selection_free);
    if (!recording->writer || cua_trace_writer_close(recording->writer, &error))
        return TRUE;
    cua_command_complain("cua", error->message);
    return FALSE;
}

int cua_exit_like(int wait_status, const GError *error)
{
    if (error)
        return error->domain == CUA_TRACER_ERROR ? error->code : CUA_STATUS_FAILED;
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    fflush(NULL);
    /* A core of ours would only replace the command's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    raise(number);
    return 128 + number;
}
