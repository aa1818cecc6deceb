/* The processes and threads of a recording, whoever came upon them: the guest, ptrace or the
 * sampler. This module sends their START, EXEC and END records.
 *
 * It also notices by itself, within some tens of milliseconds, that a task has gone. A process's
 * END waits a little longer, since its parent may yet report its status. Tasks are freed only
 * inside the calls here that say so. */
#pragma once
#include "tracer/calls.h"
#include "tracer/session.h"

typedef struct CuaSpace CuaSpace;
typedef struct CuaFeed CuaFeed;

typedef struct CuaProcess {
    guint32 id;
    guint32 parent; /* an id */
    pid_t pid;      /* in our namespace; 0 if that number could not be found */
    pid_t own_pid;  /* as the process knows itself */
    guint64 start_ns;
    GPtrArray *threads; /* the live ones; the first is the main thread, which lasts to the end */
    char *program;      /* the path of what it runs */
    guint64 environment_fact;
    gboolean has_guest; /* its present image does */
    guint64 exec_ns;    /* when its guest began an exec, until the next image is seen */
    guint32 exec_kind;  /* CuaExecKind of that exec */
    guint64 began_ns;   /* when the image that is yet to be described began */
    guint64 gone_ns;    /* when it was found to have gone */
    gboolean gone;
    gboolean is_due; /* the next sweep frees it */
    GList link;
    CuaProcessEnd end; /* whoever learns a part fills it in; end_ns is 0 until one does */
    CuaSpace *space;   /* NULL until probes are set; released at exec and at the end */
    CuaParked *parked;
    void *image;  /* the collector's */
    void *ptrace; /* the ptracer's; while it is set, only the ptracer says that a task has gone */
    void *waits;  /* the wait recorder's */
} CuaProcess;

typedef struct CuaThread {
    guint32 id;
    pid_t tid; /* in our namespace; 0 if unknown */
    pid_t own_tid;
    CuaProcess *process;
    guint64 start_ns;
    guint64 end_ns;  /* whoever learns it fills it in */
    char name[16];   /* likewise */
    gboolean is_due; /* the next sweep frees it */
    CuaCallStack calls;
    CuaFeed *feed; /* its ring, if it has one */
    void *ptrace;
    void *waits;
} CuaThread;

CuaTasks *cua_tasks_new(CuaSession *session);
void cua_tasks_free(CuaTasks *tasks);

/* The CuaProcess that have not ended, oldest first. */
GQueue *cua_tasks_processes(CuaTasks *tasks);
/* The latest with this number that has not ended, or NULL. */
CuaProcess *cua_tasks_process(CuaTasks *tasks, pid_t pid);
CuaProcess *cua_tasks_process_by_id(CuaTasks *tasks, guint32 id);
CuaThread *cua_tasks_thread(CuaTasks *tasks, pid_t tid);
/* The process that `viewer` knows as `pid`, or NULL. */
CuaProcess *cua_tasks_process_seen_by(CuaTasks *tasks, const CuaProcess *viewer, pid_t pid);

static inline CuaThread *cua_process_main_thread(const CuaProcess *process)
{
    return process->threads->pdata[0];
}

/* Adds a process with its main thread. If it is known already, as a child of the same parent that
 * has not gone, returns that one. `parent` and `parent_thread` may be NULL. */
CuaProcess *cua_tasks_add_process(CuaTasks *tasks, pid_t pid, pid_t own_pid, CuaProcess *parent,
                                  CuaThread *parent_thread, guint64 start_ns);
/* Likewise returns a known one. */
CuaThread *cua_tasks_add_thread(CuaTasks *tasks, CuaProcess *process, pid_t tid, pid_t own_tid,
                                guint64 start_ns);

/* An exec has replaced the image: frees the other threads, leaves all calls, releases the space. */
void cua_tasks_replace_image(CuaTasks *tasks, CuaProcess *process, guint64 time_ns);
/* Sends EXEC, with secrets masked. `argv` is NULL-terminated, and `environment` may be NULL. */
void cua_tasks_describe(CuaTasks *tasks, CuaProcess *process, guint64 time_ns, const char *path,
                        const char *cwd, const char *const *argv,
                        const CuaEnvironment *environment);
/* The same, read from /proc. Returns FALSE if the process has gone. */
gboolean cua_tasks_describe_from_proc(CuaTasks *tasks, CuaProcess *process, guint64 time_ns);

/* Sends the steps that all threads have pending. */
void cua_tasks_flush(CuaTasks *tasks);

/* Frees a thread that has gone, unless it is a main thread. */
void cua_tasks_end_thread(CuaTasks *tasks, CuaThread *thread, guint64 time_ns);
/* Notes that a process has gone. It is freed by a later cua_tasks_sweep(). */
void cua_process_gone(CuaProcess *process, guint64 time_ns);
/* Looks for tasks that have gone, and frees them. Unless `at_once`, only when that is due. */
void cua_tasks_sweep(CuaTasks *tasks, guint64 now_ns, gboolean at_once);
/* Ends and frees everything. */
void cua_tasks_end_all(CuaTasks *tasks, guint64 now_ns);
