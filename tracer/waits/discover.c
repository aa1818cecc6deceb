/* Finds the threads, children and execs that no guest announces, and keeps totals current. */
#include "tracer/waits/state.h"

#include <string.h>
#include <unistd.h>

#include "tracer/proc.h"
#include "tracer/status.h"

/* A process with a guest speaks for itself, unless it makes raw system calls. */
#define GUEST_CHECK_NS (50 * CUA_MS)
#define COUNT_NS (100 * CUA_MS)
#define IDLE_CHECK_NS CUA_SECOND

/* Or is about to have one. */
static gboolean has_guest(const CuaProcess *process)
{
    if (process->exec_ns)
        return process->exec_kind == CUA_EXEC_WITH_GUEST;
    return process->has_guest || process->began_ns;
}

static guint64 number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static void take_totals(CuaProcessState *owner, const CuaProcStat *stat, gboolean with_bytes)
{
    const CuaProcess *process = owner->process;
    CuaTotals *sampled = &owner->sampled;
    guint64 peak = MAX(sampled->usage.max_rss_bytes, stat->own.max_rss_bytes);
    sampled->usage = stat->own;
    sampled->usage.max_rss_bytes = peak;
    if (!has_guest(process))
        owner->of_children.usage = stat->children;
    if (!with_bytes)
        return;

    char text[256];
    if (cua_proc_reread(owner->waits, NULL, process->pid, 0, "io", text, sizeof text)) {
        sampled->read_bytes = number_after(text, "rchar:");
        sampled->written_bytes = number_after(text, "wchar:");
    }
    if (!owner->counted_ns && process->start_ns <= owner->waits->attached_ns)
        owner->before_us = *sampled;
    owner->counted_ns = cua_now_ns();
}

void cua_discover_totals(CuaProcessState *owner)
{
    CuaProcStat stat;
    pid_t pid = owner->process->pid;
    if (pid && cua_proc_stat(owner->waits, &owner->stat_file, pid, 0, &stat))
        take_totals(owner, &stat, TRUE);
}

/* A task that was there before the recording begins with it. */
static guint64 start_of(const CuaProcessState *owner, const CuaProcStat *stat, guint64 since_ns,
                        guint64 now_ns)
{
    guint64 earliest_ns = MAX(since_ns, owner->process->start_ns);
    return CLAMP(stat->start_ns, earliest_ns, MAX(now_ns, earliest_ns));
}

/* A task's number in its own pid namespace. */
static pid_t own_number(pid_t tid)
{
    CuaStatus status;
    return cua_status_read(tid, &status) ? status.own_tid : tid;
}

static void find_threads(CuaProcessState *owner, guint64 now_ns)
{
    CuaProcess *process = owner->process;
    CuaTasks *tasks = owner->waits->session->tasks;
    g_autoptr(GArray) tids = cua_proc_threads(process->pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        CuaProcStat stat;
        if (cua_tasks_thread(tasks, tid) ||
            !cua_proc_stat(owner->waits, NULL, process->pid, tid, &stat) || stat.state == 'X')
            continue;
        guint64 start_ns = start_of(owner, &stat, owner->checked_ns, now_ns);
        CuaThread *thread = cua_tasks_add_thread(
            tasks, process, tid, process->pid == process->own_pid ? tid : own_number(tid),
            start_ns);
        memcpy(thread->name, stat.name, sizeof thread->name);
    }
}

static void note_pipes(CuaProcessState *owner)
{
    for (int fd = 0; fd <= 2; fd++) {
        g_autofree char *name = g_strdup_printf("fd/%d", fd);
        g_autofree char *link = cua_proc_link(owner->process->pid, name);
        if (link && g_str_has_prefix(link, "pipe:["))
            cua_pipes_add(owner, number_after(link, "["), fd != 0);
    }
}

static void describe(CuaProcessState *owner, const CuaProcStat *stat, guint64 time_ns)
{
    CuaProcess *process = owner->process;
    cua_tasks_describe_from_proc(owner->waits->session->tasks, process, time_ns);
    owner->image_mark = stat->image_mark;

    note_pipes(owner);
}

void cua_discover_children(CuaThreadState *state, guint64 now_ns)
{
    CuaProcess *parent = state->thread->process;
    CuaProcessState *owner = cua_process_state(parent);
    CuaTasks *tasks = state->waits->session->tasks;
    char text[16384];
    guint64 since_ns = MAX(state->searched_ns, state->span.seen_ns);
    state->searched_ns = now_ns;
    if (parent->ptrace || !cua_proc_reread(state->waits, &state->children_file, parent->pid,
                                           state->thread->tid, "children", text, sizeof text))
        return;

    char *next = text;
    for (pid_t pid; (pid = (pid_t)strtol(next, &next, 10)) && *next == ' ';) {
        CuaProcStat stat;
        if (pid == getpid() || cua_tasks_process(tasks, pid) ||
            !cua_proc_stat(state->waits, NULL, pid, 0, &stat) || strchr("ZX", stat.state))
            continue;
        /* A guest's child is given time to announce itself. */
        if (has_guest(parent) && stat.start_ns + GUEST_CHECK_NS / 2 > now_ns) {
            state->searched_ns = since_ns;
            continue;
        }
        guint64 start_ns = start_of(owner, &stat, since_ns, now_ns);
        CuaProcess *child =
            cua_tasks_add_process(tasks, pid, own_number(pid), parent, state->thread, start_ns);
        CuaProcessState *found = cua_process_state(child);
        found->awaits_exec = TRUE;
        if (stat.has_execed && stat.image_mark)
            describe(found, &stat, start_ns);
    }
}

static void notice_exec(CuaProcessState *owner, const CuaProcStat *stat)
{
    CuaProcess *process = owner->process;
    gboolean changed = owner->awaits_exec
                           ? stat->has_execed
                           : owner->image_mark && owner->image_mark != stat->image_mark;
    if (!stat->image_mark)
        return;
    if (changed && !has_guest(process) && !process->ptrace) {
        guint64 time_ns = owner->checked_ns;
        cua_tasks_replace_image(owner->waits->session->tasks, process, time_ns);
        describe(owner, stat, time_ns);
    } else if (!owner->image_mark && !has_guest(process)) {
        note_pipes(owner);
    }
    owner->image_mark = stat->image_mark;
}

void cua_discover(CuaProcessState *owner, guint64 now_ns)
{
    CuaProcess *process = owner->process;
    guint64 pause_ns = !owner->has_run ? IDLE_CHECK_NS : has_guest(process) ? GUEST_CHECK_NS : 0;
    gboolean is_new = !owner->counted_ns && !has_guest(process);
    CuaProcStat stat;
    if ((!is_new && now_ns < owner->checked_ns + pause_ns) ||
        !cua_proc_stat(owner->waits, &owner->stat_file, process->pid, 0, &stat))
        return;

    if (stat.state != 'Z')
        notice_exec(owner, &stat);
    else if (stat.threads <= 1)
        cua_totals_died(
            owner,
            MAX(cua_thread_state(owner->waits, cua_process_main_thread(process))->look.time_ns,
                process->start_ns));
    memcpy(cua_process_main_thread(process)->name, stat.name, sizeof stat.name);
    take_totals(owner, &stat, now_ns >= owner->counted_ns + COUNT_NS);
    if (!process->ptrace && (stat.threads != process->threads->len || owner->lost_thread))
        find_threads(owner, now_ns);
    for (guint i = 0; i < process->threads->len; i++) {
        CuaThreadState *state = cua_thread_state(owner->waits, process->threads->pdata[i]);
        if (state->thread->tid && (state->has_run || !state->searched_ns))
            cua_discover_children(state, now_ns);
        state->has_run = FALSE;
    }
    owner->checked_ns = now_ns;
    owner->has_run = owner->lost_thread = FALSE;
}
