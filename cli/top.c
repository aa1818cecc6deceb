/* cua top: the API rankings alone. */
#include <stdio.h>
#include <unistd.h>

#include "analyzer/calls/render.h"
#include "analyzer/calls/tree.h"
#include "cli/command.h"
#include "cli/perf_logs.h"
#include "cli/traces.h"
#include "format/tee.h"

enum { DEFAULT_ROWS = 20, DEFAULT_GROUP_ROWS = 6, DEFAULT_TREE_ROWS = 30 };

/* In the order of the words of --by. */
enum { BY_NOTHING = -1, BY_LIBRARY, BY_CALLER, BY_THREAD, BY_FIRST_ARGUMENT };

#define NOT_GIVEN G_MAXUINT64

static int sort_key = CUA_SORT_TOTAL, by = BY_NOTHING, as_tree;
static guint64 rows = NOT_GIVEN;
static CuaFilter filter;

static const CuaOption options[] = {
    {0, "sort", CUA_OPTION_CHOICE, CUA_SORT_KEYS, "what to rank by (total)", &sort_key, NULL},
    {'n', "top", CUA_OPTION_NUMBER, "N", "how many rows (20; 0 for all)", &rows, NULL},
    {0, "by", CUA_OPTION_CHOICE, "library|caller|thread|arg0|arg1|arg2|arg3|arg4|arg5",
     "group the calls; an argument needs a trace recorded with --args", &by, NULL},
    {0, "tree", CUA_OPTION_FLAG, NULL, "show which functions called which", &as_tree, NULL},
    {0, "pid", CUA_OPTION_NUMBER, "N", "only this process", &filter.pid, NULL},
    {0, "tid", CUA_OPTION_NUMBER, "N", "only this thread", &filter.tid, NULL},
    {0, "from", CUA_OPTION_DURATION, "D", "only from this long after the start", &filter.from_ns,
     NULL},
    {0, "to", CUA_OPTION_DURATION, "D", "only up to this long after the start", &filter.to_ns,
     NULL},
    {0},
};

static gboolean refuse(GError **error, const char *why)
{
    g_set_error_literal(error, CUA_CLI_ERROR, 0, why);
    return FALSE;
}

static gboolean check_options(GError **error)
{
    if (as_tree && by != BY_NOTHING)
        return refuse(error, "--tree and --by are two ways to group the calls; give one");
    if (filter.to_ns && filter.to_ns <= filter.from_ns)
        return refuse(error, "--to must be later than --from");
    return TRUE;
}

static gboolean check_options_for_logs(GError **error)
{
    if (as_tree || (by != BY_NOTHING && by != BY_CALLER) || sort_key == CUA_SORT_SELF ||
        filter.pid || filter.tid || cua_filter_has_window(&filter))
        return refuse(error, "[perf] lines hold only a caller, a symbol and a duration, which is "
                             "too little for these options; record with cua-lt --save TRACE");
    return TRUE;
}

static gboolean read_input(char **operands, CuaSink *sink, gboolean *are_logs, GError **error)
{
    const char *const *paths = cua_traces_paths(operands);
    *are_logs = cua_perf_logs_is_log(paths[0]);
    for (guint i = 1; paths[i]; i++) {
        gboolean is_log = cua_perf_logs_is_log(paths[i]);
        if (is_log != *are_logs && access(paths[is_log ? 0 : i], R_OK) == 0) {
            g_set_error(error, CUA_CLI_ERROR, 0,
                        "%s is a log and %s is not; give either logs or traces",
                        paths[is_log ? i : 0], paths[is_log ? 0 : i]);
            return FALSE;
        }
    }
    if (!*are_logs)
        return cua_trace_read(paths, sink, NULL, error);
    return check_options_for_logs(error) && cua_perf_logs_read(paths, sink, error);
}

static CuaGrouping grouping(void)
{
    if (by >= BY_FIRST_ARGUMENT)
        return CUA_BY_ARGUMENT + (by - BY_FIRST_ARGUMENT);
    return by == BY_CALLER ? CUA_BY_CALLER : by == BY_THREAD ? CUA_BY_THREAD : CUA_BY_FUNCTION;
}

static gboolean check_arguments(const CuaRanking *ranking, GError **error)
{
    if (by < BY_FIRST_ARGUMENT || !ranking->calls)
        return TRUE;
    for (guint i = 0; i < ranking->groups->len; i++)
        if (!g_str_equal(g_array_index(ranking->groups, CuaApi, i).group, CUA_NO_ARGUMENTS))
            return TRUE;
    return refuse(error, "the trace holds no arguments; record it with --args");
}

static void print(const CuaRanking *ranking, const CuaTree *tree)
{
    CuaStyle style = cua_style_for(STDOUT_FILENO);
    g_autoptr(GString) out = g_string_new(NULL);
    guint usual = tree ? DEFAULT_TREE_ROWS : by == BY_NOTHING ? DEFAULT_ROWS : DEFAULT_GROUP_ROWS;
    guint top = rows == NOT_GIVEN ? usual : rows;
    gboolean any_rough;
    if (tree)
        any_rough = cua_tree_render(tree, out, &style, ranking, top);
    else if (by == BY_NOTHING)
        any_rough = cua_render_apis(out, &style, ranking, top);
    else if (by == BY_LIBRARY)
        any_rough = cua_render_by_library(out, &style, ranking, top);
    else
        any_rough = cua_render_groups(out, &style, ranking, top);
    if (any_rough)
        cua_render_rough(out, &style, ranking);
    cua_render_gaps(out, &style, ranking, top);
    cua_render_notes(out, &style, ranking->names);
    fputs(out->str, stdout);
}

static int run(char **operands, GError **error)
{
    if (!check_options(error))
        return CUA_STATUS_ERROR;
    g_autoptr(CuaNames) names = cua_names_new();
    g_autoptr(CuaStats) stats = cua_stats_new(names, &filter, grouping(), 1);
    g_autoptr(CuaTree) tree = as_tree ? cua_tree_new(names, &filter) : NULL;
    CuaTee tee;
    cua_tee_init(&tee);
    cua_tee_add(&tee, &names->sink);
    cua_tee_add(&tee, cua_stats_sink(stats));
    if (tree)
        cua_tee_add(&tee, cua_tree_sink(tree));

    gboolean are_logs;
    if (!read_input(operands, &tee.sink, &are_logs, error))
        return CUA_STATUS_ERROR;
    g_autoptr(CuaRanking) ranking = cua_stats_rank(stats, sort_key);
    ranking->flat = are_logs;
    if (!check_arguments(ranking, error))
        return CUA_STATUS_ERROR;
    print(ranking, tree);
    return 0;
}

const CuaCommand cua_command_top = {
    .name = "cua top",
    .operands = "[TRACE...]",
    .summary = "rank the probed functions, or show them as a call tree",
    .description = "Ranks the functions whose calls a trace holds (" CUA_DEFAULT_TRACE
                   " by default). Durations are net of the cost of cua's probes.\n\n"
                   "In place of traces it takes logs that hold the [perf] lines of cua-lt -E, "
                   "among any other output. - is stdin.",
    .options = (const CuaOption *const[]){options, NULL},
    .error_status = CUA_STATUS_ERROR,
    .run = run,
};
