#include "tracer/ptrace/family.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "tracer/ptrace/image.h"

/* The same for the parent, at its event, and the child, at its first stop. */
static guint64 clone_flags(const CuaTracee *tracee)
{
    CuaRegisters registers;
    if (!cua_registers_get(tracee->tid, &registers))
        return 0;
    guint64 flags = *cua_registers_syscall_argument(&registers, 0);
    switch (cua_registers_syscall(&registers)) {
    case SYS_clone:
        return flags;
    case SYS_clone3:
        return cua_tracee_read(tracee, flags, &flags, sizeof flags) ? flags : 0;
    case CUA_SYS_VFORK:
        return CLONE_VM | CLONE_VFORK;
    default:
        return 0;
    }
}

void cua_family_share_space(const CuaGroup *group)
{
    if (group->process && !group->process->space && group->image && group->image->space)
        group->process->space = cua_space_ref(group->image->space);
}

void cua_family_record_process(CuaPtracer *ptracer, CuaGroup *group, CuaProcess *parent,
                               CuaThread *parent_thread, guint64 time_ns)
{
    CuaStatus status;
    pid_t own_pid = cua_status_read(group->pid, &status) ? status.own_pid : group->pid;
    cua_group_record(group, cua_tasks_add_process(ptracer->session->tasks, group->pid, own_pid,
                                                  parent, parent_thread, time_ns));
    cua_family_share_space(group);
}

static CuaTracee *add_thread(CuaPtracer *ptracer, CuaGroup *group, pid_t tid, guint64 time_ns)
{
    CuaTracee *child = cua_tracee_add(ptracer, group, tid);
    child->is_new = TRUE;
    if (group->process)
        cua_tracee_record(child, time_ns);
    return child;
}

static void add_process(CuaTracee *parent, pid_t pid, gboolean shares_memory, guint64 time_ns)
{
    CuaPtracer *ptracer = parent->ptracer;
    const CuaGroup *from = parent->group;
    CuaGroup *group = cua_group_get(ptracer, pid);
    group->vforked = parent->in_vfork;
    group->gadget = from->gadget;
    group->trap_action = from->trap_action;
    group->harmless_filters = from->harmless_filters;
    if (from->image)
        cua_group_set_image(group, shares_memory ? cua_ptrace_image_ref(from->image)
                                                 : cua_ptrace_image_fork(from->image, pid));
    if (from->process)
        cua_family_record_process(ptracer, group, from->process, parent->thread, time_ns);

    /* The child of a fork in a signal handler returns from that handler too. */
    CuaTracee *child = add_thread(ptracer, group, pid, time_ns);
    memcpy(child->handlers, parent->handlers, sizeof child->handlers);
    child->handler_count = parent->handler_count;
    child->syscalls_to_follow = parent->handler_count ? parent->syscalls_to_follow : 0;
}

static CuaStop *take_stranger(CuaPtracer *ptracer, pid_t tid)
{
    void *stop = NULL;
    g_hash_table_steal_extended(ptracer->strangers, GINT_TO_POINTER(tid), NULL, &stop);
    return stop;
}

CuaStop *cua_family_born(CuaTracee *parent, guint64 time_ns)
{
    CuaPtracer *ptracer = parent->ptracer;
    guint64 flags = clone_flags(parent);
    unsigned long message;
    if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &message) != 0)
        return NULL;
    pid_t tid = (pid_t)message;
    parent->in_vfork = (flags & CLONE_VFORK) != 0;
    if (cua_tracee_find(ptracer, tid) || !cua_stops_can_report(ptracer->stops, tid))
        return NULL;
    if (flags & CLONE_THREAD)
        add_thread(ptracer, parent->group, tid, time_ns);
    else
        add_process(parent, tid, (flags & CLONE_VM) != 0, time_ns);
    return take_stranger(ptracer, tid);
}

void cua_family_keep_stranger(CuaPtracer *ptracer, const CuaStop *stop)
{
    g_hash_table_insert(ptracer->strangers, GINT_TO_POINTER(stop->tid),
                        g_memdup2(stop, sizeof *stop));
}

static void add_orphan(CuaPtracer *ptracer, const CuaStop *stop)
{
    CuaStatus status = {.pid = stop->tid};
    cua_status_read(stop->tid, &status);
    gboolean is_known = cua_group_find(ptracer, status.pid) != NULL;
    CuaGroup *group = cua_group_get(ptracer, status.pid);
    const CuaGroup *parent = cua_group_find(ptracer, status.parent_pid);
    const CuaPtraceImage *image = parent ? parent->image : ptracer->last_image;
    if (!is_known && image)
        cua_group_set_image(group, cua_ptrace_image_fork(image, status.pid));
    if (!is_known && !ptracer->session->collector)
        cua_family_record_process(ptracer, group, parent ? parent->process : NULL, NULL,
                                  stop->time_ns);
    add_thread(ptracer, group, stop->tid, stop->time_ns);
}

CuaStop *cua_family_claim_stranger(CuaPtracer *ptracer, guint64 before_ns)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, ptracer->strangers);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        CuaStop *stop = value;
        if (stop->time_ns >= before_ns)
            continue;
        g_hash_table_iter_steal(&each);
        add_orphan(ptracer, stop);
        return stop;
    }
    return NULL;
}

void cua_family_exiting(CuaTracee *tracee, guint64 time_ns)
{
    CuaStatus status;
    tracee->exiting = TRUE;
    if (!tracee->thread)
        return;
    tracee->thread->end_ns = time_ns;
    if (cua_status_read(tracee->tid, &status))
        g_strlcpy(tracee->thread->name, status.name, sizeof tracee->thread->name);
}

void cua_family_died(CuaPtracer *ptracer, const CuaStop *stop)
{
    CuaSession *session = ptracer->session;
    g_hash_table_remove(ptracer->strangers, GINT_TO_POINTER(stop->tid));
    CuaTracee *tracee = cua_tracee_find(ptracer, stop->tid);
    if (!tracee) {
        cua_session_child_changed(session, stop->tid, stop->status, &stop->usage);
        return;
    }
    CuaGroup *group = tracee->group;
    CuaThread *thread = tracee->thread;
    pid_t pid = group->pid;
    /* The last may be another thread, if the first had ended before we attached. */
    gboolean is_last = stop->tid == pid || (group->thread_count == 1 && group->process);
    if (is_last && group->image) {
        g_clear_pointer(&ptracer->last_image, cua_ptrace_image_unref);
        ptracer->last_image = cua_ptrace_image_ref(group->image);
    }
    cua_tracee_remove(tracee);
    if (thread && stop->tid != pid)
        cua_tasks_end_thread(session->tasks, thread, stop->time_ns);
    if (is_last)
        cua_session_child_changed(session, pid, stop->status, &stop->usage);
}
