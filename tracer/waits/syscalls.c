/* What a thread that is blocked in the kernel waits on, as seen from outside. */
#include "tracer/waits/state.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "tracer/proc.h"
#include "tracer/waits/x86_64/syscalls.h"

typedef struct {
    const char *name;
    CuaCallKind kind;
    guint8 category;
    int argument;
} Row;

#define ROW(name, kind, argument)                                                                  \
    [SYS_##name] = {#name, CUA_KIND_##kind, CUA_CATEGORY_OF_##kind, argument},
/* As in format/shm_wrappers.h, except that the column of a poll is that of its timeout. */
/* clang-format off */
static const Row rows[] = {
    ROW(read, READ, 0) ROW(readv, READ, 0) ROW(pread64, READ, 0) ROW(preadv, READ, 0)
    ROW(preadv2, READ, 0) ROW(write, WRITE, 0) ROW(writev, WRITE, 0) ROW(pwrite64, WRITE, 0)
    ROW(pwritev, WRITE, 0) ROW(pwritev2, WRITE, 0) ROW(sendfile, WRITE, 0) ROW(splice, READ, 0)
    ROW(copy_file_range, WRITE, 2) ROW(fsync, DESCRIPTOR, 0) ROW(fdatasync, DESCRIPTOR, 0)
    ROW(syncfs, DESCRIPTOR, 0) ROW(sync_file_range, DESCRIPTOR, 0) ROW(ftruncate, DESCRIPTOR, 0)
    ROW(fallocate, DESCRIPTOR, 0) ROW(getdents64, DESCRIPTOR, 0) ROW(fstat, DESCRIPTOR, 0)
    ROW(ioctl, DESCRIPTOR, 0) ROW(io_uring_enter, DESCRIPTOR, 0)
    ROW(recvfrom, READ, 0) ROW(recvmsg, READ, 0) ROW(recvmmsg, READ, 0) ROW(sendto, WRITE, 0)
    ROW(sendmsg, WRITE, 0) ROW(sendmmsg, WRITE, 0) ROW(accept, READ, 0) ROW(accept4, READ, 0)
    ROW(connect, CONNECT, 1)
    ROW(openat, PATH, 1) ROW(newfstatat, PATH, 1) ROW(statx, PATH, 1) ROW(faccessat, PATH, 1)
    ROW(unlinkat, PATH, 1) ROW(renameat, PATH, 3) ROW(renameat2, PATH, 3) ROW(mkdirat, PATH, 1)
    ROW(readlinkat, PATH, 1) ROW(statfs, PATH, 0) ROW(execve, PATH, 0) ROW(chdir, PATH, 0)
    ROW(sync, DISK, 0) ROW(msync, DISK, 0) ROW(close, DISK, 0) ROW(io_getevents, DISK, 0)
    ROW(ppoll, POLL, 2) ROW(pselect6, SELECT, 4) ROW(epoll_pwait, EPOLL, 3)
    ROW(nanosleep, SLEEP, 0) ROW(clock_nanosleep, SLEEP, 0)
    ROW(rt_sigsuspend, SIGNAL, 0) ROW(rt_sigtimedwait, SIGNAL, 0)
    ROW(flock, FILE_LOCK, 0) ROW(fcntl, FCNTL, 0) ROW(futex, CONDITION, 0)
    ROW(semop, LOCK, 0) ROW(semtimedop, LOCK, 0) ROW(msgrcv, LOCK, 0) ROW(msgsnd, LOCK, 0)
    ROW(mq_timedreceive, LOCK, 0) ROW(mq_timedsend, LOCK, 0)
    ROW(wait4, REAP, 0) ROW(waitid, REAP, 1) ROW(clone, VFORK, 0) ROW(clone3, VFORK, 0)
    CUA_OLD_SYSCALLS(ROW)
};
/* clang-format on */

/* Where the kernel is, for when the call's number is hidden or says only "restart". */
typedef struct {
    const char *part;
    CuaCategory category;
    guint64 number; /* the call that is restarted there, or 0 */
} Channel;

static const Channel channels[] = {
    {"nanosleep", CUA_SLEEP, SYS_nanosleep},
    {"futex", CUA_LOCK, SYS_futex},
    {"ep_poll", CUA_SOCKET, 0},
    {"epoll", CUA_SOCKET, 0},
    {"poll", CUA_SOCKET, CUA_SYS_RESTARTED_POLL},
    {"select", CUA_SOCKET, 0},
    {"do_wait", CUA_CHILD, 0},
    {"kernel_clone", CUA_CHILD, 0},
    {"pipe", CUA_PIPE, 0},
    {"wait_for_partner", CUA_PIPE, 0},
    {"lock_inode", CUA_LOCK, 0},
    {"setlk", CUA_LOCK, 0},
    {"tty", CUA_TERMINAL, 0},
    {"sk_wait", CUA_SOCKET, 0},
    {"skb_wait", CUA_SOCKET, 0},
    {"accept", CUA_SOCKET, 0},
    {"unix_", CUA_SOCKET, 0},
    {"wait_woken", CUA_SOCKET, 0},
    {"sigsuspend", CUA_SLEEP, 0},
    {"sigtimedwait", CUA_SLEEP, 0},
    {"pause", CUA_SLEEP, 0},
};

enum { MOST_WATCHED = 16 };

static void apply_descriptor(CuaProcess *process, int fd, gboolean writing, CuaWaitDraft *draft)
{
    CuaTarget target;
    if (cua_target_of_descriptor(process, fd, &target)) {
        target.writing = writing;
        cua_target_apply(cua_process_state(process), &target, draft);
    }
}

/* Of all that a poll watches, what is most likely to wake it. */
static int interest_of(const CuaTarget *target)
{
    if (target->category == CUA_SOCKET)
        return target->kind == CUA_TARGET_PEER ? 5 : 4;
    return target->category == CUA_TERMINAL ? 3 : target->category == CUA_PIPE ? 2 : 1;
}

static void apply_watched(CuaProcess *process, const GArray *fds, CuaWaitDraft *draft)
{
    CuaTarget best = {0};
    int best_interest = 0;
    /* From the last: a program opens its listeners and pipes before its connections. */
    for (guint i = fds->len;
         i-- > cua_less(fds->len, MOST_WATCHED) && best.kind != CUA_TARGET_PEER;) {
        CuaTarget target;
        if (cua_target_of_descriptor(process, g_array_index(fds, int, i), &target) &&
            interest_of(&target) > best_interest) {
            best = target;
            best_interest = interest_of(&target);
        }
    }
    cua_target_apply(cua_process_state(process), &best, draft);
    draft->watches_connection = best.kind == CUA_TARGET_PEER;
    draft->wakeable = draft->category != CUA_SOCKET && draft->category != CUA_DNS;
}

static void list_polled(pid_t pid, const guint64 *arguments, GArray *fds)
{
    struct pollfd polled[256];
    gsize size = MIN((guint)arguments[1], G_N_ELEMENTS(polled)) * sizeof *polled;
    size = cua_proc_peek(pid, arguments[0], polled, size);
    for (gsize i = 0; i < size / sizeof *polled; i++)
        g_array_append_val(fds, polled[i].fd);
}

static void list_selected(pid_t pid, const guint64 *arguments, GArray *fds)
{
    int count = CLAMP((int)arguments[0], 0, FD_SETSIZE);
    fd_set reading = {0};
    fd_set writing = {0};
    cua_proc_peek(pid, arguments[1], &reading, (count + 7) / 8);
    cua_proc_peek(pid, arguments[2], &writing, (count + 7) / 8);
    for (int fd = 0; fd < count; fd++)
        if (FD_ISSET(fd, &reading) || FD_ISSET(fd, &writing))
            g_array_append_val(fds, fd);
}

static void list_epolled(CuaWaits *waits, pid_t pid, int epoll_fd, GArray *fds)
{
    char name[32];
    char text[4096];
    g_snprintf(name, sizeof name, "fdinfo/%d", epoll_fd);
    if (!cua_proc_reread(waits, NULL, pid, 0, name, text, sizeof text))
        return;
    for (char *next = text; (next = strstr(next, "tfd:"));) {
        int fd = (int)strtol(next + strlen("tfd:"), &next, 10);
        g_array_append_val(fds, fd);
    }
}

/* A timespec or, with a `unit_ns` of 1000, a timeval. Returns FALSE for no timeout. */
static gboolean peek_time(pid_t pid, guint64 address, guint64 unit_ns, guint64 *ns)
{
    guint64 parts[2];
    if (cua_proc_peek(pid, address, parts, sizeof parts) != sizeof parts || parts[0] > G_MAXUINT32)
        return FALSE;
    *ns = parts[0] * CUA_SECOND + parts[1] * unit_ns;
    return TRUE;
}

static void describe_poll(CuaThreadState *state, const CuaSyscall *call, const Row *row,
                          CuaWaitDraft *draft)
{
    CuaProcess *process = state->thread->process;
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    if (row->kind == CUA_KIND_POLL)
        list_polled(process->pid, call->arguments, fds);
    else if (row->kind == CUA_KIND_SELECT)
        list_selected(process->pid, call->arguments, fds);
    else
        list_epolled(state->waits, process->pid, (int)call->arguments[0], fds);
    apply_watched(process, fds, draft);

    guint64 timeout = call->arguments[row->argument];
    guint64 timeout_ns;
    if (row->kind == CUA_KIND_EPOLL || !strcmp(row->name, "poll"))
        draft->deadline_ns = (int)timeout < 0 ? 0 : call->start_ns + (int)timeout * CUA_MS;
    else if (peek_time(process->pid, timeout, strcmp(row->name, "select") ? 1 : CUA_US,
                       &timeout_ns))
        draft->deadline_ns = call->start_ns + timeout_ns;
}

static void describe_futex(CuaThreadState *state, const CuaSyscall *call, CuaWaitDraft *draft)
{
    CuaProcess *process = state->thread->process;
    int operation = (int)call->arguments[1];
    CuaTarget lock = {.kind = CUA_TARGET_LOCK, .id = call->arguments[0]};
    cua_target_apply(cua_process_state(process), &lock, draft);
    /* A join waits for the kernel to clear a word that holds the other thread's tid. */
    if (!(operation & FUTEX_PRIVATE_FLAG) && (int)call->arguments[2] > 2)
        draft->peer_thread = cua_thread_id(process, (pid_t)call->arguments[2]);
    if (!draft->peer_thread)
        draft->flags |= CUA_WAIT_CONDITION;

    guint64 timeout_ns;
    if (!peek_time(process->pid, call->arguments[3], 1, &timeout_ns))
        return;
    if ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT)
        draft->deadline_ns = call->start_ns + timeout_ns;
    else if (operation & FUTEX_CLOCK_REALTIME)
        draft->deadline_ns = cua_less(timeout_ns + cua_now_ns(), g_get_real_time() * CUA_US);
    else
        draft->deadline_ns = timeout_ns;
}

static void describe_path(CuaProcess *process, guint64 address, CuaWaitDraft *draft)
{
    CuaTarget target = {0};
    if (cua_target_of_string(process, address, &target))
        cua_target_apply(cua_process_state(process), &target, draft);
}

static void describe_connect(CuaProcess *process, const CuaSyscall *call, CuaWaitDraft *draft)
{
    CuaTarget target = {.kind = CUA_TARGET_PEER};
    target.size = cua_proc_peek(process->pid, call->arguments[1], target.bytes,
                                MIN((socklen_t)call->arguments[2], CUA_TARGET_BYTES));
    cua_target_apply(cua_process_state(process), &target, draft);
}

static void describe_reap(CuaThreadState *state, const CuaSyscall *call, const Row *row,
                          CuaWaitDraft *draft)
{
    pid_t pid = (pid_t)call->arguments[row->argument];
    if (pid <= 0 || (call->number == SYS_waitid && call->arguments[0] != P_PID))
        pid = -1;
    cua_discover_children(state, cua_now_ns());
    draft->peer_process = cua_children_id(cua_process_state(state->thread->process), pid);
    draft->wakeable = TRUE;
}

gboolean cua_syscall_describe(CuaThreadState *state, const CuaSyscall *call, CuaWaitDraft *draft)
{
    if (call->number >= G_N_ELEMENTS(rows) || !rows[call->number].name)
        return FALSE;
    CuaProcess *process = state->thread->process;
    const Row *row = &rows[call->number];
    guint64 subject = call->arguments[row->argument];
    draft->call = row->name;
    draft->category = row->category;
    switch (row->kind) {
    case CUA_KIND_READ:
    case CUA_KIND_WRITE:
    case CUA_KIND_DESCRIPTOR:
        apply_descriptor(process, (int)subject, row->kind == CUA_KIND_WRITE, draft);
        break;
    case CUA_KIND_FILE_LOCK:
    case CUA_KIND_FCNTL:
        apply_descriptor(process, (int)subject, FALSE, draft);
        draft->category = CUA_LOCK;
        break;
    case CUA_KIND_PATH:
        describe_path(process, subject, draft);
        break;
    case CUA_KIND_CONNECT:
        describe_connect(process, call, draft);
        break;
    case CUA_KIND_POLL:
    case CUA_KIND_SELECT:
    case CUA_KIND_EPOLL:
        describe_poll(state, call, row, draft);
        break;
    case CUA_KIND_CONDITION:
        describe_futex(state, call, draft);
        break;
    case CUA_KIND_REAP:
        describe_reap(state, call, row, draft);
        break;
    default:
        draft->wakeable = row->kind == CUA_KIND_SIGNAL;
        break;
    }
    cua_goroutines_judge(cua_process_state(process), draft);
    return TRUE;
}

static const Channel *channel_of(const CuaThreadState *state)
{
    char text[128];
    const CuaThread *thread = state->thread;
    if (cua_proc_reread(state->waits, NULL, thread->process->pid, thread->tid, "wchan", text,
                        sizeof text))
        for (guint i = 0; i < G_N_ELEMENTS(channels); i++)
            if (strstr(text, channels[i].part))
                return &channels[i];
    return NULL;
}

/* A main thread that has left stays a zombie for as long as the other threads live. */
static gboolean has_left_others(const CuaThreadState *state, char proc_state)
{
    CuaProcess *process = state->thread->process;
    return proc_state == 'Z' && process->threads->len > 1 &&
           state->thread == cua_process_main_thread(process);
}

/* For a thread in no call that we know, or whose call we may not see. */
static gboolean sight_by_state(CuaThreadState *state, CuaWaitDraft *draft)
{
    CuaProcStat stat;
    const CuaThread *thread = state->thread;
    if (!cua_proc_stat(state->waits, NULL, thread->process->pid, thread->tid, &stat))
        return FALSE;
    state->hints[CUA_OTHER] += stat.state == 't';
    if (has_left_others(state, stat.state)) {
        draft->category = CUA_LOCK;
        draft->call = "pthread_exit";
        return TRUE;
    }
    if (!strchr("SDTI", stat.state))
        return FALSE;
    const Channel *channel = stat.state == 'T' ? NULL : channel_of(state);
    draft->category = channel ? channel->category : stat.state == 'D' ? CUA_FILE : CUA_OTHER;
    draft->wakeable = draft->category == CUA_CHILD;
    if (stat.state == 'T')
        draft->target = g_strdup(CUA_STOPPED_TARGET);
    return TRUE;
}

static void note_denial(const CuaThreadState *state)
{
    const CuaProcess *process = state->thread->process;
    cua_session_note(state->waits->session, CUA_NOTE_MISSING, process->id,
                     "The system calls of %s may not be read, so its waits have no targets and "
                     "only rough categories. Run cua as root or with CAP_SYS_PTRACE, or set "
                     "kernel.yama.ptrace_scope to 0.",
                     process->program ?: "a process");
}

gboolean cua_syscall_sight(CuaThreadState *state, CuaWaitSpan *span, guint64 earliest_ns)
{
    const CuaThread *thread = state->thread;
    CuaWaitDraft *draft = &span->draft;
    char text[256];
    if (!cua_proc_reread(state->waits, &state->syscall_file, thread->process->pid, thread->tid,
                         "syscall", text, sizeof text)) {
        if ((errno != EPERM && errno != EACCES) || !sight_by_state(state, draft))
            return FALSE;
        if (!draft->call)
            note_denial(state);
        return TRUE;
    }
    if (*text == 'r')
        return FALSE;

    char *next = text;
    CuaSyscall call = {.number = strtoll(next, &next, 10), .start_ns = earliest_ns};
    for (guint i = 0; *text != '-' && i < G_N_ELEMENTS(call.arguments); i++)
        call.arguments[i] = strtoull(next, &next, 16);
    span->stack_pointer = strtoull(next, &next, 16);
    span->pc = strtoull(next, &next, 16);
    if (call.number == SYS_restart_syscall) {
        /* Of the three calls that restart, a sleep may have no channel of its own. */
        const Channel *channel = channel_of(state);
        call.number = channel && channel->number ? channel->number : SYS_nanosleep;
    }
    if (!cua_syscall_describe(state, &call, draft)) {
        gboolean blocked = sight_by_state(state, draft);
        if (!draft->call)
            draft->call = *text == '-' && draft->category == CUA_FILE ? "page fault" : "";
        return blocked;
    }
    /* Opening a FIFO waits for its other end. */
    if (rows[call.number].kind == CUA_KIND_PATH) {
        const Channel *channel = channel_of(state);
        if (channel && channel->category == CUA_PIPE)
            draft->category = CUA_PIPE;
    }
    return TRUE;
}
