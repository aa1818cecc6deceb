/* Waiting for tracees and children: the results of wait4, in a fair order and with a deadline.
 *
 * A blocking wait4 is the cheapest way to learn of a trap, but has no timeout. A timer's signal
 * ends it; the handler is installed with SA_RESTART, so that no other call of ours fails. */
#pragma once
#include <glib.h>
#include <sys/resource.h>
#include <sys/types.h>

typedef struct {
    pid_t tid;
    int status;
    guint64 time_ns; /* when we learnt of it */
    struct rusage usage;
} CuaStop;

typedef struct CuaStops CuaStops;

/* `usage` is filled in only `with_usage`, since the kernel works it out for every stop. */
CuaStops *cua_stops_new(gboolean with_usage);
void cua_stops_free(CuaStops *stops);

/* Takes a stop that is pending now. */
gboolean cua_stops_poll(CuaStops *stops, CuaStop *stop);
/* Takes the next stop; FALSE at `deadline_ns`, or if there is nobody to wait for. */
gboolean cua_stops_wait(CuaStops *stops, guint64 deadline_ns, CuaStop *stop);
/* The kernel always reports the first stopped tracee on its list, which would starve the others.
 * After each stop that it gave us, this queues all that are pending. */
void cua_stops_gather(CuaStops *stops);
gboolean cua_stops_has_queue(const CuaStops *stops);
gboolean cua_stops_is_queued(CuaStops *stops, pid_t tid);
/* Gives a process that is ending a moment to do so, and returns whether it has. Does not reap it.
 */
gboolean cua_stops_await_zombie(pid_t pid);
/* Gives `tid` a moment to stop, and puts that stop first in the queue. */
void cua_stops_expedite(CuaStops *stops, pid_t tid);
/* Waits for the next stop of a thread that was resumed, and queues all others. If the thread is
 * ending or has been replaced by an exec, queues that too and returns FALSE. */
gboolean cua_stops_await(CuaStops *stops, pid_t tid, int *status);
/* Whether `tid` can still be reported by wait4. */
gboolean cua_stops_can_report(CuaStops *stops, pid_t tid);

/* The PTRACE_EVENT_ of a status, or 0. */
static inline int cua_stop_event(int status)
{
    return status >> 16;
}
