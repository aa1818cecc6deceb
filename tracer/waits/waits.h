/* The recorder of waits: it turns the guests' messages about waits into records, and samples
 * /proc for the threads and calls that no wrapper sees. */
#pragma once
#include "format/shm.h"
#include "tracer/tasks.h"

CuaWaits *cua_waits_new(CuaSession *session);
void cua_waits_free(CuaWaits *waits);

/* A message of CUA_MESSAGE_FIRST_OF_WAITS or above, in the thread's order: its earlier calls have
 * been sent, and thread->calls holds those open around it. `bytes` is our own copy, aligned, with
 * a NUL after it, and is not to be trusted. */
void cua_waits_message(CuaWaits *waits, CuaThread *thread, guint32 kind, const void *bytes,
                       gsize size);
/* Called on every turn, after the rings were drained. Finds tasks that no guest announced, and
 * samples. Returns when it next wants a turn. */
guint64 cua_waits_sample(CuaWaits *waits, guint64 now_ns);
/* A program without a guest is about to start. */
void cua_waits_sample_soon(CuaWaits *waits);

/* From tracer/tasks.c. The ending calls come before the END record, with the ring drained but still
 * there; they send what is pending and free the task's `waits`. */
void cua_waits_process_added(CuaWaits *waits, CuaProcess *process, CuaProcess *parent);
void cua_waits_image_replaced(CuaWaits *waits, CuaProcess *process, guint64 time_ns);
void cua_waits_described(CuaWaits *waits, CuaProcess *process, guint64 time_ns,
                         const char *const *argv, const char *cwd);
void cua_waits_thread_ending(CuaWaits *waits, CuaThread *thread, guint64 time_ns);
void cua_waits_process_ending(CuaWaits *waits, CuaProcess *process);
/* From the session: cua itself has reaped `process`. `usage` includes its reaped children. */
void cua_waits_reaped(CuaWaits *waits, CuaProcess *process, const struct rusage *usage);

/* For `cua attach --exact`: the ptracer saw `thread` enter a system call, or leave it. From the
 * first of these on, the thread is not sampled. */
void cua_waits_syscall_entered(CuaWaits *waits, CuaThread *thread, guint64 number,
                               const guint64 arguments[6], guint64 stack, guint64 pc,
                               guint64 time_ns);
void cua_waits_syscall_left(CuaWaits *waits, CuaThread *thread, gint64 result, guint64 time_ns);
