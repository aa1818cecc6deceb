#include "tracer/ptrace/refusal.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "tracer/record.h"
#include "tracer/status.h"

gboolean cua_refusal_is_alive(pid_t pid)
{
    CuaStatus status;
    return cua_status_read(pid, &status) &&
           (!cua_status_is_dead(&status) || status.thread_count > 1);
}

static long yama_scope(void)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, NULL, NULL))
        return 0;
    return strtol(text, NULL, 10);
}

static char *explain_tracer(pid_t tracer_pid)
{
    CuaStatus tracer = {.name = "unknown"};
    cua_status_read(tracer_pid, &tracer);
    return g_strdup_printf("is already traced by process %d (%s); detach that first, or use cua "
                           "attach without --exact and a selection, which only samples",
                           tracer_pid, tracer.name);
}

static char *explain_owner(uid_t uid)
{
    const struct passwd *user = getpwuid(uid);
    g_autofree char *name = user ? g_strdup(user->pw_name) : g_strdup_printf("%u", uid);
    return g_strdup_printf("belongs to another user (%s); run cua as that user, or with sudo",
                           name);
}

static char *explain(const CuaStatus *status, int code)
{
    if (status->tracer_pid)
        return explain_tracer(status->tracer_pid);
    if (code != EPERM && code != EACCES)
        return g_strdup_printf("cannot be traced: %s", g_strerror(code));
    long scope = yama_scope();
    if (scope >= 3)
        return g_strdup("cannot be traced, as kernel.yama.ptrace_scope is 3, which holds until the "
                        "next boot; start the program under cua run instead");
    if (geteuid() == 0)
        return g_strdup(
            "cannot be traced, as root lacks CAP_SYS_PTRACE here or ptrace is filtered; "
            "start the container with --cap-add=SYS_PTRACE, or run cua on the host");
    if (status->uid != geteuid())
        return explain_owner(status->uid);
    if (scope > 0)
        return g_strdup_printf("cannot be traced, as kernel.yama.ptrace_scope is %ld; run cua with "
                               "sudo, or allow it: sudo sysctl kernel.yama.ptrace_scope=0",
                               scope);
    return g_strdup("cannot be traced, as it has changed its privileges or turned off core dumps, "
                    "or ptrace is filtered here; run cua with sudo");
}

void cua_refusal_explain(pid_t pid, int code, GError **error)
{
    CuaStatus status;
    if (!cua_status_read(pid, &status)) {
        g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_FAILED,
                    "there is no process %d; look its number up with pgrep NAME", pid);
        return;
    }
    g_autofree char *cause = cua_refusal_is_alive(pid)
                                 ? explain(&status, code)
                                 : g_strdup("has ended, and only waits for its parent to notice");
    g_autofree char *name = g_strescape(status.name, NULL);
    g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_FAILED, "process %d (%s) %s", pid, name, cause);
}
