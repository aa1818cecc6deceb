/* Starts a command under the recorder that suits it, and records it to its end. */
#include "tracer/record.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/collector.h"
#include "tracer/locate.h"
#include "tracer/ptrace/ptracer.h"
#include "tracer/signals.h"
#include "tracer/witness/witness.h"

/* A command that is over sooner does not pay for one. */
enum { WITNESS_AFTER_NS = 4000000 };

typedef struct {
    const char *path;
    char **argv;
    char **environment;
    gboolean under_ptrace;
} Command;

/* The same two variables that a guest adds at exec; see preload/environment.h. */
static GStrv environment_with_guest(const CuaCollector *collector, const char *guest_path)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *preload = g_getenv("LD_PRELOAD");
    g_autofree char *session = cua_collector_variable(collector);
    g_autofree char *extended =
        g_strconcat("LD_PRELOAD=", preload ? preload : "", preload ? ":" : "", guest_path, NULL);
    g_strv_builder_addv(builder, (const char **)environ);
    g_strv_builder_add_many(builder, session, extended, NULL);
    return g_strv_builder_end(builder);
}

/* `channel` closes at a successful exec; else it carries errno. */
static G_NORETURN void run_child(const Command *command, const CuaInherited *inherited, int channel)
{
    char go;
    if (command->under_ptrace && read(channel, &go, 1) != 1)
        _exit(CUA_TRACER_FAILED);
    cua_signals_restore(inherited);
    execvpe(command->path, command->argv, command->environment);
    int cause = errno;
    _exit(write(channel, &cause, sizeof cause) < 0 ? CUA_TRACER_FAILED : CUA_TRACER_CANNOT_RUN);
}

/* Copying our address space would be a tenth of a short run; only a tracee has to wait for us. */
static __attribute__((noinline)) pid_t spawn(const Command *command, const CuaInherited *inherited,
                                             const int ends[2])
{
    // NOLINTBEGIN(clang-analyzer-*fork): the child makes only system calls
    pid_t pid = command->under_ptrace ? fork() : vfork();
    if (pid == 0) {
        close(ends[0]);
        run_child(command, inherited, ends[1]);
    }
    // NOLINTEND(clang-analyzer-*fork)
    return pid;
}

static gboolean fail_to_start(const char *what, GError **error)
{
    g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_FAILED, "cannot %s: %s", what,
                g_strerror(errno));
    return FALSE;
}

/* A signal that comes before its exec stops a tracee, until the session serves it. */
static gboolean stops_before_exec(pid_t pid, int channel)
{
    siginfo_t stop = {0};
    while (poll(&(struct pollfd){channel, POLLIN, 0}, 1, 20) <= 0)
        if (waitid(P_PID, pid, &stop, WSTOPPED | WNOHANG | WNOWAIT) == 0 && stop.si_pid)
            return TRUE;
    return FALSE;
}

static gboolean await_exec(const Command *command, pid_t pid, int channel, GError **error)
{
    int cause;
    if (command->under_ptrace && write(channel, "", 1) != 1)
        return fail_to_start("start the command", error);
    if (stops_before_exec(pid, channel) || read(channel, &cause, sizeof cause) != sizeof cause)
        return TRUE;
    g_set_error(
        error, CUA_TRACER_ERROR, cause == ENOENT ? CUA_TRACER_NOT_FOUND : CUA_TRACER_CANNOT_RUN,
        "cannot run %s: %s", command->argv[0],
        cause == ENOENT ? "the interpreter or loader that it names is missing" : g_strerror(cause));
    return FALSE;
}

static gboolean start(CuaSession *session, const Command *command, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_to_start("start the command", error);
    /* Orphans then stay our descendants, which Yama asks for before it lets us look at them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    CuaInherited inherited;
    cua_signals_hold(&inherited);
    pid_t pid = spawn(command, &inherited, ends);
    gboolean started = pid > 0 || fail_to_start("fork", error);
    close(ends[1]);
    if (started) {
        session->command_pid = pid;
        /* The ptracer waits for its tracees itself, and a signal for each stop would slow it. */
        gboolean only_ptrace = command->under_ptrace && !session->collector;
        cua_signals_forward(pid, only_ptrace ? NULL : cua_session_doorbell(session));
        started = (!command->under_ptrace || cua_ptracer_adopt(session->ptracer, pid, error)) &&
                  await_exec(command, pid, ends[0], error);
    }
    close(ends[0]);
    if (!started && pid > 0) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, __WALL);
    }
    return started;
}

static void add_command(CuaSession *session, const Command *command, CuaExecKind kind,
                        guint64 start_ns)
{
    cua_session_begin(session, (const char *const *)command->argv, 0, start_ns);
    CuaProcess *process = cua_tasks_add_process(session->tasks, session->command_pid,
                                                session->command_pid, NULL, NULL, start_ns);
    if (command->under_ptrace)
        return;
    process->exec_ns = process->began_ns = start_ns;
    process->exec_kind = kind;
    g_autofree char *folder = g_get_current_dir();
    if (!session->collector)
        cua_tasks_describe(
            session->tasks, process, start_ns, command->path, folder,
            (const char *const *)command->argv,
            cua_environments_add(session->environments, (const char *const *)environ));
}

gboolean cua_record_command(const CuaRecordOptions *options, char **argv, CuaSink *sink,
                            int *status, GError **error)
{
    g_autofree char *path = cua_locate_command(argv[0], error);
    if (!path)
        return FALSE;
    g_autoptr(CuaSession) session = cua_session_new(options, sink);
    CuaExecKind kind = cua_command_kind(path);
    Command command = {path, argv, environ,
                       options->breakpoints || (options->selection && cua_exec_suits_ptrace(kind))};
    g_auto(GStrv) environment = NULL;
    if (kind == CUA_EXEC_WITH_GUEST && !options->breakpoints) {
        g_autofree char *guest_path = cua_locate_guest(options->selection != NULL, error);
        session->collector = guest_path ? cua_collector_new(session, guest_path, error) : NULL;
        if (!session->collector)
            return FALSE;
        environment = environment_with_guest(session->collector, guest_path);
        command.environment = environment;
    }

    guint64 start_ns = cua_now_ns();
    gboolean started = start(session, &command, error);
    if (started) {
        add_command(session, &command, kind, start_ns);
        while (!session->command_ended) {
            if (cua_now_ns() > start_ns + WITNESS_AFTER_NS)
                cua_witness_start();
            cua_session_turn(session);
        }
        cua_session_end(session);
        *status = session->command_status;
    }
    cua_signals_release();
    return started;
}
