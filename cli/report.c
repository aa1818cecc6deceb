/* cua report: the analysis of saved traces. */
#include "analyzer/report/report.h"
#include "analyzer/diff/segments.h"
#include "cli/command.h"
#include "cli/traces.h"

static int json;
static guint64 top;
static int sort;
static CuaReportOptions options;

static gboolean add_category(const char *word, GError **error)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (CuaCategory i = 0; i < CUA_CATEGORY_COUNT; i++) {
        if (g_str_equal(word, cua_category_name(i))) {
            options.categories |= 1U << i;
            return TRUE;
        }
        g_string_append_printf(all, "%s%s", i ? ", " : "", cua_category_name(i));
    }
    g_set_error(error, CUA_CLI_ERROR, 0, "'%s' is not a category; choose from %s", word, all->str);
    return FALSE;
}

static gboolean parse_categories(const char *text, GError **error)
{
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    if (!words[0])
        return add_category("", error);
    for (char **word = words; *word; word++)
        if (!add_category(g_strstrip(*word), error))
            return FALSE;
    return TRUE;
}

static int run(char **operands, GError **error)
{
    options.top = MIN(top, G_MAXINT);
    options.sort = sort;
    const char *const *paths = cua_traces_paths(operands);
    g_autoptr(CuaReport) report = cua_report_read(paths, &options, error);
    if (!report)
        return CUA_STATUS_ERROR;
    g_autoptr(CuaSegments) segments = NULL;
    if (paths[1] && cua_report_timeline(report)->run.flags & CUA_RUN_ATTACHED) {
        segments = cua_segments_read(paths, error);
        if (*error)
            return CUA_STATUS_ERROR;
    }
    if (json) {
        json_auto_t *more =
            segments ? json_pack("{so}", "segments", cua_segments_json(segments)) : NULL;
        cua_report_write_json(report, more, stdout);
    } else {
        cua_report_print(report, stdout);
        if (segments)
            cua_segments_print(segments, options.top, stdout);
    }
    return 0;
}

static const CuaOption report_options[] = {
    {0, "json", CUA_OPTION_FLAG, NULL, "write the report as JSON", &json, NULL},
    {0, "top", CUA_OPTION_NUMBER, "N", "rows per table (default: one screen; in JSON, all)", &top,
     NULL},
    {0, "sort", CUA_OPTION_CHOICE, CUA_SORT_KEYS, "what to rank functions by (total)", &sort, NULL},
    {0, "only", CUA_OPTION_TEXT, "CATEGORY,...",
     "the verdict and the hot spots of these categories, in every thread", NULL, parse_categories},
    {0, "pid", CUA_OPTION_NUMBER, "N", "analyse this process", &options.filter.pid, NULL},
    {0, "tid", CUA_OPTION_NUMBER, "N", "analyse this thread", &options.filter.tid, NULL},
    {0, "from", CUA_OPTION_DURATION, "D", "start this long after the start of the trace",
     &options.filter.from_ns, NULL},
    {0, "to", CUA_OPTION_DURATION, "D", "stop this long after the start of the trace",
     &options.filter.to_ns, NULL},
    {0},
};

const CuaCommand cua_command_report = {
    .name = "cua report",
    .operands = "[TRACE...]",
    .summary = "say where the time of a saved trace went",
    .description =
        "Prints the verdict, the breakdown along the critical path, the phases, the hot spots, "
        "the commands, the process tree, the threads and the probed functions. TRACE defaults "
        "to " CUA_DEFAULT_TRACE ".\n\n"
        "Several traces are read as one timeline. If they are segments of a rotated recording, "
        "the report also points out the ones that differ from the rest, and why.\n\n"
        "The categories are cpu, runqueue, load, sleep, file, pipe, socket, dns, lock, child, "
        "terminal and other.",
    .options = (const CuaOption *const[]){report_options, NULL},
    .error_status = CUA_STATUS_ERROR,
    .run = run,
};
