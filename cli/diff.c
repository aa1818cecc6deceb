/* cua diff: what changed between two recordings, and the gate for CI. */
#include <math.h>

#include "analyzer/diff/diff.h"
#include "cli/command.h"
#include "cli/traces.h"

enum { STATUS_REGRESSED = 1 };

static int json;
static int markdown;
static const char *report_url;
static double tolerance = CUA_DIFF_TOLERANCE;

static gboolean parse_tolerance(const char *text, GError **error)
{
    char *end;
    double percent = g_ascii_strtod(text, &end);
    if (!g_ascii_isdigit(*text) || !g_str_equal(end, "%") || !isfinite(percent)) {
        g_set_error(error, CUA_CLI_ERROR, 0, "'%s' is not a percentage; write it like 20%%", text);
        return FALSE;
    }
    tolerance = percent / 100;
    return TRUE;
}

static int run(char **operands, GError **error)
{
    if (g_strv_length(operands) != 2) {
        g_set_error(error, CUA_CLI_ERROR, 0,
                    "name two traces or folders of traces: cua diff BASE NEW");
        return CUA_STATUS_ERROR;
    }
    if (json && (markdown || report_url)) {
        g_set_error(error, CUA_CLI_ERROR, 0, "choose either --json or --markdown");
        return CUA_STATUS_ERROR;
    }
    const char *const *paths = cua_traces_paths(operands);
    g_autoptr(CuaDiff) diff = cua_diff_new(tolerance);
    if (!cua_diff_add_path(diff, CUA_DIFF_BASE, paths[0], error) ||
        !cua_diff_add_path(diff, CUA_DIFF_NEW, paths[1], error))
        return CUA_STATUS_ERROR;

    if (json) {
        json_auto_t *document = cua_diff_json(diff);
        json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        putchar('\n');
    } else if (markdown || report_url) {
        cua_diff_print_markdown(diff, report_url, stdout);
    } else {
        cua_diff_print(diff, stdout);
    }
    /* A failed write must not pass for a regression. */
    return cua_diff_regressed(diff) && fflush(stdout) == 0 && !ferror(stdout) ? STATUS_REGRESSED
                                                                              : 0;
}

static const CuaOption diff_options[] = {
    {0, "tolerance", CUA_OPTION_TEXT, "PERCENT", "how much a figure may grow (20%)", NULL,
     parse_tolerance},
    {0, "json", CUA_OPTION_FLAG, NULL, "write the diff as JSON", &json, NULL},
    {0, "markdown", CUA_OPTION_FLAG, NULL, "write the diff as a comment for a pull request",
     &markdown, NULL},
    {0, "report-url", CUA_OPTION_TEXT, "URL", "write Markdown that links to this HTML report",
     &report_url, NULL},
    {0},
};

const CuaCommand cua_command_diff = {
    .name = "cua diff",
    .operands = "BASE NEW",
    .summary = "say what changed between two runs, and fail on a regression",
    .description =
        "Compares two traces by phase, category, hot spot, command and probed function. Either "
        "side may be a folder of repeats: its medians are compared, and its spread is the "
        "noise.\n\n"
        "Exits with 1 if the wall time, a phase or a function's total grew by more than the "
        "tolerance and by more than noise (at least 10 ms), with 2 on an error, and else with 0. "
        "Time spent waiting for a core does not count.",
    .options = (const CuaOption *const[]){diff_options, NULL},
    .error_status = CUA_STATUS_ERROR,
    .run = run,
};
