#include "tracer/attach.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/proc.h"
#include "tracer/ptrace/ptracer.h"
#include "tracer/ptrace/refusal.h"
#include "tracer/status.h"

/* A process that has ended but is not reaped yet shows only in /proc, which is read this often. */
enum { LIFE_CHECK_NS = 100 * 1000 * 1000 };

/* All that would kill cua, and leave its breakpoints behind, end the recording in good order. */
static const int ending_signals[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                     SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
/* A stopped tracer would hold up the process at its next trap. */
static const int stopping_signals[] = {SIGTSTP, SIGTTIN, SIGTTOU};

static volatile sig_atomic_t told_to_end;

static void on_ending_signal(int number G_GNUC_UNUSED)
{
    told_to_end = TRUE;
}

static void take_signals(gboolean uses_ptrace)
{
    struct sigaction ending = {.sa_handler = on_ending_signal, .sa_flags = SA_RESTART}, before;
    for (gsize i = 0; i < G_N_ELEMENTS(ending_signals); i++) {
        int number = ending_signals[i];
        sigaction(number, NULL, &before);
        if (number != SIGHUP || before.sa_handler != SIG_IGN) /* nohup */
            sigaction(number, &ending, NULL);
    }
    for (gsize i = 0; uses_ptrace && i < G_N_ELEMENTS(stopping_signals); i++)
        signal(stopping_signals[i], SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static void give_back_signals(void)
{
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    for (gsize i = 0; i < G_N_ELEMENTS(stopping_signals); i++)
        signal(stopping_signals[i], SIG_DFL);
}

/* Fills in `status`, also where `pid` is the number of a thread. */
static gboolean check_target(pid_t pid, CuaStatus *status, GError **error)
{
    if (pid <= 0 || !cua_status_read(pid, status) || !cua_refusal_is_alive(pid)) {
        cua_refusal_explain(pid, ESRCH, error);
        return FALSE;
    }
    if (status->pid == getpid()) {
        g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_FAILED,
                    "process %d is cua itself; give the number of another", pid);
        return FALSE;
    }
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    char first;
    if (readlink(link, &first, 1) >= 0 || cua_status_is_dead(status))
        return TRUE;
    if (errno == ENOENT)
        g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_FAILED,
                    "process %d runs no program: it is a kernel thread, or is ending", pid);
    else
        cua_refusal_explain(pid, errno, error);
    return FALSE;
}

/* Returns the id of the process. */
static guint32 begin(CuaSession *session, const CuaStatus *status, guint64 start_ns)
{
    gsize size = 0;
    g_autofree char *words = cua_proc_read(status->pid, "cmdline", &size);
    g_autoptr(GPtrArray) command = size ? cua_split_strings(words, size)
                                        : cua_split_strings(status->name, strlen(status->name));
    cua_session_begin(session, (const char *const *)command->pdata, CUA_RUN_ATTACHED, start_ns);
    CuaProcess *process =
        cua_tasks_add_process(session->tasks, status->pid, status->own_pid, NULL, NULL, start_ns);
    cua_tasks_describe_from_proc(session->tasks, process, start_ns);
    return process->id;
}

static void note_end(CuaSession *session, pid_t pid, const CuaProcess *process)
{
    gboolean has_status = process && (process->end.flags & CUA_EXIT_HAS_STATUS);
    int status = has_status ? (int)process->end.status : 0;
    g_autofree char *how = !has_status ? g_strdup("ended")
                           : WIFSIGNALED(status)
                               ? g_strdup_printf("was killed (%s)", g_strsignal(WTERMSIG(status)))
                               : g_strdup_printf("exited with status %d", WEXITSTATUS(status));
    cua_session_note(session, CUA_NOTE_MISSING, 0,
                     "Process %d %s while cua was attached; the recording goes up to there.", pid,
                     how);
}

static void follow(CuaSession *session, pid_t pid, guint32 id, guint64 duration_ns)
{
    guint64 deadline_ns =
        duration_ns ? cua_now_ns() + MIN(duration_ns, (guint64)G_MAXINT64) : G_MAXUINT64;
    guint64 next_check_ns = 0;
    for (guint64 now_ns; !told_to_end && (now_ns = cua_now_ns()) < deadline_ns;) {
        CuaProcess *process = cua_tasks_process_by_id(session->tasks, id);
        if (process && !process->ptrace && now_ns >= next_check_ns) {
            next_check_ns = now_ns + LIFE_CHECK_NS;
            if (!cua_refusal_is_alive(pid))
                cua_process_gone(process, now_ns);
        }
        if (!process || process->gone) {
            note_end(session, pid, process);
            return;
        }
        /* A turn lasts no longer than to the next flush. */
        session->next_flush_ns = MIN(session->next_flush_ns, deadline_ns);
        cua_session_turn(session);
    }
}

static gboolean record(CuaSession *session, const CuaStatus *status, guint64 duration_ns,
                       GError **error)
{
    gboolean uses_ptrace = session->options.breakpoints;
    if (uses_ptrace && !cua_ptracer_seize(session->ptracer, status->pid, error)) {
        cua_ptracer_release(session->ptracer);
        return FALSE;
    }
    guint32 id = begin(session, status, cua_now_ns());
    gboolean attached = !uses_ptrace || cua_ptracer_attach(session->ptracer, status->pid, error);
    if (attached)
        follow(session, status->pid, id, duration_ns);
    cua_session_end(session);
    return attached;
}

gboolean cua_record_process(const CuaRecordOptions *options, pid_t pid, guint64 duration_ns,
                            CuaSink *sink, GError **error)
{
    CuaStatus status;
    if (!check_target(pid, &status, error))
        return FALSE;
    CuaRecordOptions own = *options;
    own.breakpoints = options->selection || options->exact;
    g_autoptr(CuaSession) session = cua_session_new(&own, sink);

    take_signals(own.breakpoints);
    gboolean recorded = record(session, &status, duration_ns, error);
    give_back_signals();
    return recorded;
}
