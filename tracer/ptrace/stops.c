#include "tracer/ptrace/stops.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tracer/clock.h"

enum { NO_STATUS = -1 };
enum { SPIN_NS = 40000, SPIN_PAUSE_MAX = 255, EXPEDITE_NS = 500000000, ZOMBIE_POLL_US = 20 };
/* One that cua does not pass on to the command, and that does no harm when it comes late. */
enum { TIMER_SIGNAL = SIGURG };

struct CuaStops {
    GQueue queue;
    pid_t only; /* whom to wait for; -1 for anybody */
    gboolean with_usage;
    gboolean may_be_unfair; /* the last stop came straight from the kernel */
    gboolean has_timer;
    timer_t timer;
    guint64 timer_ns;
    guint waits_until_spin;
    guint spin_pause;
};

static sigjmp_buf timed_out;
/* The status that a blocking wait4 is about to fill in, if there is one. */
static volatile int *volatile awaited;

static void on_timer(int number G_GNUC_UNUSED)
{
    if (awaited && *awaited == NO_STATUS)
        siglongjmp(timed_out, 1);
}

static void set_timer(CuaStops *stops, guint64 deadline_ns)
{
    if (!stops->has_timer) {
        struct sigaction action = {.sa_handler = on_timer, .sa_flags = SA_RESTART | SA_NODEFER};
        sigaction(TIMER_SIGNAL, &action, NULL);
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, TIMER_SIGNAL);
        pthread_sigmask(SIG_UNBLOCK, &only, NULL);
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL};
        event._sigev_un._tid = gettid();
        stops->has_timer = timer_create(CLOCK_MONOTONIC, &event, &stops->timer) == 0;
    }
    struct itimerspec when = {.it_value = cua_timespec_of(deadline_ns)};
    if (stops->has_timer && stops->timer_ns != deadline_ns)
        timer_settime(stops->timer, TIMER_ABSTIME, &when, NULL);
    stops->timer_ns = deadline_ns;
}

CuaStops *cua_stops_new(gboolean with_usage)
{
    CuaStops *stops = g_new0(CuaStops, 1);
    stops->only = -1;
    stops->with_usage = with_usage;
    return stops;
}

void cua_stops_free(CuaStops *stops)
{
    if (stops->has_timer)
        timer_delete(stops->timer);
    g_queue_clear_full(&stops->queue, g_free);
    g_free(stops);
}

static gboolean ask_kernel(const CuaStops *stops, int flags, CuaStop *stop)
{
    stop->usage = (struct rusage){0};
    stop->tid = wait4(stops->only, &stop->status, flags | __WALL | WUNTRACED,
                      stops->with_usage ? &stop->usage : NULL);
    if (stop->tid <= 0)
        return FALSE;
    stop->time_ns = cua_now_ns();
    return TRUE;
}

static void enqueue(CuaStops *stops, const CuaStop *stop)
{
    g_queue_push_tail(&stops->queue, g_memdup2(stop, sizeof *stop));
}

static gboolean dequeue(CuaStops *stops, CuaStop *stop)
{
    g_autofree CuaStop *first = g_queue_pop_head(&stops->queue);
    stops->may_be_unfair = !first;
    if (first)
        *stop = *first;
    return first != NULL;
}

gboolean cua_stops_poll(CuaStops *stops, CuaStop *stop)
{
    return dequeue(stops, stop) || ask_kernel(stops, WNOHANG, stop);
}

static gboolean block(CuaStops *stops, guint64 deadline_ns, CuaStop *stop)
{
    set_timer(stops, deadline_ns);
    if (sigsetjmp(timed_out, 0)) {
        awaited = NULL;
        return FALSE;
    }
    stop->status = NO_STATUS;
    awaited = &stop->status;
    /* The timer may have fired before the line above; then the clock shows it. */
    gboolean may_block = stops->has_timer && cua_now_ns() < deadline_ns;
    gboolean found = ask_kernel(stops, may_block ? 0 : WNOHANG, stop);
    awaited = NULL;
    return found;
}

/* A thread on another core traps again sooner if we need no waking. Where spinning finds nothing,
 * as calls are rare or the thread waits for our core, it is tried less and less often. */
static gboolean spin(CuaStops *stops, CuaStop *stop)
{
    if (stops->waits_until_spin > 0) {
        stops->waits_until_spin--;
        return FALSE;
    }
    for (guint64 end_ns = cua_now_ns() + SPIN_NS; cua_now_ns() < end_ns;) {
        if (ask_kernel(stops, WNOHANG, stop)) {
            stops->spin_pause -= (stops->spin_pause + 7) / 8;
            return TRUE;
        }
    }
    stops->waits_until_spin = stops->spin_pause;
    stops->spin_pause = MIN(2 * stops->spin_pause + 1, (guint)SPIN_PAUSE_MAX);
    return FALSE;
}

gboolean cua_stops_wait(CuaStops *stops, guint64 deadline_ns, CuaStop *stop)
{
    return dequeue(stops, stop) || spin(stops, stop) || block(stops, deadline_ns, stop);
}

void cua_stops_gather(CuaStops *stops)
{
    CuaStop stop;
    while (stops->may_be_unfair && ask_kernel(stops, WNOHANG, &stop))
        enqueue(stops, &stop);
}

gboolean cua_stops_has_queue(const CuaStops *stops)
{
    return stops->queue.length > 0;
}

static int compare_tid(const void *stop, const void *tid)
{
    return ((const CuaStop *)stop)->tid != *(const pid_t *)tid;
}

gboolean cua_stops_is_queued(CuaStops *stops, pid_t tid)
{
    return g_queue_find_custom(&stops->queue, &tid, compare_tid) != NULL;
}

gboolean cua_stops_await_zombie(pid_t pid)
{
    for (guint64 deadline_ns = cua_now_ns() + EXPEDITE_NS; cua_now_ns() < deadline_ns;) {
        siginfo_t info = {0};
        if (waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || info.si_pid)
            return info.si_pid != 0;
        g_usleep(ZOMBIE_POLL_US);
    }
    return FALSE;
}

void cua_stops_expedite(CuaStops *stops, pid_t tid)
{
    GList *link = g_queue_find_custom(&stops->queue, &tid, compare_tid);
    if (link) {
        g_queue_unlink(&stops->queue, link);
        g_queue_push_head_link(&stops->queue, link);
        return;
    }
    CuaStop stop;
    stops->only = tid;
    if (block(stops, cua_now_ns() + EXPEDITE_NS, &stop))
        g_queue_push_head(&stops->queue, g_memdup2(&stop, sizeof stop));
    stops->only = -1;
}

gboolean cua_stops_await(CuaStops *stops, pid_t tid, int *status)
{
    if (cua_stops_is_queued(stops, tid))
        return FALSE;
    for (;;) {
        CuaStop stop;
        if (!ask_kernel(stops, 0, &stop)) {
            if (errno == EINTR)
                continue;
            return FALSE;
        }
        int event = cua_stop_event(stop.status);
        if (stop.tid == tid && WIFSTOPPED(stop.status) && event != PTRACE_EVENT_EXIT &&
            event != PTRACE_EVENT_EXEC) {
            *status = stop.status;
            return TRUE;
        }
        enqueue(stops, &stop);
        if (stop.tid == tid)
            return FALSE;
    }
}

gboolean cua_stops_can_report(CuaStops *stops, pid_t tid)
{
    siginfo_t info;
    return waitid(P_PID, tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0 ||
           cua_stops_is_queued(stops, tid);
}
