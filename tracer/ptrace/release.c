/* Lets every tracee go, with its memory as it would be had we never come. */
#include "format/compare.h"
#include "tracer/proc.h"
#include "tracer/ptrace/dispatch.h"
#include "tracer/ptrace/image.h"
#include "tracer/ptrace/restart.h"
#include "tracer/ptrace/signals.h"
#include "tracer/ptrace/sigtrap.h"

/* For the parent of a vfork child, a long write, and threads that are ending. */
enum { STRAGGLER_PATIENCE_NS = 500 * 1000 * 1000 };

/* Restores the tracee's image, and pins its areas if the tracee may yet run code in them. */
static void withdraw(CuaTracee *tracee)
{
    CuaPtraceImage *image = tracee->group->image;
    CuaRegisters registers;
    CuaTraceeDetour undone;
    cua_ptrace_image_restore(image);
    cua_signals_forget_handlers(tracee);
    /* A held process goes through its areas without telling us. */
    if (!tracee->group->process)
        image->pinned = TRUE;
    if (tracee->frozen && cua_registers_get(tracee->tid, &registers) &&
        !cua_signals_leave_area(tracee, &registers, &undone))
        image->pinned = TRUE;
}

static void tidy_up(CuaTracee *tracee, GHashTable *done)
{
    CuaPtraceImage *image = tracee->group->image;
    if (g_hash_table_add(done, tracee->group))
        cua_sigtrap_restore_action(tracee);
    if (!image->pinned && g_hash_table_add(done, image))
        cua_ptrace_image_unmap_areas(tracee);
}

static gboolean is_straggler(void *tid G_GNUC_UNUSED, void *value, void *data G_GNUC_UNUSED)
{
    const CuaTracee *tracee = value;
    CuaStatus status;
    /* A main thread that has ended before the others is not reported until they have. */
    return !tracee->exiting || tracee->tid != tracee->group->pid ||
           !cua_status_read(tracee->tid, &status) || status.thread_count == 1;
}

static void forget(CuaTracee *tracee)
{
    if (tracee->thread)
        tracee->thread->ptrace = NULL;
    tracee->thread = NULL;
    tracee->group->adopted = FALSE;
    cua_group_record(tracee->group, NULL);
    cua_group_set_image(tracee->group, NULL);
}

/* The parent of a vfork child comes to a halt only some stops after the child is free. */
static gboolean is_freeing_from_vfork(void *tid G_GNUC_UNUSED, void *value,
                                      void *data G_GNUC_UNUSED)
{
    const CuaTracee *tracee = value;
    return tracee->in_vfork || (!tracee->frozen && !tracee->exiting &&
                                cua_proc_has_child(tracee->group->pid, tracee->tid, 0));
}

static void serve_while_any(CuaPtracer *ptracer, GHRFunc is_awaited)
{
    guint64 deadline_ns = cua_now_ns() + STRAGGLER_PATIENCE_NS;
    CuaStop stop;
    while (g_hash_table_find(ptracer->tracees, is_awaited, NULL) &&
           cua_stops_wait(ptracer->stops, deadline_ns, &stop))
        cua_dispatch(ptracer, &stop);
}

/* A transfer that is still not over has to come back short after all, with its registers right. */
static void end_transfers(CuaPtracer *ptracer)
{
    g_autoptr(GPtrArray) left = cua_tracee_list(ptracer, NULL);
    gboolean any = FALSE;
    for (guint i = 0; i < left->len; i++) {
        CuaTracee *tracee = left->pdata[i];
        tracee->leaving = FALSE;
        if (tracee->transferred)
            any |= cua_tracee_interrupt(tracee);
    }
    if (any)
        serve_while_any(ptracer, is_straggler);
}

static void let_go(CuaTracee *tracee)
{
    CuaRegisters registers;
    if (tracee->job_stopped && cua_registers_get(tracee->tid, &registers))
        cua_restart_cancel(tracee, &registers);
    tracee->leaving = TRUE;
    if (tracee->transferred)
        cua_tracee_resume(tracee);
    else
        cua_tracee_detach(tracee);
}

static int parents_first(const void *a, const void *b)
{
    guint64 left = (*(CuaTracee *const *)a)->group->serial;
    guint64 right = (*(CuaTracee *const *)b)->group->serial;
    return CUA_COMPARE(left, right);
}

/* A child that ended while the thread that forked it was still ours would send a SIGCHLD that is
 * not discarded, and would wake a thread that is free already. Hence the order. */
static void let_frozen_go(CuaPtracer *ptracer, gboolean only_vforked)
{
    g_autoptr(GPtrArray) listed = cua_tracee_list(ptracer, NULL);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    /* Within a process, threads with children go first: a vfork child is free before them. */
    for (guint i = 0; i < listed->len; i++) {
        CuaTracee *tracee = listed->pdata[i];
        g_ptr_array_insert(all, cua_proc_has_child(tracee->group->pid, tracee->tid, 0) ? 0 : -1,
                           tracee);
    }
    g_ptr_array_sort(all, parents_first); /* which is stable */
    for (guint i = 0; i < all->len; i++) {
        CuaTracee *tracee = all->pdata[i];
        if (tracee->frozen && (tracee->group->vforked || !only_vforked))
            let_go(tracee);
    }
}

void cua_ptracer_release(CuaPtracer *ptracer)
{
    cua_cost_note_syscalls(&ptracer->cost, ptracer->session);
    if (!cua_ptracer_is_active(ptracer))
        return;
    ptracer->releasing = TRUE;
    cua_dispatch_freeze(ptracer);
    g_autoptr(GPtrArray) all = cua_tracee_list(ptracer, NULL);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len; i++) {
        if (((CuaTracee *)all->pdata[i])->group->image)
            withdraw(all->pdata[i]);
    }
    for (guint i = 0; i < all->len; i++) {
        CuaTracee *tracee = all->pdata[i];
        if (tracee->frozen && tracee->group->image)
            tidy_up(tracee, done);
    }
    /* From here on, a tracee that comes to a halt is detached. */
    for (guint i = 0; i < all->len; i++)
        forget(all->pdata[i]);
    let_frozen_go(ptracer, TRUE);
    serve_while_any(ptracer, is_freeing_from_vfork);
    let_frozen_go(ptracer, FALSE);
    serve_while_any(ptracer, is_straggler);
    end_transfers(ptracer);
}
