#include "tracer/ptrace/tracee.h"

#include <signal.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/proc.h"
#include "tracer/ptrace/image.h"

void cua_ptracer_was_busy(CuaPtracer *ptracer, guint64 start_ns)
{
    ptracer->busy_from_ns = start_ns;
    ptracer->busy_until_ns = cua_now_ns();
}

CuaGroup *cua_group_find(const CuaPtracer *ptracer, pid_t pid)
{
    return g_hash_table_lookup(ptracer->groups, GINT_TO_POINTER(pid));
}

CuaGroup *cua_group_get(CuaPtracer *ptracer, pid_t pid)
{
    CuaGroup *group = cua_group_find(ptracer, pid);
    if (group)
        return group;
    group = g_new0(CuaGroup, 1);
    group->pid = pid;
    group->serial = ++ptracer->group_count;
    g_hash_table_insert(ptracer->groups, GINT_TO_POINTER(pid), group);
    return group;
}

void cua_group_set_image(CuaGroup *group, CuaPtraceImage *image)
{
    g_clear_pointer(&group->image, cua_ptrace_image_unref);
    group->image = image;
}

void cua_group_record(CuaGroup *group, CuaProcess *process)
{
    if (group->process)
        group->process->ptrace = NULL;
    group->process = process;
    if (process)
        process->ptrace = group;
}

CuaTracee *cua_tracee_find(const CuaPtracer *ptracer, pid_t tid)
{
    return g_hash_table_lookup(ptracer->tracees, GINT_TO_POINTER(tid));
}

CuaTracee *cua_tracee_add(CuaPtracer *ptracer, CuaGroup *group, pid_t tid)
{
    CuaTracee *tracee = g_new(CuaTracee, 1);
    *tracee = (CuaTracee){.ptracer = ptracer, .group = group, .tid = tid, .syscall = -1};
    group->thread_count++;
    g_hash_table_insert(ptracer->tracees, GINT_TO_POINTER(tid), tracee);
    return tracee;
}

void cua_tracee_record(CuaTracee *tracee, guint64 time_ns)
{
    CuaProcess *process = tracee->group->process;
    CuaStatus status;
    if (tracee->tid == tracee->group->pid) {
        tracee->thread = cua_process_main_thread(process);
    } else {
        gboolean is_inner = process->own_pid != process->pid;
        pid_t own_tid =
            is_inner && cua_status_read(tracee->tid, &status) ? status.own_tid : tracee->tid;
        tracee->thread = cua_tasks_add_thread(tracee->ptracer->session->tasks, process, tracee->tid,
                                              own_tid, time_ns);
    }
    tracee->thread->ptrace = tracee;
}

void cua_tracee_remove(CuaTracee *tracee)
{
    CuaPtracer *ptracer = tracee->ptracer;
    CuaGroup *group = tracee->group;
    if (tracee->thread)
        tracee->thread->ptrace = NULL;
    g_hash_table_remove(ptracer->tracees, GINT_TO_POINTER(tracee->tid));
    if (--group->thread_count > 0)
        return;
    cua_group_record(group, NULL);
    cua_group_set_image(group, NULL);
    g_hash_table_remove(ptracer->groups, GINT_TO_POINTER(group->pid));
}

GPtrArray *cua_tracee_list(const CuaPtracer *ptracer, const CuaGroup *group)
{
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, ptracer->tracees);
    for (void *tracee; g_hash_table_iter_next(&each, NULL, &tracee);) {
        if (!group || ((CuaTracee *)tracee)->group == group)
            g_ptr_array_add(list, tracee);
    }
    return list;
}

/* A thread can be interrupted after it ran an int3 and before it took the signal. */
static gboolean has_trap_pending(const CuaTracee *tracee)
{
    siginfo_t pending[8];
    struct __ptrace_peeksiginfo_args range = {.nr = G_N_ELEMENTS(pending)};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &range, pending)) > 0;) {
        for (long i = 0; i < count; i++) {
            if (pending[i].si_signo == SIGTRAP &&
                !(cua_tracee_get_mask(tracee) & CUA_SIGNAL_BIT(SIGTRAP)))
                return TRUE;
        }
        range.off += count;
    }
    return FALSE;
}

static enum __ptrace_request way_to_resume(const CuaTracee *tracee)
{
    if (tracee->entering_handler)
        return PTRACE_SINGLESTEP;
    gboolean exact = tracee->thread && tracee->ptracer->session->options.exact;
    return exact || tracee->syscalls_to_follow || tracee->transferred ? PTRACE_SYSCALL
                                                                      : PTRACE_CONT;
}

gboolean cua_tracee_interrupt(CuaTracee *tracee)
{
    tracee->interrupted_ns = cua_now_ns();
    return ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

void cua_tracee_resume(CuaTracee *tracee)
{
    gboolean freezing = tracee->ptracer->freezing && !(tracee->leaving && tracee->transferred);
    tracee->frozen = freezing && tracee->settled && !has_trap_pending(tracee);
    if (tracee->frozen)
        return;
    tracee->resumed_ns = cua_now_ns();
    if (freezing && !tracee->settled)
        cua_tracee_interrupt(tracee);
    if (!freezing && tracee->settled && tracee->job_stopped)
        ptrace(PTRACE_LISTEN, tracee->tid, NULL, NULL);
    else
        ptrace(way_to_resume(tracee), tracee->tid, NULL, (long)tracee->signal);
    tracee->signal = 0;
    tracee->settled = FALSE;
    if (tracee->goes_first)
        cua_stops_expedite(tracee->ptracer->stops, tracee->tid);
    tracee->goes_first = FALSE;
}

void cua_tracee_halt(CuaTracee *tracee)
{
    CuaStops *stops = tracee->ptracer->stops;
    if (tracee->frozen || tracee->exiting || tracee->in_vfork ||
        cua_stops_is_queued(stops, tracee->tid))
        return;
    cua_tracee_interrupt(tracee);
    cua_stops_expedite(stops, tracee->tid);
}

void cua_tracee_detach(CuaTracee *tracee)
{
    /* This fails for a thread that was killed meanwhile. It stays ours, and we have to reap it. */
    if (ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal) == 0)
        cua_tracee_remove(tracee);
    else
        tracee->frozen = FALSE;
}

gboolean cua_tracee_settle(CuaTracee *tracee)
{
    int status = 0;
    tracee->settled = FALSE;
    while (cua_stop_event(status) != PTRACE_EVENT_STOP) {
        cua_tracee_interrupt(tracee);
        ptrace(PTRACE_CONT, tracee->tid, NULL, (long)tracee->signal);
        tracee->signal = 0;
        if (!cua_stops_await(tracee->ptracer->stops, tracee->tid, &status))
            return FALSE;
        if (!cua_stop_event(status))
            tracee->signal = WSTOPSIG(status);
    }
    tracee->settled = TRUE;
    tracee->job_stopped = WSTOPSIG(status) != SIGTRAP;
    return TRUE;
}

/* A space keeps its access after the process has dropped privileges; these calls would not. */
static CuaSpace *space_of(const CuaTracee *tracee)
{
    return tracee->group->image ? tracee->group->image->space : NULL;
}

gboolean cua_tracee_read(const CuaTracee *tracee, guint64 address, void *bytes, gsize size)
{
    if (space_of(tracee))
        return cua_space_read(space_of(tracee), address, bytes, size);
    return cua_proc_peek(tracee->tid, address, bytes, size) == size;
}

gboolean cua_tracee_write(const CuaTracee *tracee, guint64 address, const void *bytes, gsize size)
{
    if (space_of(tracee))
        return cua_space_write(space_of(tracee), address, bytes, size);
    struct iovec ours = {(void *)bytes, size}, theirs = {GSIZE_TO_POINTER(address), size};
    return process_vm_writev(tracee->tid, &ours, 1, &theirs, 1, 0) == (gssize)size;
}

guint64 cua_tracee_get_mask(const CuaTracee *tracee)
{
    guint64 mask = 0;
    ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask);
    return mask;
}

void cua_tracee_set_mask(const CuaTracee *tracee, guint64 mask)
{
    ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask);
}
