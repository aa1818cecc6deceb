#include "tracer/ptrace/restart.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "tracer/clock.h"
#include "tracer/proc.h"

/* The kernel's own codes for a call that starts again if no handler runs. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514 };
enum { TAKER_PATIENCE_NS = 200 * CUA_MS, TAKER_POLL_US = 20 };
/* The places of these arguments in write, sendto and recvfrom. */
enum { BUFFER = 1, SIZE = 2, FLAGS = 3 };

static void restart(CuaTracee *tracee, CuaRegisters *registers)
{
    cua_registers_set_result(registers, -ERESTARTNOHAND);
    cua_registers_set(tracee->tid, registers);
    tracee->syscalls_to_follow = MAX(tracee->syscalls_to_follow, 1);
}

/* The timeout of a call, and what it returns when that is over; G_MAXUINT64 if we know of none. */
static guint64 timeout_ns(const CuaTracee *tracee, CuaRegisters *registers, gint64 *result)
{
    gint64 number = cua_registers_syscall(registers);
    int limit_ms = (int)*cua_registers_syscall_argument(registers, 3);
    struct timespec limit;
    *result = number == SYS_rt_sigtimedwait ? -EAGAIN : 0;
    if ((number == CUA_SYS_EPOLL_WAIT || number == SYS_epoll_pwait) && limit_ms >= 0)
        return (guint64)limit_ms * CUA_MS;
    if (number != SYS_rt_sigtimedwait && number != SYS_epoll_pwait2)
        return G_MAXUINT64;
    guint64 address = *cua_registers_syscall_argument(registers, *result ? 2 : 3);
    if (!cua_tracee_read(tracee, address, &limit, sizeof limit) || limit.tv_sec > G_MAXINT32)
        return G_MAXUINT64;
    return cua_timespec_ns(limit);
}

/* A restarted call waits its whole time anew, so steady signals would keep it from timing out. */
static void mend_wait(CuaTracee *tracee, CuaRegisters *registers, guint64 time_ns)
{
    gint64 result;
    if (!tracee->restarted_ns)
        tracee->restarted_ns = time_ns;
    if (time_ns - tracee->restarted_ns < timeout_ns(tracee, registers, &result)) {
        restart(tracee, registers);
        return;
    }
    tracee->restarted_ns = 0;
    cua_registers_set_result(registers, result);
    cua_registers_set(tracee->tid, registers);
}

static gboolean is_short_transfer(gint64 number, guint64 size, guint64 flags, gint64 result)
{
    gboolean wants_all = number == SYS_write || number == SYS_sendto ||
                         (number == SYS_recvfrom && flags == MSG_WAITALL);
    return wants_all && result > 0 && (guint64)result < size;
}

static void move_buffer(CuaRegisters *registers, gint64 bytes)
{
    *cua_registers_syscall_argument(registers, BUFFER) += bytes;
    *cua_registers_syscall_argument(registers, SIZE) -= bytes;
}

/* On a datagram socket, a second receive would take another message. */
static gboolean has_byte_stream(const CuaTracee *tracee, CuaRegisters *registers)
{
    if (cua_registers_syscall(registers) != SYS_recvfrom)
        return TRUE;
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", tracee->tid,
                                            (int)*cua_registers_syscall_argument(registers, 0));
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return g_str_has_prefix(protocol, "TCP") || g_str_equal(protocol, "UNIX-STREAM");
}

void cua_restart_mend(CuaTracee *tracee, CuaRegisters *registers, guint64 time_ns)
{
    gint64 number = cua_registers_syscall(registers);
    gint64 result = (gint64)cua_registers_result(registers);
    /* A close that fails has closed the descriptor all the same. */
    if (number < 0 || number == SYS_close || !cua_registers_are_native(registers))
        return;
    gboolean stays = tracee->group->process || tracee->group->image || tracee->leaving;
    if (result == -EINTR) {
        mend_wait(tracee, registers, time_ns);
    } else if (stays && !tracee->transferred &&
               is_short_transfer(number, *cua_registers_syscall_argument(registers, SIZE),
                                 *cua_registers_syscall_argument(registers, FLAGS), result) &&
               has_byte_stream(tracee, registers)) {
        tracee->transferred = result;
        move_buffer(registers, result);
        restart(tracee, registers);
    }
}

static void finish_transfer(CuaTracee *tracee, CuaRegisters *registers, gint64 more)
{
    move_buffer(registers, -tracee->transferred);
    cua_registers_set_result(registers, tracee->transferred + MAX(more, 0));
    cua_registers_set(tracee->tid, registers);
    tracee->transferred = 0;
}

void cua_restart_cancel(CuaTracee *tracee, CuaRegisters *registers)
{
    tracee->restarted_ns = 0;
    if (!tracee->transferred)
        return;
    /* The kernel may have wound it back to the instruction already. */
    if (cua_registers_result(registers) != (guint64)-ERESTARTNOHAND)
        cua_registers_skip_syscall(registers);
    finish_transfer(tracee, registers, 0);
}

/* Whether one thread may have been woken for it, and another have taken it. */
static gboolean is_for_any_thread(const siginfo_t *info)
{
    return info->si_code != SI_TKILL && (info->si_signo != SIGTRAP || info->si_code <= 0);
}

/* A write that fails or falls short sends these in the name of its own process. */
static gboolean is_raised_by_write(const CuaTracee *tracee, const siginfo_t *info)
{
    CuaStatus status;
    return (info->si_signo == SIGPIPE || info->si_signo == SIGXFSZ) && info->si_code == SI_USER &&
           cua_status_read(tracee->tid, &status) && info->si_pid == status.own_pid;
}

void cua_restart_take_signal(CuaTracee *tracee, const siginfo_t *info, gboolean is_caught,
                             CuaRegisters *registers, guint64 time_ns)
{
    gboolean is_own = is_raised_by_write(tracee, info);
    if (!is_own && is_for_any_thread(info))
        tracee->group->signalled_ns = time_ns;
    if (is_caught)
        cua_restart_cancel(tracee, registers);
    else if (!is_own)
        cua_restart_mend(tracee, registers, time_ns);
}

/* The kernel takes a signal off the queue and stops its taker in one step. So if we look in this
 * order, one that we have yet to hear of is in one place or the other. */
static gboolean has_signal_under_way(const CuaTracee *tracee)
{
    CuaStatus status;
    if (cua_status_read(tracee->tid, &status) && (status.pending & ~status.blocked))
        return TRUE;
    g_autoptr(GPtrArray) siblings = cua_tracee_list(tracee->ptracer, tracee->group);
    for (guint i = 0; i < siblings->len; i++) {
        const CuaTracee *other = siblings->pdata[i];
        siginfo_t info;
        if (ptrace(PTRACE_GETSIGINFO, other->tid, NULL, &info) == 0 && is_for_any_thread(&info))
            return TRUE;
    }
    return FALSE;
}

/* Whether the call may have been woken by something that brings no stop of its own: our interrupt,
 * which a system call stop uses up, or a signal that another thread takes. */
static gboolean may_have_been_woken(const CuaTracee *tracee)
{
    return MAX(tracee->interrupted_ns, tracee->group->signalled_ns) >= tracee->wakeable_ns ||
           has_signal_under_way(tracee);
}

void cua_restart_syscall_left(CuaTracee *tracee, gint64 result)
{
    CuaRegisters registers;
    gboolean has_failed = result == -EINTR && tracee->syscall != SYS_rt_sigreturn;
    if (!has_failed)
        tracee->restarted_ns = 0;
    gboolean is_early =
        has_failed || is_short_transfer(tracee->syscall, tracee->syscall_arguments[SIZE],
                                        tracee->syscall_arguments[FLAGS], result);
    gboolean was_woken = (tracee->transferred && result == -ERESTARTSYS) ||
                         (is_early && may_have_been_woken(tracee));
    if (tracee->transferred && cua_registers_get(tracee->tid, &registers))
        finish_transfer(tracee, &registers, result);
    /* Make sure of a stop at which it is mended. */
    if (was_woken)
        cua_tracee_interrupt(tracee);
}

static gboolean is_running(const CuaTracee *tracee)
{
    CuaStatus status;
    return !tracee->exiting && cua_status_read(tracee->tid, &status) && status.state == 'R';
}

static void halt_running(const GPtrArray *tracees)
{
    for (guint i = 0; i < tracees->len; i++) {
        if (is_running(tracees->pdata[i]))
            cua_tracee_halt(tracees->pdata[i]);
    }
}

static void await_taker(const GPtrArray *tracees, pid_t pid)
{
    guint64 deadline_ns = cua_now_ns() + TAKER_PATIENCE_NS;
    for (guint i = 0; i < tracees->len; i++) {
        CuaStatus status;
        while (is_running(tracees->pdata[i]) && cua_status_read(pid, &status) &&
               (status.pending & CUA_SIGNAL_BIT(SIGCHLD)) && cua_now_ns() < deadline_ns)
            g_usleep(TAKER_POLL_US);
    }
}

/* The kernel wakes the thread that forked `child` if it can, and else any other. */
static gboolean forker_sleeps(const GPtrArray *tracees, pid_t child)
{
    for (guint i = 0; i < tracees->len; i++) {
        const CuaTracee *tracee = tracees->pdata[i];
        CuaStatus status;
        if (cua_proc_has_child(tracee->group->pid, tracee->tid, child))
            return cua_status_read(tracee->tid, &status) && status.state == 'S';
    }
    return FALSE;
}

void cua_restart_guard_reaping(CuaPtracer *ptracer, pid_t pid)
{
    guint64 start_ns = cua_now_ns();
    CuaStatus child, status;
    const CuaGroup *parent =
        cua_status_read(pid, &child) ? cua_group_find(ptracer, child.parent_pid) : NULL;
    if (!parent || parent->thread_count == 1 || !cua_status_read(parent->pid, &status) ||
        ((status.caught | status.ignored) & CUA_SIGNAL_BIT(SIGCHLD)))
        return;
    if (!cua_stops_await_zombie(pid))
        return;
    g_autoptr(GPtrArray) tracees = cua_tracee_list(ptracer, parent);
    halt_running(tracees);
    /* A sleeper may wake by itself and take the signal first. Stopping sleepers starts their
     * timeouts anew, so they are spared while the signal's way is known. */
    if (!forker_sleeps(tracees, pid))
        for (guint i = 0; i < tracees->len; i++)
            cua_tracee_halt(tracees->pdata[i]);
    cua_stops_expedite(ptracer->stops, pid);
    await_taker(tracees, parent->pid);
    halt_running(tracees);
    cua_ptracer_was_busy(ptracer, start_ns);
}
