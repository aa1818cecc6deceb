/* The breakpoint recorder proper: turns traps into entries and returns, and sends the thread on. */
#pragma once
#include <signal.h>

#include "tracer/ptrace/tracee.h"

/* Takes a SIGTRAP stop. FALSE if the signal is the program's own. */
gboolean cua_hits_take(CuaTracee *tracee, const siginfo_t *info, CuaRegisters *registers,
                       guint64 time_ns);
/* Keeps a stop that was no part of a probe's calibrated cost out of the open calls. */
void cua_hits_excuse_stop(CuaTracee *tracee, guint64 time_ns);
