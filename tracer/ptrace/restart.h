/* Mends the system calls that are cut short because a thread is traced.
 *
 * A thread is woken when we stop it, and by ignored signals, which only a tracee is sent. The
 * kernel restarts most calls by itself. But some, such as epoll_wait, fail with EINTR, and a long
 * write returns what it has done so far. These are set to go on, unless a handler runs.
 * A call that came back early by itself is left alone: a second try could raise a signal, use up
 * an error, or never end. */
#pragma once
#include <signal.h>

#include "tracer/ptrace/tracee.h"

/* Takes a signal-delivery stop. */
void cua_restart_take_signal(CuaTracee *tracee, const siginfo_t *info, gboolean is_caught,
                             CuaRegisters *registers, guint64 time_ns);
/* Takes a PTRACE_EVENT_STOP. */
void cua_restart_mend(CuaTracee *tracee, CuaRegisters *registers, guint64 time_ns);
/* A handler is about to run, which does cut a transfer short. */
void cua_restart_cancel(CuaTracee *tracee, CuaRegisters *registers);
/* Takes the stop at the end of a system call. */
void cua_restart_syscall_left(CuaTracee *tracee, gint64 result);
/* Process `pid` is about to end, and our reaping it sends its parent SIGCHLD. If that is ignored,
 * the thread that it wakes must be the one to take it: were another quicker, it would leave the
 * kernel with EINTR and without a stop. So this reaps while the parent's running threads stand. */
void cua_restart_guard_reaping(CuaPtracer *ptracer, pid_t pid);
