#include "tracer/tasks.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "format/program.h"
#include "tracer/collector.h"
#include "tracer/parked.h"
#include "tracer/proc.h"
#include "tracer/secrets.h"
#include "tracer/space.h"
#include "tracer/status.h"
#include "tracer/waits/waits.h"

enum {
    SWEEP_NS = 20000000,
    /* A sweep may take this share of the time, however many tasks there are. */
    SWEEP_BUDGET = 2000,
    /* How long a process's parent gets to report its status. */
    GRACE_NS = 30000000,
};

struct CuaTasks {
    CuaSession *session;
    CuaSteps *steps;
    GQueue processes;
    GHashTable *by_pid;
    GHashTable *by_id;
    GHashTable *by_tid;
    guint32 process_count;
    guint32 thread_count;
    guint64 next_sweep_ns;
};

CuaTasks *cua_tasks_new(CuaSession *session)
{
    CuaTasks *tasks = g_new0(CuaTasks, 1);
    tasks->session = session;
    tasks->steps = cua_steps_new(session->sink, &session->end.clamped_times);
    tasks->by_pid = g_hash_table_new(NULL, NULL);
    tasks->by_id = g_hash_table_new(NULL, NULL);
    tasks->by_tid = g_hash_table_new(NULL, NULL);
    return tasks;
}

void cua_tasks_free(CuaTasks *tasks)
{
    cua_steps_free(tasks->steps);
    g_hash_table_unref(tasks->by_pid);
    g_hash_table_unref(tasks->by_id);
    g_hash_table_unref(tasks->by_tid);
    g_free(tasks);
}

GQueue *cua_tasks_processes(CuaTasks *tasks)
{
    return &tasks->processes;
}

CuaProcess *cua_tasks_process(CuaTasks *tasks, pid_t pid)
{
    return g_hash_table_lookup(tasks->by_pid, GINT_TO_POINTER(pid));
}

CuaProcess *cua_tasks_process_by_id(CuaTasks *tasks, guint32 id)
{
    return g_hash_table_lookup(tasks->by_id, GUINT_TO_POINTER(id));
}

CuaThread *cua_tasks_thread(CuaTasks *tasks, pid_t tid)
{
    return g_hash_table_lookup(tasks->by_tid, GINT_TO_POINTER(tid));
}

CuaProcess *cua_tasks_process_seen_by(CuaTasks *tasks, const CuaProcess *viewer, pid_t pid)
{
    if (viewer->pid == viewer->own_pid)
        return cua_tasks_process(tasks, pid);
    /* Namespaces side by side repeat each other's numbers, so kin comes first. */
    CuaProcess *stranger = NULL;
    for (GList *link = tasks->processes.tail; link; link = link->prev) {
        CuaProcess *process = link->data;
        if (process->own_pid != pid || process->pid == pid)
            continue;
        if (process == viewer || process->parent == viewer->id)
            return process;
        stranger = stranger ? stranger : process;
    }
    return stranger;
}

static CuaThread *new_thread(CuaTasks *tasks, CuaProcess *process, pid_t tid, pid_t own_tid,
                             guint64 start_ns)
{
    CuaThread *thread = g_new(CuaThread, 1);
    *thread = (CuaThread){.id = ++tasks->thread_count,
                          .tid = tid,
                          .own_tid = own_tid,
                          .process = process,
                          .start_ns = MAX(start_ns, process->start_ns)};
    cua_calls_init(&thread->calls, tasks->steps);
    thread->calls.last_ns = thread->start_ns;
    g_ptr_array_add(process->threads, thread);
    if (tid)
        g_hash_table_insert(tasks->by_tid, GINT_TO_POINTER(tid), thread);
    CUA_PUT(tasks->session->sink, THREAD_START, thread_start, thread->id, process->id,
            tid ? tid : own_tid, thread->start_ns);
    return thread;
}

CuaThread *cua_tasks_add_thread(CuaTasks *tasks, CuaProcess *process, pid_t tid, pid_t own_tid,
                                guint64 start_ns)
{
    if (tid == process->pid && (tid || own_tid == process->own_pid))
        return cua_process_main_thread(process);
    CuaThread *known = cua_tasks_thread(tasks, tid);
    if (known && known->process == process)
        return known;
    return new_thread(tasks, process, tid, own_tid, start_ns);
}

CuaProcess *cua_tasks_add_process(CuaTasks *tasks, pid_t pid, pid_t own_pid, CuaProcess *parent,
                                  CuaThread *parent_thread, guint64 start_ns)
{
    CuaProcess *known = cua_tasks_process(tasks, pid);
    if (known && !known->gone && known->parent == (parent ? parent->id : 0))
        return known;
    if (known)
        cua_process_gone(known, start_ns);

    CuaProcess *process = g_new(CuaProcess, 1);
    *process = (CuaProcess){.id = ++tasks->process_count,
                            .parent = parent ? parent->id : 0,
                            .pid = pid,
                            .own_pid = own_pid,
                            .start_ns = MAX(start_ns, parent ? parent->start_ns : 0),
                            .threads = g_ptr_array_new(),
                            .program = g_strdup(parent ? parent->program : ""),
                            .environment_fact = parent ? parent->environment_fact : 0,
                            .link.data = process};
    g_queue_push_tail_link(&tasks->processes, &process->link);
    g_hash_table_insert(tasks->by_id, GUINT_TO_POINTER(process->id), process);
    if (pid)
        g_hash_table_insert(tasks->by_pid, GINT_TO_POINTER(pid), process);
    CUA_PUT(tasks->session->sink, PROCESS_START, process_start, process->id, process->parent,
            parent_thread ? parent_thread->id : 0, pid ? pid : own_pid, process->start_ns);
    new_thread(tasks, process, pid, own_pid, process->start_ns);
    if (tasks->session->waits)
        cua_waits_process_added(tasks->session->waits, process, parent);
    return process;
}

static CuaStrings strings_of(const char *const *items)
{
    return (CuaStrings){items, items ? g_strv_length((char **)items) : 0};
}

void cua_tasks_describe(CuaTasks *tasks, CuaProcess *process, guint64 time_ns, const char *path,
                        const char *cwd, const char *const *argv, const CuaEnvironment *environment)
{
    CuaSession *session = tasks->session;
    g_auto(GStrv) masked = session->options.keep_secrets ? NULL : cua_secrets_mask_arguments(argv);
    const char *const *shown = masked ? (const char *const *)masked : argv;
    const char *const *summary = NULL;
    if (environment && environment->fact != process->environment_fact) {
        summary = (const char *const *)environment->summary;
        process->environment_fact = environment->fact;
    }

    char *program = g_strdup(path);
    g_free(process->program);
    process->program = program;
    time_ns = MAX(time_ns, process->start_ns);
    CUA_PUT(session->sink, EXEC, exec, process->id, time_ns, program, cwd, strings_of(shown),
            strings_of(summary));
    if (session->waits)
        cua_waits_described(session->waits, process, time_ns, argv, cwd);
}

gboolean cua_tasks_describe_from_proc(CuaTasks *tasks, CuaProcess *process, guint64 time_ns)
{
    gsize command_size = 0, environment_size = 0;
    g_autofree char *command = cua_proc_read(process->pid, "cmdline", &command_size);
    if (!command_size)
        return FALSE;
    g_autofree char *environment = cua_proc_read(process->pid, "environ", &environment_size);
    g_autofree char *path = cua_proc_link(process->pid, "exe");
    g_autofree char *cwd = cua_proc_link(process->pid, "cwd");
    g_autoptr(GPtrArray) argv = cua_split_strings(command, command_size);
    g_autoptr(GPtrArray) variables = cua_split_strings(environment, environment_size);
    cua_tasks_describe(
        tasks, process, time_ns, path ? path : command, cwd ? cwd : "",
        (const char *const *)argv->pdata,
        cua_environments_add(tasks->session->environments, (const char *const *)variables->pdata));
    return TRUE;
}

void cua_tasks_flush(CuaTasks *tasks)
{
    cua_steps_flush(tasks->steps);
}

static void drain(CuaProcess *process)
{
    for (guint i = 0; i < process->threads->len; i++) {
        CuaThread *thread = process->threads->pdata[i];
        if (thread->feed)
            cua_feed_drain(thread->feed);
    }
}

/* Returns when it ended. */
static guint64 free_thread(CuaTasks *tasks, CuaThread *thread, guint64 time_ns)
{
    if (thread->feed)
        cua_feed_drain(thread->feed);
    guint64 end_ns =
        MAX(thread->end_ns ? MIN(thread->end_ns, time_ns) : time_ns, thread->calls.last_ns);
    cua_tasks_flush(tasks);
    if (tasks->session->waits)
        cua_waits_thread_ending(tasks->session->waits, thread, end_ns);
    cua_calls_leave_all(thread, end_ns);
    if (thread->feed)
        cua_feed_close(thread->feed);
    thread->name[sizeof thread->name - 1] = '\0';
    CUA_PUT(tasks->session->sink, THREAD_END, thread_end, thread->id, end_ns, thread->name);

    if (cua_tasks_thread(tasks, thread->tid) == thread)
        g_hash_table_remove(tasks->by_tid, GINT_TO_POINTER(thread->tid));
    g_ptr_array_remove_fast(thread->process->threads, thread);
    cua_calls_clear(&thread->calls);
    g_free(thread);
    return end_ns;
}

void cua_tasks_end_thread(CuaTasks *tasks, CuaThread *thread, guint64 time_ns)
{
    if (thread != cua_process_main_thread(thread->process))
        free_thread(tasks, thread, time_ns);
}

/* Returns when the last of them ended. */
static guint64 free_other_threads(CuaTasks *tasks, CuaProcess *process, guint64 time_ns)
{
    drain(process);
    guint64 last_ns = time_ns;
    while (process->threads->len > 1) {
        guint64 end_ns =
            free_thread(tasks, process->threads->pdata[process->threads->len - 1], time_ns);
        last_ns = MAX(last_ns, end_ns);
    }
    return last_ns;
}

static void release_image(CuaTasks *tasks, CuaProcess *process)
{
    cua_collector_release_image(tasks->session->collector, process);
    g_clear_pointer(&process->parked, cua_parked_free);
    g_clear_pointer(&process->space, cua_space_unref);
    process->has_guest = FALSE;
    process->exec_ns = 0;
}

void cua_tasks_replace_image(CuaTasks *tasks, CuaProcess *process, guint64 time_ns)
{
    free_other_threads(tasks, process, time_ns);
    CuaThread *main_thread = cua_process_main_thread(process);
    cua_tasks_flush(tasks);
    if (tasks->session->waits)
        cua_waits_image_replaced(tasks->session->waits, process, time_ns);
    cua_calls_leave_all(main_thread, time_ns);
    if (main_thread->feed)
        cua_feed_close(main_thread->feed);
    release_image(tasks, process);
}

void cua_process_gone(CuaProcess *process, guint64 time_ns)
{
    if (process->gone)
        return;
    process->gone = TRUE;
    process->gone_ns = time_ns;
}

static void note_unseen(CuaSession *session, const CuaProcess *process)
{
    static const char *const causes[] = {
        [CUA_EXEC_STATIC] = "is linked statically",
        [CUA_EXEC_OTHER_LIBC] = "does not use glibc",
        [CUA_EXEC_OTHER_MACHINE] = "is for another kind of machine",
        [CUA_EXEC_PRIVILEGED] = "runs with other privileges",
        [CUA_EXEC_UNREACHABLE] = "runs under another root, user or IPC namespace",
        [CUA_EXEC_SANDBOXED] = "runs under a seccomp filter",
        [CUA_EXEC_CRAMPED] = "runs with little memory (ulimit -v or -d) or no free descriptor",
    };
    const char *effect = !session->options.waits      ? "its calls were not seen"
                         : session->options.selection ? "its calls were not seen and its waits "
                                                        "only sampled"
                                                      : "its waits were only sampled";
    if (process->exec_kind < G_N_ELEMENTS(causes) && causes[process->exec_kind])
        cua_session_note(session, CUA_NOTE_UNSEEN, process->id, "%s %s, so %s.", process->program,
                         causes[process->exec_kind], effect);
    else
        cua_session_note(
            session, CUA_NOTE_UNSEEN, process->id,
            "A program started from %s ended or ran without loading cua's guest, so %s.",
            *process->program ? process->program : "cua", effect);
}

static void free_process(CuaTasks *tasks, CuaProcess *process, guint64 now_ns)
{
    CuaSession *session = tasks->session;
    drain(process);
    if (process->exec_ns && (process->gone || process->exec_kind != CUA_EXEC_WITH_GUEST))
        note_unseen(session, process);
    CuaProcessEnd *end = &process->end;
    end->process = process->id;
    if (!process->gone)
        end->flags |= CUA_EXIT_RELEASED;
    if (!end->end_ns)
        end->end_ns = process->gone ? process->gone_ns : now_ns;
    guint64 others_ns = free_other_threads(tasks, process, end->end_ns);
    guint64 main_ns = free_thread(tasks, cua_process_main_thread(process), others_ns);
    end->end_ns = MAX(others_ns, main_ns);
    if (session->waits)
        cua_waits_process_ending(session->waits, process);
    session->sink->put(session->sink, &(CuaEvent){CUA_EVENT_PROCESS_END, .process_end = *end});
    session->end.end_ns = MAX(session->end.end_ns, end->end_ns);

    if (cua_tasks_process(tasks, process->pid) == process)
        g_hash_table_remove(tasks->by_pid, GINT_TO_POINTER(process->pid));
    g_hash_table_remove(tasks->by_id, GUINT_TO_POINTER(process->id));
    g_queue_unlink(&tasks->processes, &process->link);
    release_image(tasks, process);
    g_ptr_array_unref(process->threads);
    g_free(process->program);
    g_free(process);
}

static gboolean task_has_gone(pid_t pid, pid_t tid)
{
    return !pid || !tid || (tgkill(pid, tid, 0) < 0 && errno == ESRCH);
}

/* Its open calls must not grow for as long as its parent leaves it unreaped. */
static gboolean died_in_a_call(const CuaProcess *process, guint64 now_ns)
{
    const CuaCallStack *calls = &cua_process_main_thread(process)->calls;
    if (!calls->depth || process->end.end_ns || process->threads->len > 1 ||
        calls->last_ns + SWEEP_NS > now_ns)
        return FALSE;
    CuaStatus status;
    return cua_status_read(process->pid, &status) && status.state == 'Z' &&
           status.thread_count == 1;
}

/* The time of an end is read after the check. Were it earlier than the task's last words, which may
 * be undrained yet, those would be taken for another's with the same number. */
static void check_process(CuaTasks *tasks, CuaProcess *process, guint64 now_ns)
{
    if (task_has_gone(process->pid, process->pid)) {
        cua_process_gone(process, cua_now_ns());
        return;
    }
    if (died_in_a_call(process, now_ns))
        process->end.end_ns = now_ns;
    for (guint i = process->threads->len; i-- > 1;) {
        CuaThread *thread = process->threads->pdata[i];
        if (!thread->is_due && !task_has_gone(process->pid, thread->tid))
            continue;
        thread->end_ns = thread->end_ns ?: cua_now_ns();
        /* One that was found in /proc may have a ring that is yet to be taken in. */
        if (thread->is_due || thread->feed || !process->has_guest)
            free_thread(tasks, thread, cua_now_ns());
        else
            thread->is_due = TRUE;
    }
}

void cua_tasks_sweep(CuaTasks *tasks, guint64 now_ns, gboolean at_once)
{
    if (!at_once && now_ns < tasks->next_sweep_ns)
        return;
    guint64 checks = 0;
    for (GList *link = tasks->processes.head, *next; link; link = next) {
        CuaProcess *process = link->data;
        if (!process->gone && !process->ptrace) {
            checks += process->threads->len;
            check_process(tasks, process, now_ns);
        }
        next = link->next;
        /* Not at first sight: its last threads may have rings that are yet to be taken in. */
        if (process->is_due && process->gone_ns + GRACE_NS < now_ns)
            free_process(tasks, process, now_ns);
        else
            process->is_due = process->gone;
    }
    const guint64 check_ns = 700;
    tasks->next_sweep_ns = now_ns + MAX((guint64)SWEEP_NS, checks * check_ns * SWEEP_BUDGET);
}

void cua_tasks_end_all(CuaTasks *tasks, guint64 now_ns)
{
    for (GList *link = tasks->processes.head; link; link = link->next) {
        CuaProcess *process = link->data;
        if (task_has_gone(process->pid, process->pid))
            cua_process_gone(process, now_ns);
    }
    for (CuaProcess *process; (process = g_queue_peek_tail(&tasks->processes));)
        free_process(tasks, process, now_ns);
}
