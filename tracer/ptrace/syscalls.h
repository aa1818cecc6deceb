/* The system calls of a tracee: all of them with --exact, else only the few that we follow. */
#pragma once
#include "tracer/ptrace/tracee.h"

/* Takes a system call stop. */
void cua_syscalls_take(CuaTracee *tracee, guint64 time_ns);
