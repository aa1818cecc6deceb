#include "tracer/ptrace/dispatch.h"

#include <sys/wait.h>

#include "tracer/ptrace/exec.h"
#include "tracer/ptrace/family.h"
#include "tracer/ptrace/hits.h"
#include "tracer/ptrace/restart.h"
#include "tracer/ptrace/signals.h"
#include "tracer/ptrace/sigtrap.h"
#include "tracer/ptrace/syscalls.h"

enum {
    STRANGER_PATIENCE_NS = 1000 * 1000 * 1000,
    FREEZE_CHECK_NS = 20 * 1000 * 1000,
    /* How often a thread has to be found in an uninterruptible sleep before we go on without it. */
    FREEZE_CHECKS = 25,
};

static void take_signal(CuaTracee *tracee, gboolean was_stepping, const CuaStop *stop)
{
    CuaRegisters registers;
    siginfo_t info = {.si_signo = WSTOPSIG(stop->status), .si_code = SI_KERNEL};
    if (!cua_registers_get(tracee->tid, &registers))
        return;
    /* Where the program has no use for SIGTRAP, one at our int3 is ours without asking. */
    if (info.si_signo == SIGTRAP && !was_stepping && cua_sigtrap_is_unused(tracee) &&
        cua_hits_take(tracee, &info, &registers, stop->time_ns))
        return;
    if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info) != 0)
        return;
    gboolean is_trap = info.si_signo == SIGTRAP;
    gboolean is_step = is_trap && was_stepping && cua_signals_handler_entered(tracee, &info);
    if (!is_step && is_trap && cua_hits_take(tracee, &info, &registers, stop->time_ns))
        return;
    cua_cost_disturbed(&tracee->ptracer->cost, tracee->tid);
    if (!is_step) {
        cua_signals_deliver(tracee, &info, &registers, stop->time_ns);
    }
    cua_hits_excuse_stop(tracee, stop->time_ns);
}

static void take_event_stop(CuaTracee *tracee, int signal, guint64 time_ns)
{
    CuaPtracer *ptracer = tracee->ptracer;
    CuaGroup *group = tracee->group;
    CuaRegisters registers;
    tracee->settled = TRUE;
    tracee->job_stopped = signal != SIGTRAP;
    if (tracee->is_new)
        tracee->mask = cua_tracee_get_mask(tracee);
    tracee->is_new = FALSE;
    if (cua_registers_get(tracee->tid, &registers))
        cua_restart_mend(tracee, &registers, time_ns);
    if (group->pid == ptracer->session->command_pid && group->job_stopped != tracee->job_stopped)
        ptracer->command_stop = tracee->job_stopped ? signal : 0;
    group->job_stopped = tracee->job_stopped;
}

/* Returns the first stop of a child, if that is due to be handled. */
static CuaStop *take_stop(CuaTracee *tracee, const CuaStop *stop)
{
    gboolean was_stepping = tracee->entering_handler;
    tracee->frozen = tracee->settled = tracee->in_vfork = tracee->entering_handler = FALSE;
    int event = cua_stop_event(stop->status);
    if (!event && WSTOPSIG(stop->status) != CUA_SYSCALL_STOP) {
        take_signal(tracee, was_stepping, stop);
        return NULL;
    }
    cua_cost_disturbed(&tracee->ptracer->cost, tracee->tid);
    if (event == PTRACE_EVENT_STOP) {
        take_event_stop(tracee, WSTOPSIG(stop->status), stop->time_ns);
        return NULL;
    }
    CuaStop *child_stop = NULL;
    if (event == PTRACE_EVENT_EXIT)
        cua_family_exiting(tracee, stop->time_ns);
    else if (event)
        child_stop = cua_family_born(tracee, stop->time_ns);
    else
        cua_syscalls_take(tracee, stop->time_ns);
    cua_hits_excuse_stop(tracee, stop->time_ns);
    return child_stop;
}

static void take_unknown(CuaPtracer *ptracer, const CuaStop *stop)
{
    int event = cua_stop_event(stop->status);
    if (event == PTRACE_EVENT_STOP)
        cua_family_keep_stranger(ptracer, stop);
    else if (event)
        ptrace(PTRACE_CONT, stop->tid, NULL, NULL); /* it was killed before we knew it */
    else
        cua_session_child_changed(ptracer->session, stop->tid, stop->status, &stop->usage);
}

/* Returns what take_stop() does. */
static CuaStop *dispatch_one(CuaPtracer *ptracer, const CuaStop *stop)
{
    CuaTracee *tracee = cua_tracee_find(ptracer, stop->tid);
    CuaStop *child_stop = NULL;
    if (!WIFSTOPPED(stop->status)) {
        cua_cost_disturbed(&ptracer->cost, stop->tid);
        cua_family_died(ptracer, stop);
    } else if (cua_stop_event(stop->status) == PTRACE_EVENT_EXEC) {
        cua_exec_take(ptracer, stop);
    } else if (!tracee) {
        take_unknown(ptracer, stop);
    } else {
        child_stop = take_stop(tracee, stop);
        const CuaGroup *group = tracee->group;
        gboolean is_wanted =
            group->process || group->image || group->adopted || tracee->transferred;
        if (tracee->settled && !is_wanted)
            cua_tracee_detach(tracee);
        else
            cua_tracee_resume(tracee);
    }
    return child_stop;
}

void cua_dispatch(CuaPtracer *ptracer, const CuaStop *stop)
{
    const CuaTracee *tracee = cua_tracee_find(ptracer, stop->tid);
    gboolean is_end =
        !WIFSTOPPED(stop->status) || cua_stop_event(stop->status) == PTRACE_EVENT_EXIT;
    pid_t ending_pid = tracee && is_end ? tracee->group->pid : 0;
    g_autofree CuaStop *child_stop = dispatch_one(ptracer, stop);
    if (child_stop)
        g_free(dispatch_one(ptracer, child_stop));

    const CuaTracee *last = ending_pid ? cua_tracee_find(ptracer, ending_pid) : NULL;
    if (last && last->exiting && last->group->thread_count == 1)
        cua_restart_guard_reaping(ptracer, ending_pid);
}

void cua_dispatch_strangers(CuaPtracer *ptracer)
{
    while (g_hash_table_size(ptracer->strangers) > 0) {
        g_autofree CuaStop *stop =
            cua_family_claim_stranger(ptracer, cua_now_ns() - STRANGER_PATIENCE_NS);
        if (!stop)
            return;
        cua_dispatch(ptracer, stop);
    }
}

static gboolean is_awaited(void *tid G_GNUC_UNUSED, void *value, void *is_late)
{
    const CuaTracee *tracee = value;
    /* A main thread that has ended is reported only with the last of its process. */
    if (tracee->frozen || tracee->in_vfork ||
        (tracee->exiting && tracee->tid == tracee->group->pid))
        return FALSE;
    CuaStatus status;
    return !*(gboolean *)is_late || (cua_status_read(tracee->tid, &status) &&
                                     !cua_status_is_dead(&status) && status.state != 'D');
}

void cua_dispatch_freeze(CuaPtracer *ptracer)
{
    ptracer->freezing = TRUE;
    g_autoptr(GPtrArray) all = cua_tracee_list(ptracer, NULL);
    for (guint i = 0; i < all->len; i++) {
        CuaTracee *tracee = all->pdata[i];
        if (!tracee->frozen)
            cua_tracee_interrupt(tracee);
    }
    for (guint checks = 0;;) {
        CuaStop stop;
        while (cua_stops_poll(ptracer->stops, &stop))
            cua_dispatch(ptracer, &stop);
        cua_dispatch_strangers(ptracer);
        gboolean is_late = checks >= FREEZE_CHECKS;
        if (!g_hash_table_find(ptracer->tracees, is_awaited, &is_late) &&
            g_hash_table_size(ptracer->strangers) == 0)
            return;
        if (cua_stops_wait(ptracer->stops, cua_now_ns() + FREEZE_CHECK_NS, &stop))
            cua_dispatch(ptracer, &stop);
        else
            checks++;
    }
}

void cua_dispatch_thaw(CuaPtracer *ptracer)
{
    ptracer->freezing = FALSE;
    g_autoptr(GPtrArray) all = cua_tracee_list(ptracer, NULL);
    for (guint i = 0; i < all->len; i++) {
        CuaTracee *tracee = all->pdata[i];
        if (tracee->frozen)
            cua_tracee_resume(tracee);
    }
}
