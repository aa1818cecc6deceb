/* The three ways in which a process comes under ptrace: adoption, a hold, and attaching. */
#include "tracer/ptrace/ptracer.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/proc.h"
#include "tracer/ptrace/dispatch.h"
#include "tracer/ptrace/family.h"
#include "tracer/ptrace/image.h"
#include "tracer/ptrace/inject.h"
#include "tracer/ptrace/refusal.h"
#include "tracer/ptrace/sigtrap.h"

enum { CHILDLESS_ROUNDS = 2, LOADER_TRIES = 500, LOADER_TURN_NS = 2000000 };

/* Returns 0, ESRCH for a thread that needs no seizing, or why it was refused. */
static int seize_thread(CuaPtracer *ptracer, pid_t pid, pid_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, (long)CUA_PTRACE_OPTIONS) == 0) {
        cua_tracee_add(ptracer, cua_group_get(ptracer, pid), tid);
        return 0;
    }
    /* A thread that a tracee has just started is ours already. */
    int refusal = errno;
    CuaStatus status;
    gboolean matters = cua_status_read(tid, &status) && !cua_status_is_dead(&status) &&
                       status.tracer_pid != gettid();
    return matters ? refusal : ESRCH;
}

/* Seizes the threads that are not ours yet, with `childless` only those. Returns how many, or else
 * minus the reason of a refusal. */
static int seize_round(CuaPtracer *ptracer, pid_t pid, gboolean childless, gboolean stop)
{
    g_autoptr(GArray) tids = cua_proc_threads(pid);
    g_autoptr(GArray) seized = g_array_sized_new(FALSE, FALSE, sizeof(pid_t), tids->len);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        if (cua_tracee_find(ptracer, tid) || (childless && cua_proc_has_child(pid, tid, 0)))
            continue;
        int refusal = seize_thread(ptracer, pid, tid);
        if (refusal == 0)
            g_array_append_val(seized, tid);
        else if (refusal != ESRCH)
            return -refusal;
    }
    /* Only now: the SIGCHLD of a thread that is stopped goes to another, traced or not. */
    for (guint i = 0; stop && i < seized->len; i++)
        ptrace(PTRACE_INTERRUPT, g_array_index(seized, pid_t, i), NULL, NULL);
    return (int)seized->len;
}

/* Puts every thread of `pid` under ptrace, and with `stop` asks each to stop. */
static CuaGroup *seize(CuaPtracer *ptracer, pid_t pid, gboolean stop, GError **error)
{
    /* Once the thread that forked a child is traced, that child's SIGCHLD is no longer discarded,
     * and could wake a thread that is not stopped yet. So such threads come last.
     *
     * Only threads that are not ours yet start threads that are not, and the kernel's list may
     * skip one while another ends; so go on until two rounds in a row find nothing. */
    for (guint round = 0, idle_rounds = 0; idle_rounds < 2; round++) {
        gboolean childless = round < CHILDLESS_ROUNDS;
        int count = seize_round(ptracer, pid, childless, stop);
        if (count < 0) {
            cua_refusal_explain(pid, -count, error);
            return NULL;
        }
        idle_rounds = count || childless ? 0 : idle_rounds + 1;
    }
    CuaGroup *group = cua_group_find(ptracer, pid);
    if (!group)
        cua_refusal_explain(pid, ESRCH, error);
    return group;
}

gboolean cua_ptracer_seize(CuaPtracer *ptracer, pid_t pid, GError **error)
{
    return seize(ptracer, pid, TRUE, error) != NULL;
}

gboolean cua_ptracer_adopt(CuaPtracer *ptracer, pid_t tid, GError **error)
{
    CuaStatus status = {.pid = tid};
    cua_status_read(tid, &status);
    if (!cua_tracee_find(ptracer, tid)) {
        if (ptrace(PTRACE_SEIZE, tid, NULL, (long)CUA_PTRACE_OPTIONS) != 0) {
            cua_refusal_explain(tid, errno, error);
            return FALSE;
        }
        cua_tracee_add(ptracer, cua_group_get(ptracer, status.pid), tid);
    }
    cua_tracee_find(ptracer, tid)->group->adopted = TRUE;
    return TRUE;
}

/* Asking for a handler takes a stopped thread. Most programs have none, and are not stopped. */
static void guard_sigtrap(CuaPtracer *ptracer, pid_t pid)
{
    CuaStatus status;
    gboolean has_handler =
        cua_status_read(pid, &status) && (status.caught & CUA_SIGNAL_BIT(SIGTRAP));
    if (has_handler)
        cua_dispatch_freeze(ptracer);
    const CuaGroup *group = cua_group_find(ptracer, pid);
    g_autoptr(GPtrArray) tracees = group && group->image ? cua_tracee_list(ptracer, group) : NULL;
    CuaTracee *chosen = NULL;
    for (guint i = 0; tracees && i < tracees->len; i++) {
        CuaTracee *tracee = tracees->pdata[i];
        /* While it waits for us, the guest blocks all other signals; they say nothing. */
        if (cua_status_read(tracee->tid, &status))
            cua_sigtrap_learn_mask(tracee, status.blocked & CUA_SIGNAL_BIT(SIGTRAP)
                                               ? CUA_SIGNAL_BIT(SIGTRAP)
                                               : status.blocked);
        if (tracee->frozen || !has_handler)
            chosen = tracee;
    }
    g_autoptr(CuaMaps) maps = chosen ? cua_maps_read(chosen->tid) : NULL;
    if (maps) {
        cua_inject_trust_filters(chosen);
        cua_sigtrap_learn_action(chosen);
        cua_sigtrap_watch(chosen, maps);
    }
    cua_dispatch_thaw(ptracer);
}

gboolean cua_ptracer_hold(CuaPtracer *ptracer, CuaProcess *process, GError **error)
{
    CuaGroup *group = cua_group_find(ptracer, process->pid);
    if (group && group->image) {
        /* A forked child has had a copy of its parent's space so far. */
        cua_ptrace_image_bind(group->image, process->space);
        return TRUE;
    }
    group = seize(ptracer, process->pid, FALSE, error);
    if (!group)
        return FALSE;
    cua_group_set_image(group, cua_ptrace_image_new());
    cua_ptrace_image_bind(group->image, process->space);
    guard_sigtrap(ptracer, process->pid);
    return TRUE;
}

/* Seizes a running process and freezes it. Its children are safe to look for only then. */
static gboolean attach_one(CuaPtracer *ptracer, pid_t pid, const CuaGroup *parent, GError **error)
{
    CuaSession *session = ptracer->session;
    guint64 now_ns = cua_now_ns();
    CuaGroup *group = seize(ptracer, pid, TRUE, error);
    if (!group)
        return FALSE;
    CuaStatus own;
    group->harmless_filters = cua_status_read(getpid(), &own) ? own.seccomp_filters : 0;
    if (parent && parent->image && syscall(SYS_kcmp, parent->pid, pid, KCMP_VM, 0, 0) == 0)
        cua_group_set_image(group, cua_ptrace_image_ref(parent->image));
    else if (session->options.selection)
        cua_group_set_image(group, cua_ptrace_image_new());

    CuaProcess *known = cua_tasks_process(session->tasks, pid);
    if (known) {
        cua_group_record(group, known);
    } else {
        cua_family_record_process(ptracer, group, parent ? parent->process : NULL, NULL, now_ns);
        cua_tasks_describe_from_proc(session->tasks, group->process, now_ns);
    }
    g_autoptr(GPtrArray) tracees = cua_tracee_list(ptracer, group);
    for (guint i = 0; i < tracees->len; i++) {
        ((CuaTracee *)tracees->pdata[i])->is_new = TRUE;
        cua_tracee_record(tracees->pdata[i], group->process->start_ns);
    }
    cua_dispatch_freeze(ptracer);
    return TRUE;
}

static void attach_descendants(CuaPtracer *ptracer, pid_t root)
{
    g_autoptr(GArray) parents = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_array_append_val(parents, root);
    for (guint i = 0; i < parents->len; i++) {
        pid_t parent = g_array_index(parents, pid_t, i);
        g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(pid_t));
        cua_proc_append_children(children, parent);
        for (guint k = 0; k < children->len; k++) {
            pid_t child = g_array_index(children, pid_t, k);
            g_autoptr(GError) error = NULL;
            if (child == getpid() || cua_group_find(ptracer, child))
                continue;
            if (attach_one(ptracer, child, cua_group_find(ptracer, parent), &error))
                g_array_append_val(parents, child);
            else if (cua_refusal_is_alive(child))
                cua_session_note(ptracer->session, CUA_NOTE_UNSEEN, 0, "%s", error->message);
        }
    }
}

/* Why the process of a frozen tracee cannot be probed, or NULL. */
static const char *find_obstacle(CuaTracee *tracee)
{
    CuaRegisters registers;
    if (cua_registers_get(tracee->tid, &registers) && !cua_registers_are_native(&registers))
        return "is a 32-bit program; leave out the selection to see its waits";
    if (!cua_inject_is_safe(tracee))
        return "has a seccomp filter, which might kill it for the memory that probes need; run cua "
               "as root, which can suspend the filter";
    return NULL;
}

static gboolean probe_group(CuaTracee *tracee, pid_t root, GError **error)
{
    CuaGroup *group = tracee->group;
    const char *obstacle = find_obstacle(tracee);
    if (obstacle) {
        cua_group_set_image(group, NULL);
        if (group->pid == root)
            g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_FAILED, "process %d %s", root,
                        obstacle);
        else
            cua_session_note(tracee->ptracer->session, CUA_NOTE_UNSEEN, group->process->id,
                             "process %d %s", group->pid, obstacle);
        return group->pid != root;
    }
    cua_sigtrap_learn_action(tracee);
    if (!group->image->space)
        cua_ptrace_image_probe(tracee, TRUE);
    cua_family_share_space(group);
    return TRUE;
}

/* Libraries that are half loaded cannot be probed, so a process that has just begun runs on a bit.
 */
static void let_loader_finish(CuaPtracer *ptracer, pid_t pid)
{
    for (guint tries = 0; tries < LOADER_TRIES; tries++) {
        const CuaTracee *main = cua_tracee_find(ptracer, pid);
        const CuaPtraceImage *image = main ? main->group->image : NULL;
        if (!image || image->space || main->job_stopped || !cua_ptrace_image_is_loading(main))
            return;
        cua_dispatch_thaw(ptracer);
        cua_ptracer_serve(ptracer, cua_now_ns() + LOADER_TURN_NS, TRUE);
        cua_dispatch_freeze(ptracer);
    }
}

gboolean cua_ptracer_attach(CuaPtracer *ptracer, pid_t pid, GError **error)
{
    if (!attach_one(ptracer, pid, NULL, error))
        return FALSE;
    let_loader_finish(ptracer, pid);
    attach_descendants(ptracer, pid);
    g_autoptr(GPtrArray) all = cua_tracee_list(ptracer, NULL);
    for (guint i = 0; i < all->len; i++) {
        CuaTracee *tracee = all->pdata[i];
        const CuaGroup *group = tracee->group;
        if (tracee->frozen)
            cua_sigtrap_learn_mask(tracee, cua_tracee_get_mask(tracee));
        if (tracee->frozen && group->image && !group->process->space &&
            !probe_group(tracee, pid, error))
            return FALSE;
    }
    cua_dispatch_thaw(ptracer);
    return TRUE;
}
