/* What a trap costs, measured on the traced threads themselves.
 *
 * The cost depends on where the scheduler has put the thread and us, so it is measured again and
 * again: now and then a thread is sent back to the int3 that it has just hit, a few times over. */
#pragma once
#include <sys/types.h>

#include "tracer/session.h"

enum { CUA_COST_ROUNDS = 15 };

typedef struct {
    guint64 trap_ns; /* from one trap to the next, with nothing between; 0 until measured */
    guint traps_until_next;
    pid_t tid; /* the thread that is being measured, or 0 */
    guint64 last_ns;
    guint rounds;
    guint64 samples_ns[CUA_COST_ROUNDS];

    guint64 syscalls;
    guint64 quick_syscalls; /* which did next to nothing, so their time is that of one stop */
    guint64 quick_syscalls_ns;
} CuaTrapCost;

/* Takes a trap of thread `tid`, and returns whether to have it repeated. Sends a COST for probes of
 * `kind` when the figure has changed. `spent_ns` gets the time that went to the last repeat. */
gboolean cua_cost_wants_repeat(CuaTrapCost *cost, CuaSink *sink, CuaProbeKind kind, pid_t tid,
                               guint64 time_ns, guint64 *spent_ns);
/* Thread `tid` has stopped for something other than a trap. */
void cua_cost_disturbed(CuaTrapCost *cost, pid_t tid);

/* For --exact: takes the time from a system call's first stop to its second. */
void cua_cost_add_syscall(CuaTrapCost *cost, guint64 duration_ns);
/* Sends a NOTE on what those stops have cost, if there were any. */
void cua_cost_note_syscalls(const CuaTrapCost *cost, CuaSession *session);
