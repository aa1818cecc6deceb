/* cua export: a trace in the format of another tool. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/export/export.h"
#include "analyzer/text.h"
#include "analyzer/web/export.h"
#include "cli/command.h"
#include "cli/traces.h"

#define FORMATS "json|perfetto|chrome|folded|csv|otlp|html"

typedef enum { NO_FORMAT = -1, JSON, PERFETTO, CHROME, FOLDED, CSV, OTLP, HTML } Format;

static int format = NO_FORMAT;
static const char *output_path = "-";

static const CuaOption options[] = {
    {0, "format", CUA_OPTION_CHOICE, FORMATS, "what to write", &format, NULL},
    {'o', "output", CUA_OPTION_FILE, "FILE", "write to FILE, not to stdout", &output_path, NULL},
    {0},
};

static gboolean is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static gboolean check_request(const char *const *paths, GError **error)
{
    if (format == NO_FORMAT) {
        g_set_error(error, CUA_CLI_ERROR, 0, "say what to write: --format " FORMATS);
        return FALSE;
    }
    if (format == PERFETTO && g_str_equal(output_path, "-") && isatty(STDOUT_FILENO)) {
        g_set_error(error, CUA_CLI_ERROR, 0,
                    "a Perfetto trace is not text; name a file for it, as in -o run.pftrace");
        return FALSE;
    }
    for (guint i = 0; paths[i]; i++) {
        if (is_same_file(paths[i], output_path)) {
            g_set_error(error, CUA_CLI_ERROR, 0,
                        "%s is the trace itself, which would be lost; give -o another name",
                        output_path);
            return FALSE;
        }
    }
    return TRUE;
}

static gboolean write_export(const char *const *paths, CuaExportInfo *info, GError **error)
{
    static const CuaExportFormat *const formats[] = {
        [PERFETTO] = &cua_export_perfetto, [CHROME] = &cua_export_chrome,
        [FOLDED] = &cua_export_folded,     [CSV] = &cua_export_csv,
        [OTLP] = &cua_export_otlp,
    };
    if (format == JSON)
        return cua_trace_convert(paths, output_path, TRUE, &info->trace, error);
    g_autoptr(CuaOutput) output = cua_output_open(output_path, error);
    if (!output)
        return FALSE;
    gboolean succeeded = format == HTML ? cua_web_export(paths, output, error)
                                        : cua_export(paths, formats[format], output, info, error);
    return succeeded && cua_output_close(g_steal_pointer(&output), error);
}

static int run(char **operands, GError **error)
{
    const char *const *paths = cua_traces_paths(operands);
    CuaExportInfo info = {0};
    cua_output_clean_up_on_signals();
    if (!check_request(paths, error) || !write_export(paths, &info, error))
        return 0;
    cua_traces_warn(&info.trace);
    if (info.folded_calls > 0 && format != FOLDED)
        fprintf(stderr, "cua: %s call%s that the trace holds only as sums %s left out\n",
                cua_text_count(info.folded_calls).text, cua_text_plural(info.folded_calls),
                info.folded_calls == 1 ? "was" : "were");
    return 0;
}

const CuaCommand cua_command_export = {
    .name = "cua export",
    .operands = "--format FORMAT [TRACE...]",
    .summary = "write a trace in the format of another tool",
    .description =
        "json is the whole trace, which every cua command reads back. perfetto is for "
        "ui.perfetto.dev, and chrome for speedscope and Chrome's trace viewer. folded is the input "
        "of flame graph scripts, csv a table of calls and waits, and otlp a request with "
        "OpenTelemetry spans. html is the page of cua view, as one file that works offline.\n\n"
        "FILE appears only once all of it is written. TRACE is " CUA_DEFAULT_TRACE " by default.",
    .options = (const CuaOption *const[]){options, NULL},
    .error_status = CUA_STATUS_ERROR,
    .run = run,
};
