/* The system calls of a tracee: those that we follow, and those that we have cut short. */
#pragma once
#include "tracer/ptrace/tracee.h"

/* Takes a system call stop. */
void cua_syscalls_take(CuaTracee *tracee, guint64 time_ns);

/* Takes a signal-delivery stop or a PTRACE_EVENT_STOP. Some calls, such as epoll_wait, fail with
 * EINTR whenever the thread is woken: by us, or by an ignored signal, which only a tracee gets.
 * This has them restarted, unless a handler runs. */
void cua_syscalls_restart(CuaTracee *tracee, CuaRegisters *registers);
