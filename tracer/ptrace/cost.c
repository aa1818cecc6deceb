#include "tracer/ptrace/cost.h"

#include <stdlib.h>

#include "format/compare.h"

enum { TRAPS_PER_MEASUREMENT = 2048, QUICK_SYSCALL_NS = 100000, PS_PER_NS = 1000 };

static void conclude(CuaTrapCost *cost, CuaSink *sink, CuaProbeKind kind)
{
    qsort(cost->samples_ns, CUA_COST_ROUNDS, sizeof *cost->samples_ns, cua_compare_u64);
    guint64 median_ns = cost->samples_ns[CUA_COST_ROUNDS / 2];
    cost->traps_until_next = TRAPS_PER_MEASUREMENT;
    cost->tid = 0;
    if (MAX(median_ns, cost->trap_ns) - MIN(median_ns, cost->trap_ns) <= cost->trap_ns / 32)
        return;
    cost->trap_ns = median_ns;
    /* A breakpoint's call holds one trap between its timestamps, and another outside them. A jump
     * probe's trap comes before its first timestamp. */
    guint64 inside_ps = kind == CUA_PROBE_BREAKPOINT ? median_ns * PS_PER_NS : 0;
    CUA_PUT(sink, COST, cost, kind, inside_ps, inside_ps + median_ns * PS_PER_NS);
}

gboolean cua_cost_wants_repeat(CuaTrapCost *cost, CuaSink *sink, CuaProbeKind kind, pid_t tid,
                               guint64 time_ns, guint64 *spent_ns)
{
    *spent_ns = 0;
    if (cost->traps_until_next > 0) {
        cost->traps_until_next--;
        return FALSE;
    }
    if (cost->tid && cost->tid != tid)
        return FALSE;
    if (cost->tid)
        *spent_ns = cost->samples_ns[cost->rounds++] = time_ns - cost->last_ns;
    cost->tid = tid;
    cost->last_ns = time_ns;
    if (cost->rounds < CUA_COST_ROUNDS)
        return TRUE;
    cost->rounds = 0;
    conclude(cost, sink, kind);
    return FALSE;
}

void cua_cost_disturbed(CuaTrapCost *cost, pid_t tid)
{
    if (cost->tid == tid)
        cost->tid = 0;
}

void cua_cost_add_syscall(CuaTrapCost *cost, guint64 duration_ns)
{
    cost->syscalls++;
    if (duration_ns < QUICK_SYSCALL_NS) {
        cost->quick_syscalls++;
        cost->quick_syscalls_ns += duration_ns;
    }
}

void cua_cost_note_syscalls(const CuaTrapCost *cost, CuaSession *session)
{
    if (cost->syscalls == 0)
        return;
    double each_us = cost->quick_syscalls
                         ? 2e-3 * (double)cost->quick_syscalls_ns / (double)cost->quick_syscalls
                         : 0;
    g_autofree char *price = each_us > 0
                                 ? g_strdup_printf("about %.0f us a call and %.1f ms in all",
                                                   each_us, each_us * (double)cost->syscalls / 1000)
                                 : g_strdup("some tens of microseconds a call");
    cua_session_note(session, CUA_NOTE_MISSING, 0,
                     "--exact stopped the threads twice for each of %" G_GUINT64_FORMAT
                     " system calls, which cost them %s.",
                     cost->syscalls, price);
}
