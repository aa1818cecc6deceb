#include "tracer/session.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/clock.h"
#include "tracer/collector.h"
#include "tracer/ptrace/ptracer.h"
#include "tracer/secrets.h"
#include "tracer/signals.h"
#include "tracer/unwind.h"
#include "tracer/waits/waits.h"

enum {
    FLUSH_NS = 50000000,
    TUNE_NS = 1000000000,
    /* While guests and tracees both want us, the tracees get turns of this length. */
    SHARED_TURN_NS = 500000,
    MAX_NOTES = 200,
};

CuaSession *cua_session_new(const CuaRecordOptions *options, CuaSink *sink)
{
    CuaSession *session = g_new0(CuaSession, 1);
    session->options = *options;
    session->sink = sink;
    cua_clock_init(&session->clock);
    session->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    session->environments = cua_environments_new();
    session->tasks = cua_tasks_new(session);
    session->catalog = cua_catalog_new(session);
    session->unwinder = cua_unwinder_new(session);
    session->ptracer = cua_ptracer_new(session);
    if (options->waits)
        session->waits = cua_waits_new(session);
    return session;
}

void cua_session_free(CuaSession *session)
{
    g_clear_pointer(&session->waits, cua_waits_free);
    cua_ptracer_free(session->ptracer);
    g_clear_pointer(&session->collector, cua_collector_free);
    cua_unwinder_free(session->unwinder);
    cua_catalog_free(session->catalog);
    cua_tasks_free(session->tasks);
    cua_environments_free(session->environments);
    g_hash_table_unref(session->notes);
    g_free(session);
}

/* Each process that we watch may cost a descriptor or two. The command keeps its own limit. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void cua_session_begin(CuaSession *session, const char *const *command, guint32 flags,
                       guint64 start_ns)
{
    raise_descriptor_limit();
    const CuaRecordOptions *options = &session->options;
    g_auto(GStrv) shown =
        options->keep_secrets ? g_strdupv((char **)command) : cua_secrets_mask_arguments(command);
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *boot_id = NULL;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL);
    CUA_PUT(session->sink, RUN, run,
            .flags = flags | (options->waits ? CUA_RUN_WAITS : 0) |
                     (options->selection ? CUA_RUN_CALLS : 0),
            .start_ns = start_ns,
            .realtime_ns = (guint64)g_get_real_time() * 1000 - (cua_now_ns() - start_ns),
            .threshold_ns = options->threshold_ns, .cores = g_get_num_processors(), .id = id,
            .boot_id = boot_id ? g_strchomp(boot_id) : "", .host = g_get_host_name(),
            .version = CUA_VERSION, .command = {(const char *const *)shown, g_strv_length(shown)});
    session->next_flush_ns = start_ns + FLUSH_NS;
    cua_signals_survive_truncation();
}

void cua_session_note(CuaSession *session, CuaNoteKind kind, guint32 process, const char *format,
                      ...)
{
    if (g_hash_table_size(session->notes) >= MAX_NOTES)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (g_hash_table_add(session->notes, text))
        CUA_PUT(session->sink, NOTE, note, kind, process, text);
}

void cua_session_child_changed(CuaSession *session, pid_t pid, int status,
                               const struct rusage *usage)
{
    guint64 now_ns = cua_now_ns();
    if (WIFSTOPPED(status) && pid == session->command_pid) {
        cua_sink_flush(session->sink);
        session->due_ns = now_ns;
        cua_signals_share_stop(WSTOPSIG(status));
    }
    if (!WIFEXITED(status) && !WIFSIGNALED(status))
        return;
    if (pid == session->command_pid) {
        session->command_ended = TRUE;
        session->command_status = status;
        session->command_end_ns = now_ns;
    }
    CuaProcess *process = cua_tasks_process(session->tasks, pid);
    if (!process)
        return;
    process->end.flags |= CUA_EXIT_HAS_STATUS;
    process->end.status = (guint32)status;
    if (!process->end.end_ns || pid == session->command_pid)
        process->end.end_ns = now_ns;
    cua_process_gone(process, now_ns);
    if (session->waits && usage)
        cua_waits_reaped(session->waits, process, usage);
}

void cua_session_reap(CuaSession *session)
{
    if (cua_ptracer_is_active(session->ptracer)) {
        cua_ptracer_serve(session->ptracer, cua_now_ns() + SHARED_TURN_NS, FALSE);
        return;
    }
    int status;
    struct rusage usage;
    for (pid_t pid; session->command_pid &&
                    (pid = wait4(-1, &status, WNOHANG | WUNTRACED | __WALL, &usage)) > 0;)
        cua_session_child_changed(session, pid, status, &usage);
}

guint32 *cua_session_doorbell(CuaSession *session)
{
    return session->collector ? cua_collector_doorbell(session->collector) : &session->doorbell;
}

void cua_session_sleep(CuaSession *session, guint32 rung, guint64 duration_ns)
{
    struct timespec limit = cua_timespec_of(duration_ns);
    syscall(SYS_futex, cua_session_doorbell(session), FUTEX_WAIT, rung, &limit, NULL, 0);
}

/* The clock's rate is known better the longer we have run, so early readings come closer. */
static void keep_time(CuaSession *session, guint64 now_ns)
{
    if (now_ns >= session->next_tune_ns && session->collector) {
        cua_clock_tune(&session->clock);
        session->next_tune_ns = now_ns + MIN(now_ns - session->clock.first_ns, (guint64)TUNE_NS);
    }
}

/* A SIGSTOP comes unseen, so all that we know is since when we have been overdue. Call it after
 * draining, for the processes that began just before. */
static void tell_of_stop(CuaSession *session)
{
    guint64 start_ns = session->due_ns, end_ns = cua_signals_job_continued_ns();
    if (!session->waits || !start_ns || end_ns <= start_ns)
        return;
    for (GList *link = cua_tasks_processes(session->tasks)->head; link; link = link->next) {
        const CuaProcess *process = link->data;
        if (process->start_ns >= end_ns || (process->end.end_ns && process->end.end_ns <= start_ns))
            continue;
        pid_t group = getpgid(process->pid);
        if (group < 0 || group == getpgrp() || process->pid == session->command_pid)
            CUA_PUT(session->sink, STOP, stop, process->id, start_ns, end_ns - start_ns);
    }
}

/* Returns when it should next be called. */
static guint64 work(CuaSession *session)
{
    guint64 now_ns = cua_now_ns(), due_ns = G_MAXUINT64;
    keep_time(session, now_ns);
    if (session->collector) {
        guint64 pause_ns = cua_collector_drain(session->collector);
        cua_collector_serve(session->collector);
        now_ns = cua_now_ns();
        due_ns = now_ns + pause_ns;
    }
    cua_tasks_flush(session->tasks);
    tell_of_stop(session);
    if (session->waits) {
        guint64 sample_ns = cua_waits_sample(session->waits, now_ns);
        due_ns = MIN(due_ns, sample_ns);
    }
    cua_tasks_sweep(session->tasks, now_ns, FALSE);
    if (now_ns >= session->next_flush_ns) {
        cua_sink_flush(session->sink);
        session->next_flush_ns = now_ns + FLUSH_NS;
    }
    /* The collector's turns come often enough, and each waking takes a core from the program. */
    return session->collector ? due_ns : MIN(due_ns, session->next_flush_ns);
}

void cua_session_turn(CuaSession *session)
{
    guint32 rung = __atomic_load_n(cua_session_doorbell(session), __ATOMIC_ACQUIRE);
    cua_session_reap(session);
    if (session->command_ended)
        return;
    guint64 due_ns = work(session), now_ns = cua_now_ns();
    session->due_ns = due_ns;
    if (cua_ptracer_is_active(session->ptracer) && !session->collector)
        cua_ptracer_serve(session->ptracer, due_ns, TRUE);
    else if (due_ns > now_ns && !session->command_ended)
        cua_session_sleep(session, rung, due_ns - now_ns);
}

void cua_session_end(CuaSession *session)
{
    if (session->collector) {
        keep_time(session, cua_now_ns());
        cua_collector_stop(session->collector);
        cua_collector_drain(session->collector);
    }
    tell_of_stop(session);
    guint64 now_ns = session->command_ended ? session->command_end_ns : cua_now_ns();
    cua_ptracer_release(session->ptracer);
    cua_tasks_end_all(session->tasks, now_ns);
    if (session->options.selection)
        cua_catalog_report_unmatched(session->catalog);
    session->end.end_ns = MAX(session->end.end_ns, now_ns);
    session->sink->put(session->sink, &(CuaEvent){CUA_EVENT_END, .end = session->end});
}
