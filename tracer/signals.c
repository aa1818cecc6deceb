#include "tracer/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracer/clock.h"
#include "tracer/status.h"
#include "tracer/witness/witness.h"

static volatile pid_t command_pid;
static guint32 *volatile bell;
static volatile sig_atomic_t told_to_stop, job_has_stopped;
static volatile guint64 continued_ns;

static gboolean stops(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static gboolean is_forwarded(int signal)
{
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
           signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGWINCH || signal == SIGALRM ||
           signal == SIGPWR || stops(signal) || (signal >= SIGRTMIN && signal <= SIGRTMAX);
}

static void forward(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    if (stops(signal))
        told_to_stop = TRUE;
    /* The terminal signals the whole group, the command included; only a hang-up goes to the
     * session's leader alone. */
    gboolean is_ours = (info->si_code <= 0 && info->si_pid != command_pid) ||
                       (signal == SIGHUP && getsid(0) == getpid());
    gboolean command_has_it = cua_witness_got(info) && getpgid(command_pid) == getpgrp();
    if (is_ours && info->si_code == SI_QUEUE)
        sigqueue(command_pid, signal, info->si_value);
    else if (is_ours && !command_has_it)
        kill(command_pid, signal);
    errno = saved_errno;
}

static void ring(int signal, siginfo_t *info, void *context)
{
    (void)context;
    /* Only the first pending SIGCHLD is kept, and the witness stops with the job too. */
    if (signal == SIGCONT)
        continued_ns = cua_now_ns();
    else if (info->si_code == CLD_STOPPED || info->si_code == CLD_CONTINUED)
        job_has_stopped = TRUE;
    if (bell)
        __atomic_add_fetch(bell, 1, __ATOMIC_SEQ_CST);
}

static void handle(int signal)
{
    struct sigaction action = {.sa_sigaction = forward, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, NULL);
}

static void map_zeros(int number, siginfo_t *info, void *context)
{
    (void)context;
    const gsize page_bytes = 4096;
    void *page = (void *)((gsize)info->si_addr & -page_bytes);
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void cua_signals_survive_truncation(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = map_zeros, .sa_flags = SA_SIGINFO}, NULL);
}

void cua_signals_hold(CuaInherited *inherited)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited->mask);
    /* Were it ignored, the kernel would reap the command before we could. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
}

void cua_signals_restore(const CuaInherited *inherited)
{
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
}

void cua_signals_forward(pid_t command, guint32 *doorbell)
{
    command_pid = command;
    bell = doorbell;
    for (int number = 1; number < NSIG; number++)
        if (is_forwarded(number))
            handle(number);
    struct sigaction ringing = {.sa_sigaction = ring, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGCONT, &ringing, NULL);
    if (doorbell)
        sigaction(SIGCHLD, &ringing, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void cua_signals_release(void)
{
    bell = NULL;
    for (int number = 1; number < NSIG; number++)
        if (is_forwarded(number))
            signal(number, SIG_DFL);
    cua_witness_stop();
}

static gboolean is_foreground_job(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0)
        return FALSE;
    gboolean in_front = tcgetpgrp(terminal) == getpgrp() && getpgid(getppid()) != getpgrp();
    close(terminal);
    return in_front;
}

void cua_signals_share_stop(int stop)
{
    /* Whoever stopped the command alone will continue it alone, and would leave us stopped. */
    if (!told_to_stop && !is_foreground_job())
        return;
    told_to_stop = FALSE;
    if (stops(stop))
        signal(stop, SIG_DFL);
    raise(stop);
    job_has_stopped = TRUE;
    if (stops(stop))
        handle(stop);
    /* Under ptrace a stop looks the same until we have served it, so it may get a second SIGCONT.
     */
    CuaStatus status;
    if (cua_status_read(command_pid, &status) && g_ascii_toupper(status.state) == 'T')
        kill(command_pid, SIGCONT);
}

guint64 cua_signals_job_continued_ns(void)
{
    guint64 time_ns = __atomic_exchange_n(&continued_ns, 0, __ATOMIC_RELAXED);
    return __atomic_exchange_n(&job_has_stopped, FALSE, __ATOMIC_RELAXED) ? time_ns : 0;
}
