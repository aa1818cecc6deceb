/* cua view: serves the timeline of a trace to a browser, until it is interrupted. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "analyzer/diff/diff.h"
#include "analyzer/web/server.h"
#include "cli/browser.h"
#include "cli/command.h"
#include "cli/traces.h"

static guint64 port;
static int no_open;
static const char *baseline_path;

static const CuaOption options[] = {
    {0, "port", CUA_OPTION_NUMBER, "N", "listen on this port of 127.0.0.1 (any free one)", &port,
     NULL},
    {0, "no-open", CUA_OPTION_FLAG, NULL, "only print the address; start no browser", &no_open,
     NULL},
    {0, "baseline", CUA_OPTION_FILE, "TRACE", "show this run too, on one scale, with the diff",
     &baseline_path, NULL},
    {0},
};

static json_t *compare(const CuaScene *baseline, const CuaScene *scene)
{
    g_autoptr(CuaDiff) diff = cua_diff_new(CUA_DIFF_TOLERANCE);
    cua_diff_add(diff, CUA_DIFF_BASE, baseline->report);
    cua_diff_add(diff, CUA_DIFF_NEW, scene->report);
    return cua_diff_json(diff);
}

/* Returns only if the server did not start. */
static void serve(CuaQueries *queries, GError **error)
{
    /* Blocked before the server's threads start, so that this thread gets them. */
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    const CuaServer *server = cua_server_start(queries, (guint)port, error);
    if (!server)
        return;
    puts(cua_server_url(server));
    fflush(stdout);
    CuaBrowser *browser =
        no_open ? NULL : cua_browser_open(cua_server_url(server), cua_server_port(server));
    fputs("cua view: serving until Ctrl-C\n", stderr);
    int received;
    sigwait(&endings, &received);
    g_clear_pointer(&browser, cua_browser_free);
    exit(0);
}

static int run(char **operands, GError **error)
{
    if (baseline_path && g_file_test(baseline_path, G_FILE_TEST_IS_DIR)) {
        g_set_error(
            error, CUA_CLI_ERROR, 0,
            "--baseline: %s is a folder; name one trace in it, or compare all with cua diff",
            baseline_path);
        return 0;
    }
    if (port > G_MAXUINT16) {
        g_set_error(error, CUA_CLI_ERROR, 0, "--port: ports end at %d", G_MAXUINT16);
        return 0;
    }
    g_autoptr(CuaScene) scene = cua_scene_read(cua_traces_paths(operands), error);
    if (!scene)
        return 0;
    g_autoptr(CuaScene) baseline = NULL;
    json_auto_t *diff = NULL;
    if (baseline_path) {
        baseline = cua_scene_read((const char *[]){baseline_path, NULL}, error);
        if (!baseline)
            return 0;
        diff = compare(baseline, scene);
    }
    g_autoptr(CuaQueries) queries = cua_queries_new(scene, baseline, diff);
    serve(queries, error);
    return 0;
}

const CuaCommand cua_command_view = {
    .name = "cua view",
    .operands = "[TRACE...]",
    .summary = "show the timeline in a browser",
    .description = "Serves one page with the verdict, the timeline and the rankings of TRACE "
                   "(cua.trace), prints its address and opens it. Several traces share one "
                   "timeline. Press ? in the page for its keys.\n\n"
                   "The server listens on loopback only, and the address holds a random token, "
                   "without which nobody can read the trace. For a file that works offline, use "
                   "cua export --format html.",
    .options = (const CuaOption *const[]){options, NULL},
    .error_status = CUA_STATUS_ERROR,
    .run = run,
};
