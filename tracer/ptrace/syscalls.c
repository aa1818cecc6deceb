#include "tracer/ptrace/syscalls.h"

#include <sys/syscall.h>

#include "tracer/ptrace/restart.h"
#include "tracer/ptrace/signals.h"
#include "tracer/ptrace/sigtrap.h"
#include "tracer/waits/waits.h"

static CuaWaits *exact_waits(const CuaTracee *tracee)
{
    const CuaSession *session = tracee->ptracer->session;
    return tracee->thread && session->options.exact ? session->waits : NULL;
}

static void enter(CuaTracee *tracee, const struct __ptrace_syscall_info *info, guint64 time_ns)
{
    tracee->syscall = (gint64)info->entry.nr;
    tracee->syscall_ns = time_ns;
    tracee->wakeable_ns = tracee->resumed_ns;
    memcpy(tracee->syscall_arguments, info->entry.args, sizeof tracee->syscall_arguments);
    cua_sigtrap_syscall_entered(tracee);
    if (exact_waits(tracee))
        cua_waits_syscall_entered(exact_waits(tracee), tracee->thread, info->entry.nr,
                                  tracee->syscall_arguments, info->stack_pointer,
                                  info->instruction_pointer, time_ns);
}

static void leave(CuaTracee *tracee, gint64 result, guint64 time_ns)
{
    if (exact_waits(tracee)) {
        cua_waits_syscall_left(exact_waits(tracee), tracee->thread, result, time_ns);
        cua_cost_add_syscall(&tracee->ptracer->cost, time_ns - tracee->syscall_ns);
    }
    cua_sigtrap_syscall_left(tracee, result);
    if (tracee->syscall == SYS_rt_sigreturn)
        cua_signals_handler_returned(tracee);
    cua_restart_syscall_left(tracee, result);
    if (tracee->syscalls_to_follow && --tracee->syscalls_to_follow == 0)
        cua_signals_forget_handlers(tracee);
    tracee->syscall = -1;
}

void cua_syscalls_take(CuaTracee *tracee, guint64 time_ns)
{
    struct __ptrace_syscall_info info;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof info, &info) <= 0)
        return;
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY)
        enter(tracee, &info, time_ns);
    else if (info.op == PTRACE_SYSCALL_INFO_EXIT && tracee->syscall >= 0)
        leave(tracee, info.exit.rval, time_ns);
}
