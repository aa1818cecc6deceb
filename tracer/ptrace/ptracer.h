/* Everything that uses ptrace: the breakpoint recorder, and the few int3s of the jump recorder. */
#pragma once
#include "tracer/tasks.h"

CuaPtracer *cua_ptracer_new(CuaSession *session);
void cua_ptracer_free(CuaPtracer *ptracer);

/* Task `tid` is waiting, and will exec next. From that exec on, its process and all descendants are
 * recorded with breakpoints, and their images described. session->tasks must know the process by
 * the first serve. */
gboolean cua_ptracer_adopt(CuaPtracer *ptracer, pid_t tid, GError **error);
/* A process with jump probes is about to get an int3. Its threads and forks are traced from now
 * on, each until it execs; at a trap they are sent to CuaHit.resume. Does nothing the second time.
 */
gboolean cua_ptracer_hold(CuaPtracer *ptracer, CuaProcess *process, GError **error);
/* Puts the threads of a running process under ptrace, or says why not. Sends no event. */
gboolean cua_ptracer_seize(CuaPtracer *ptracer, pid_t pid, GError **error);
/* Records the seized process `pid` and its descendants with breakpoints, and with `exact` their
 * system calls. Its threads are stopped for as long as the probes take to set. After a failure too,
 * cua_ptracer_release() has to be called. */
gboolean cua_ptracer_attach(CuaPtracer *ptracer, pid_t pid, GError **error);

/* Whether there is any tracee. While there is, cua_ptracer_serve() does all waiting for children.
 */
gboolean cua_ptracer_is_active(const CuaPtracer *ptracer);
/* Handles stops, and passes other results of wait4 to cua_session_child_changed(). Returns when
 * nothing is pending, or at `deadline_ns`; only with `may_sleep`, or after a trap, does it wait for
 * stops until then (or until the end of the command). */
void cua_ptracer_serve(CuaPtracer *ptracer, guint64 deadline_ns, gboolean may_sleep);
/* Restores every byte and lets every tracee go, unaware. */
void cua_ptracer_release(CuaPtracer *ptracer);
