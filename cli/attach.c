/* cua attach. */
#include <stdio.h>

#include "analyzer/diff/segments.h"
#include "analyzer/text.h"
#include "cli/live.h"
#include "cli/recording.h"
#include "cli/traces.h"
#include "cli/units.h"
#include "format/rotate.h"
#include "tracer/attach.h"

/* Segments are cut when the recorder flushes, which it does this often. */
enum { SHORTEST_SEGMENT_NS = 50 * 1000 * 1000 };

static int quiet, exact;
static guint64 duration_ns;
static CuaRotation rotation = {.path = CUA_DEFAULT_TRACE};

static gboolean parse_span(const char *text, guint64 least_ns, guint64 *ns, GError **error)
{
    if (!cua_parse_duration(text, ns, error))
        return FALSE;
    if (*ns < least_ns)
        g_set_error(error, CUA_CLI_ERROR, 0, "'%s' is too short; give at least %s", text,
                    cua_text_duration(least_ns).text);
    return *ns >= least_ns;
}

static gboolean parse_duration(const char *text, GError **error)
{
    return parse_span(text, 1, &duration_ns, error);
}

static gboolean parse_rotate(const char *text, GError **error)
{
    return parse_span(text, SHORTEST_SEGMENT_NS, &rotation.duration_ns, error);
}

static gboolean parse_keep(const char *text, GError **error)
{
    if (g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &rotation.keep, NULL))
        return TRUE;
    g_set_error(error, CUA_CLI_ERROR, 0, "'%s' is not a number of segments, such as 10", text);
    return FALSE;
}

static gboolean parse_rotate_calls(const char *text, GError **error)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 1, G_MAXUINT64, &rotation.calls, NULL)) {
        g_set_error(error, CUA_CLI_ERROR, 0,
                    "'%s' is not a function and a number of calls, such as handle_message:100",
                    text);
        return FALSE;
    }
    g_autofree char *symbol = g_strndup(text, colon - text);
    rotation.symbol = g_intern_string(symbol);
    return TRUE;
}

static const CuaOption own_options[] = {
    {'o', "output", CUA_OPTION_FILE, "TRACE",
     "where the trace goes (" CUA_DEFAULT_TRACE "); segments get a number before its extension",
     &rotation.path, NULL},
    {'q', "quiet", CUA_OPTION_FLAG, NULL, "show no summary and print no report", &quiet, NULL},
    {0, "duration", CUA_OPTION_DURATION, "D", "end the recording after this long", NULL,
     parse_duration},
    {0, "exact", CUA_OPTION_FLAG, NULL,
     "time each system call through ptrace, which stops the thread twice for it", &exact, NULL},
    {0, "rotate", CUA_OPTION_DURATION, "D", "start a new segment, a whole trace, this often", NULL,
     parse_rotate},
    {0, "rotate-calls", CUA_OPTION_TEXT, "SYMBOL:N",
     "start a new segment after every N calls of SYMBOL", NULL, parse_rotate_calls},
    {0, "keep", CUA_OPTION_NUMBER, "N", "delete all but the last N segments", NULL, parse_keep},
    {0},
};

static gboolean rotates(void)
{
    return rotation.duration_ns || rotation.symbol;
}

static gboolean check_usage(char **operands, pid_t *pid, GError **error)
{
    guint64 number;
    if (!operands[0] || operands[1])
        g_set_error_literal(error, CUA_CLI_ERROR, 0, "give one process id; see cua attach --help");
    else if (!g_ascii_string_to_unsigned(operands[0], 10, 1, G_MAXINT, &number, NULL))
        g_set_error(error, CUA_CLI_ERROR, 0,
                    "'%s' is not a process id; look one up with pgrep NAME", operands[0]);
    else if (rotation.duration_ns && rotation.symbol)
        g_set_error_literal(error, CUA_CLI_ERROR, 0, "give --rotate or --rotate-calls, not both");
    else if (rotation.keep && !rotates())
        g_set_error_literal(error, CUA_CLI_ERROR, 0,
                            "--keep counts segments, so it needs --rotate or --rotate-calls");
    else
        *pid = (pid_t)number;
    return !*error;
}

/* The function that is counted has to be probed. -x can name it, unless it is demangled. */
static gboolean select_counted_function(GError **error)
{
    if (!rotation.symbol)
        return TRUE;
    if (g_regex_match_simple("^[\\w.$]+$", rotation.symbol, 0, 0))
        return cua_recording_select(rotation.symbol, error);
    if (!cua_recording_has_list())
        g_set_error(error, CUA_CLI_ERROR, 0,
                    "--rotate-calls: give '%s' by its mangled name, or list it with -E as well",
                    rotation.symbol);
    return !*error;
}

/* With -q no report shows the notes, and one of them may be that the process has ended. */
static void print_note(CuaSink *sink G_GNUC_UNUSED, const CuaEvent *event)
{
    if (event->kind == CUA_EVENT_NOTE)
        cua_command_complain("cua attach", event->note.text);
}

/* A report's memory grows with what it has seen, so the live one starts over with each segment. */
static CuaSink *show_next_segment(void *data)
{
    CuaLive *live = data;
    g_clear_pointer(&live->report, cua_report_free);
    live->report = cua_report_new(NULL);
    live->segment++;
    return cua_report_sink(live->report);
}

static gboolean record(CuaRecording *recording, pid_t pid, CuaLive *live, GError **error)
{
    static CuaSink notes = {print_note, NULL};
    if (quiet)
        cua_tee_add(&recording->kept, &notes);
    if (live)
        cua_tee_add(&recording->kept, &live->sink);
    recording->options.waits = TRUE;
    recording->options.exact = exact;
    gboolean recorded =
        cua_record_process(&recording->options, pid, duration_ns, &recording->all.sink, error);
    if (live)
        cua_live_erase(live);
    return recorded;
}

static gboolean record_whole(CuaRecording *recording, pid_t pid, CuaLive *live, GError **error)
{
    g_autoptr(CuaReport) report = quiet ? NULL : cua_report_new(NULL);
    if (report)
        cua_tee_add(&recording->kept, cua_report_sink(report));
    if (live)
        live->report = report;
    if (!record(recording, pid, live, error))
        return FALSE;
    if (report && cua_report_finish(report, NULL))
        cua_report_print(report, stderr);
    return TRUE;
}

static gboolean report_segments(GStrv paths, GError **error)
{
    g_autoptr(CuaReport) report = cua_report_read(cua_traces_paths(paths), NULL, error);
    if (!report)
        return FALSE;
    cua_report_print(report, stderr);
    guint count = g_strv_length(paths);
    g_autoptr(CuaSegments) segments =
        count > 1 ? cua_segments_read((const char *const *)paths, error) : NULL;
    if (*error)
        return FALSE;
    if (segments)
        cua_segments_print(segments, 0, stderr);
    g_autofree char *first = cua_text_safe(paths[0]);
    g_autofree char *last = cua_text_safe(paths[count - 1]);
    if (count == 1)
        fprintf(stderr, "\nThe only segment is %s.\n", first);
    else
        fprintf(stderr, "\nThe %s segments are %s to %s.\n", cua_text_count(count).text, first,
                last);
    return TRUE;
}

static gboolean record_segments(CuaRecording *recording, pid_t pid, CuaLive *live, GError **error)
{
    rotation.observe = live ? show_next_segment : NULL;
    rotation.data = live;
    rotation.new_filter = cua_recording_new_filter;
    rotation.free_filter = cua_recording_free_filter;
    rotation.max_size_bytes = recording->max_size_bytes;
    CuaRotator *rotator = cua_rotator_new(&rotation, error);
    if (!rotator)
        return FALSE;
    cua_tee_add(&recording->all, cua_rotator_sink(rotator));
    gboolean recorded = record(recording, pid, live, error);
    g_auto(GStrv) paths = NULL;
    gboolean is_whole = cua_rotator_close(rotator, &paths, recorded ? error : NULL);
    if (live)
        g_clear_pointer(&live->report, cua_report_free);
    return recorded && is_whole && (quiet || report_segments(paths, error));
}

static int run(char **operands, GError **error)
{
    pid_t pid = 0;
    CuaRecording recording;
    if (!check_usage(operands, &pid, error) || !select_counted_function(error) ||
        !cua_recording_open(&recording, FALSE, rotates() ? NULL : rotation.path, error))
        return 0;
    CuaLive summary;
    CuaLive *live = !quiet && cua_live_init(&summary) ? &summary : NULL;
    gboolean recorded = rotates() ? record_segments(&recording, pid, live, error)
                                  : record_whole(&recording, pid, live, error);
    return cua_recording_close(&recording) && recorded ? 0 : CUA_STATUS_FAILED;
}

const CuaCommand cua_command_attach = {
    .name = "cua attach",
    .operands = "PID",
    .summary = "record a running process, and leave it as it was",
    .description =
        "Records process PID with its threads and its children, old and new, until Ctrl-C, "
        "SIGTERM, "
        "SIGHUP, the end of --duration or its own end. Then prints the report on stderr.\n\n"
        "By default cua only samples /proc, and never stops the process. With -E or another "
        "selector it times those functions with breakpoints, and with --exact every system call; "
        "both use ptrace.\n\n"
        "--rotate or --rotate-calls, with --keep, make a flight recorder. cua report over its "
        "segments points out those that differ from the rest.\n\n"
        "125 means that cua failed.",
    .options = (const CuaOption *const[]){own_options, cua_waiting_options, cua_selecting_options,
                                          cua_keeping_options, NULL},
    .error_status = CUA_STATUS_FAILED,
    .run = run,
};
