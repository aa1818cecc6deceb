/* Makes a stopped thread run a system call or a function, and leaves it as it was.
 *
 * No text is written, since other threads run it: a system call instruction is borrowed from the
 * vDSO. Signals stay pending meanwhile. The thread ends up settled, so a system call that it was
 * in is restarted as if nothing had happened. It must not be stopped inside a system call. */
#pragma once
#include "tracer/ptrace/tracee.h"
#include "tracer/space.h"

/* Whether a seccomp filter that could kill it for our calls is absent, or can be suspended. */
gboolean cua_inject_is_safe(CuaTracee *tracee);
/* Takes the filters that the thread has now for harmless, as its loader is about to get by them. */
void cua_inject_trust_filters(CuaTracee *tracee);
/* The address of a system call instruction, or 0. */
guint64 cua_inject_gadget(CuaTracee *tracee);
/* Returns the call's result, which is a negated errno on failure. */
gint64 cua_inject_syscall(CuaTracee *tracee, guint64 number,
                          const guint64 arguments[CUA_ARGUMENT_COUNT]);
/* Room for `size` bytes on the thread's stack that its code is not using; 0 on failure. */
guint64 cua_inject_room(const CuaTracee *tracee, gsize size);

typedef struct {
    CuaDriver driver;
    CuaTracee *tracee;
} CuaInjector;

CuaInjector cua_injector(CuaTracee *tracee);
