#include "cli/ltrace_output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/calls/call_log.h"
#include "analyzer/calls/in_order.h"
#include "analyzer/calls/perf_log.h"
#include "analyzer/calls/render.h"
#include "format/tee.h"

enum { MAX_SLOWEST = 1000, MAX_DESTINATIONS = 3 };

static int summary_only, durations, demangled, ids, clock_stamps, relative_stamps;
static const char *log_path, *perf_path;
static guint64 indent, stack_depth, top = 10;

const CuaOption cua_ltrace_output_options[] = {
    {'c', NULL, CUA_OPTION_FLAG, NULL, "no line per call, only the summary", &summary_only, NULL},
    {'o', "output", CUA_OPTION_FILE, "FILE", "write the call log, or with -c its table, to FILE",
     &log_path, NULL},
    {0, "perf", CUA_OPTION_FILE, "FILE", "write the [perf] lines to FILE, not to stderr",
     &perf_path, NULL},
    {0, "top", CUA_OPTION_NUMBER, "N", "rows per ranking (10; 0 for all)", &top, NULL},
    {'C', "demangle", CUA_OPTION_FLAG, NULL, "demangle C++ and Rust names in the lines", &demangled,
     NULL},
    {'T', NULL, CUA_OPTION_FLAG, NULL, "show each call's duration in the call log", &durations,
     NULL},
    {'f', NULL, CUA_OPTION_FLAG, NULL,
     "show thread ids in the call log; threads and children are followed anyway", &ids, NULL},
    {'t', NULL, CUA_OPTION_FLAG, NULL,
     "show the time of day in the call log; -tt with microseconds, -ttt since the epoch",
     &clock_stamps, NULL},
    {'r', NULL, CUA_OPTION_FLAG, NULL, "show the time since the call log's previous line",
     &relative_stamps, NULL},
    {'n', "indent", CUA_OPTION_NUMBER, "N", "indent the call log by N spaces for each level",
     &indent, NULL},
    {'w', "where", CUA_OPTION_NUMBER, "N", "show N frames of each call's stack in the call log",
     &stack_depth, NULL},
    {0},
};

/* A file that lines go to. */
typedef struct {
    CuaLines lines;
    const char *name;
    struct stat status;
} Destination;

struct CuaLtraceOutput {
    CuaTee tee;
    gboolean shows_rankings;
    Destination destinations[MAX_DESTINATIONS]; /* the first is stderr */
    guint destination_count;
    CuaLines *ltrace_lines; /* NULL if ltrace's own output goes nowhere */
    CuaNames *names;
    CuaStats *stats;
    CuaInOrder *order; /* leads to `line_writers` */
    CuaTee line_writers;
    CuaPerfWriter *perf;
    CuaCallLog *log;
};

static gboolean same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static CuaLines *add_destination(CuaLtraceOutput *output, int fd, const char *name)
{
    Destination *destination = &output->destinations[output->destination_count++];
    destination->name = name;
    fstat(fd, &destination->status);
    cua_lines_init(&destination->lines, fd);
    return &destination->lines;
}

/* A file that is open already is shared: a second opening would write over the first. */
static CuaLines *open_destination(CuaLtraceOutput *output, const char *path, GError **error)
{
    struct stat wanted, standard_output;
    gboolean exists = stat(path, &wanted) == 0;
    for (guint i = 0; exists && i < output->destination_count; i++)
        if (same_file(&wanted, &output->destinations[i].status))
            return &output->destinations[i].lines;
    if (exists && fstat(STDOUT_FILENO, &standard_output) == 0 &&
        same_file(&wanted, &standard_output))
        return add_destination(output, STDOUT_FILENO, path);

    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd >= 0)
        return add_destination(output, fd, path);
    g_set_error(error, CUA_CLI_ERROR, 0, "cannot write %s: %s", path, g_strerror(errno));
    return NULL;
}

static gboolean is_heard(const CuaLines *lines)
{
    struct stat status, null;
    return lines && fstat(lines->fd, &status) == 0 &&
           !(stat("/dev/null", &null) == 0 && same_file(&status, &null));
}

static void free_output(CuaLtraceOutput *output)
{
    for (guint i = 0; i < output->destination_count; i++) {
        CuaLines *lines = &output->destinations[i].lines;
        if (lines->fd > STDERR_FILENO)
            close(lines->fd);
        cua_lines_clear(lines);
    }
    g_clear_pointer(&output->log, cua_call_log_free);
    g_clear_pointer(&output->perf, cua_perf_writer_free);
    g_clear_pointer(&output->order, cua_in_order_free);
    cua_stats_free(output->stats);
    cua_names_free(output->names);
    g_free(output);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaLtraceOutput, free_output)

static void start_call_log(CuaLtraceOutput *output)
{
    CuaCallLogOptions options = {
        .demangled = demangled,
        .durations = durations,
        .ids = ids,
        .bare_ids = log_path != NULL,
        .live = isatty(output->ltrace_lines->fd),
        .stamp = relative_stamps ? CUA_STAMP_RELATIVE : MIN(clock_stamps, CUA_STAMP_EPOCH),
        .indent = indent,
        .stack_depth = stack_depth,
    };
    output->log = cua_call_log_new(output->names, output->ltrace_lines, &options);
    cua_tee_add(&output->line_writers, cua_call_log_sink(output->log));
}

CuaLtraceOutput *cua_ltrace_output_open(gboolean has_list, GError **error)
{
    if (summary_only && perf_path) {
        g_set_error(error, CUA_CLI_ERROR, 0,
                    "-c prints no line per call, so --perf would get nothing; leave one out");
        return NULL;
    }
    g_autoptr(CuaLtraceOutput) output = g_new0(CuaLtraceOutput, 1);
    output->shows_rankings = has_list || summary_only;
    output->names = cua_names_new();
    output->stats = cua_stats_new(output->names, NULL, CUA_BY_FUNCTION, top ? top : MAX_SLOWEST);
    cua_tee_init(&output->line_writers);
    cua_tee_init(&output->tee);
    cua_tee_add(&output->tee, &output->names->sink);
    cua_tee_add(&output->tee, cua_stats_sink(output->stats));

    CuaLines *standard_error = add_destination(output, STDERR_FILENO, "stderr");
    CuaLines *ltrace_lines = has_list ? NULL : standard_error;
    CuaLines *perf_lines = has_list ? standard_error : NULL;
    if (log_path && !(ltrace_lines = open_destination(output, log_path, error)))
        return NULL;
    if (perf_path && !(perf_lines = open_destination(output, perf_path, error)))
        return NULL;

    output->ltrace_lines = is_heard(ltrace_lines) ? ltrace_lines : NULL;
    if (!summary_only && output->ltrace_lines)
        start_call_log(output);
    if (!summary_only && is_heard(perf_lines)) {
        output->perf = cua_perf_writer_new(output->names, perf_lines, demangled);
        cua_tee_add(&output->line_writers, cua_perf_writer_sink(output->perf));
    }
    if (output->line_writers.count) {
        output->order = cua_in_order_new(&output->line_writers.sink);
        cua_tee_add(&output->tee, cua_in_order_sink(output->order));
    }
    return g_steal_pointer(&output);
}

CuaSink *cua_ltrace_output_sink(CuaLtraceOutput *output)
{
    return &output->tee.sink;
}

gboolean cua_ltrace_output_wants_arguments(const CuaLtraceOutput *output)
{
    return output->log != NULL;
}

guint cua_ltrace_output_stack_depth(const CuaLtraceOutput *output)
{
    return output->log ? stack_depth : 0;
}

static void summarize(CuaLtraceOutput *output, GString *out, const CuaStyle *style)
{
    g_autoptr(CuaRanking) ranking = cua_stats_rank(output->stats, CUA_SORT_TOTAL);
    if (summary_only && output->ltrace_lines) {
        g_autoptr(GString) table = g_string_new(NULL);
        cua_call_log_table(table, ranking, demangled);
        cua_lines_add(output->ltrace_lines, table);
    }
    if (output->shows_rankings) {
        gboolean any_rough = cua_render_apis(out, style, ranking, top);
        cua_ranking_sort(ranking, CUA_SORT_CALLS);
        any_rough |= cua_render_apis(out, style, ranking, top);
        cua_render_slowest(out, style, ranking, top);
        cua_render_libraries(out, style, ranking, top);
        if (any_rough)
            cua_render_rough(out, style, ranking);
    }
    cua_render_gaps(out, style, ranking, top);
    cua_render_notes(out, style, output->names);
}

static void report_loss(const Destination *destination, GString *out, const CuaStyle *style)
{
    const CuaLines *lines = &destination->lines;
    if (!lines->error)
        return;
    g_autofree char *text = g_strdup_printf(
        "cannot write %s: %s; the last %s line%s lost", destination->name, g_strerror(lines->error),
        cua_text_count(lines->lost_lines).text, lines->lost_lines == 1 ? " was" : "s were");
    cua_style_paragraph(style, out, "cua-lt: ", text);
}

void cua_ltrace_output_close(CuaLtraceOutput *output)
{
    CuaStyle style = cua_style_for(STDERR_FILENO);
    g_autoptr(GString) out = g_string_new(NULL);
    if (output->names->processes->len)
        summarize(output, out, &style);
    if (out->len)
        g_string_prepend_c(out, '\n');
    for (guint i = 0; i < output->destination_count; i++) {
        cua_lines_flush(&output->destinations[i].lines);
        report_loss(&output->destinations[i], out, &style);
    }
    /* What failed earlier may work now, and there is nowhere else to say so. */
    CuaLines *standard_error = &output->destinations[0].lines;
    standard_error->error = 0;
    cua_lines_add(standard_error, out);
    cua_lines_flush(standard_error);
    free_output(output);
}
