#include "cli/browser.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"

struct CuaBrowser {
    char *path;
};

typedef struct {
    GPid pid;
    guint port;
} Launch;

static void explain(const char *cause, guint port)
{
    fprintf(stderr,
            "cua view: no browser was started (%s); open the address above yourself, from "
            "another machine through: ssh -L %u:127.0.0.1:%u %s\n",
            cause, port, port, g_get_host_name());
}

static void *watch_launch(void *data)
{
    g_autofree Launch *launch = data;
    int status;
    g_autoptr(GError) error = NULL;
    if (waitpid(launch->pid, &status, 0) > 0 && !g_spawn_check_wait_status(status, &error))
        explain(error->message, launch->port);
    return NULL;
}

/* The browser must not inherit our blocked signals, nor end at our Ctrl-C. */
static void detach_child(void *data G_GNUC_UNUSED)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
}

static gboolean write_redirect(CuaBrowser *browser, const char *url, GError **error)
{
    int file = g_file_open_tmp("cua-view-XXXXXX.html", &browser->path, error);
    if (file < 0)
        return FALSE;
    int written =
        dprintf(file, "<!doctype html><meta http-equiv=refresh content=\"0;url=%s\">\n", url);
    if (written < 0)
        g_set_error(error, CUA_CLI_ERROR, 0, "cannot write %s: %s", browser->path,
                    g_strerror(errno));
    close(file);
    return written >= 0;
}

static gboolean start(CuaBrowser *browser, const char *url, GPid *pid, GError **error)
{
    const char *command = g_getenv("BROWSER") ?: "";
    if (!*command && !g_getenv("DISPLAY") && !g_getenv("WAYLAND_DISPLAY")) {
        g_set_error(error, CUA_CLI_ERROR, 0, "there is no display");
        return FALSE;
    }
    if (!write_redirect(browser, url, error))
        return FALSE;
    g_autofree char *quoted = g_shell_quote(browser->path);
    g_autofree char *line = g_strjoin(" ", *command ? command : "xdg-open", quoted, NULL);
    g_auto(GStrv) argv = NULL;
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                        G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
    return g_shell_parse_argv(line, NULL, &argv, error) &&
           g_spawn_async(NULL, argv, NULL, flags, detach_child, NULL, pid, error);
}

CuaBrowser *cua_browser_open(const char *url, guint port)
{
    g_autoptr(CuaBrowser) browser = g_new0(CuaBrowser, 1);
    g_autoptr(GError) error = NULL;
    Launch launch = {.port = port};
    if (!start(browser, url, &launch.pid, &error)) {
        explain(error->message, port);
        return NULL;
    }
    g_thread_unref(g_thread_new("browser", watch_launch, g_memdup2(&launch, sizeof launch)));
    return g_steal_pointer(&browser);
}

void cua_browser_free(CuaBrowser *browser)
{
    if (browser->path)
        unlink(browser->path);
    g_free(browser->path);
    g_free(browser);
}
