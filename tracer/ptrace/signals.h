/* Delivers the program's signals as they would be without us.
 *
 * A handler must see the program's own addresses, since it may unwind, or look up the faulting
 * instruction. So a thread that is about to run a displaced instruction is moved back to the trap,
 * and forward again when the handler returns there; the call is not counted twice. */
#pragma once
#include <signal.h>

#include "tracer/ptrace/tracee.h"

/* Takes a signal-delivery stop that is none of our traps. */
void cua_signals_deliver(CuaTracee *tracee, siginfo_t *info, CuaRegisters *registers,
                         guint64 time_ns);
/* Takes the SIGTRAP stop after a delivery with `entering_handler`. FALSE if it is another one. */
gboolean cua_signals_handler_entered(CuaTracee *tracee, const siginfo_t *info);
/* The tracee is on its way out of rt_sigreturn. */
void cua_signals_handler_returned(CuaTracee *tracee);
/* Stops waiting for the returns of handlers, which longjmp may have left. */
void cua_signals_forget_handlers(CuaTracee *tracee);

/* Moves a thread from our areas to the equivalent place in the program's code, if there is one,
 * and returns whether it is outside now. `undone` gets the detour if it has been moved back. */
gboolean cua_signals_leave_area(CuaTracee *tracee, CuaRegisters *registers,
                                CuaTraceeDetour *undone);
