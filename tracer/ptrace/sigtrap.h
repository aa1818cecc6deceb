/* Hides from the program what our traps do to its own SIGTRAP.
 *
 * When an int3 runs while SIGTRAP is blocked or ignored, the kernel unblocks it and resets its
 * handler before it tells the tracer, so both must be known beforehand. Stopping at every system
 * call would be slow. Instead the places in the C library, or in a program that has none, that call
 * rt_sigprocmask and rt_sigaction get a breakpoint, and only those calls are followed.
 *
 * The mask is put back at each trap. The handler is put back only when that would show: before a
 * SIGTRAP is delivered, in the result of a query, and when we leave. */
#pragma once
#include <signal.h>

#include "tracer/ptrace/tracee.h"

/* Sets the breakpoints in those modules of `maps` that lack them. */
void cua_sigtrap_watch(CuaTracee *tracee, const CuaMaps *maps);
/* Learns the handler of a process that has hit none of our traps yet. If it has one, the tracee
 * must be settled. */
void cua_sigtrap_learn_action(CuaTracee *tracee);
/* Takes the blocked signals of a thread that ran before we came. */
void cua_sigtrap_learn_mask(CuaTracee *tracee, guint64 mask);
void cua_sigtrap_after_exec(CuaTracee *tracee);

/* Whether, as far as is known without a system call, it is neither handled, ignored nor blocked. */
gboolean cua_sigtrap_is_unused(const CuaTracee *tracee);
gboolean cua_sigtrap_is_blocked(const CuaTracee *tracee);
/* Call this at each of our traps. */
void cua_sigtrap_restore_mask(const CuaTracee *tracee);
/* Puts the handler back if it has been lost, and returns whether it had. A signal that the tracee
 * was about to get is then reported again. */
gboolean cua_sigtrap_restore_action(CuaTracee *tracee);
/* The program is about to get a SIGTRAP of its own. Returns FALSE if that has to wait. */
gboolean cua_sigtrap_prepare_delivery(CuaTracee *tracee, const siginfo_t *info);

void cua_sigtrap_syscall_entered(CuaTracee *tracee);
void cua_sigtrap_syscall_left(CuaTracee *tracee, gint64 result);
