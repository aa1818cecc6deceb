/* The threads and processes that are under ptrace, as the files of this folder share them.
 *
 * A tracee is *recorded* if it has a CuaThread. One without is *held* if its group has an image,
 * and else only passes through on its way to an exec. Each stop is handled to its end, and then
 * cua_tracee_resume() or cua_tracee_detach() is called, once. */
#pragma once
#include <sys/ptrace.h>

#include "tracer/ptrace/cost.h"
#include "tracer/ptrace/machine.h"
#include "tracer/ptrace/ptracer.h"
#include "tracer/ptrace/stops.h"
#include "tracer/status.h"

typedef struct CuaPtraceImage CuaPtraceImage;

#define CUA_PTRACE_OPTIONS                                                                         \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |         \
     PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)
/* The signal of a system call stop, with PTRACE_O_TRACESYSGOOD. */
#define CUA_SYSCALL_STOP (SIGTRAP | 0x80)

struct CuaPtracer {
    CuaSession *session;
    CuaStops *stops;
    GHashTable *tracees;        /* by tid */
    GHashTable *groups;         /* by pid */
    GHashTable *strangers;      /* the first CuaStop of new tasks whose parent has yet to report */
    GHashTable *syscall_places; /* by CuaFile */
    CuaPtraceImage *last_image; /* of the process that ended last, for a child that it left */
    guint64 busy_from_ns;       /* the last long task of ours, during which no stop was served */
    guint64 busy_until_ns;
    guint64 group_count;
    gboolean freezing;
    gboolean releasing;
    int command_stop; /* the signal of a job control stop that the session has yet to hear of */
    CuaTrapCost cost;
};

/* A thread group. */
typedef struct {
    pid_t pid;
    guint thread_count;
    guint64 serial;        /* higher than its parent's */
    CuaProcess *process;   /* NULL unless it is recorded */
    CuaPtraceImage *image; /* NULL while it can hold no int3 of ours */
    gboolean adopted;      /* it is recorded from its next exec on */
    gboolean vforked;      /* its parent waits for it to exec */
    gboolean job_stopped;
    guint64 signalled_ns; /* when a thread last took a signal that was for any of them */
    guint64 gadget;       /* a system call instruction; 0 until one is needed */
    CuaKernelAction trap_action;
    guint harmless_filters; /* so many seccomp filters are known to allow what we inject */
} CuaGroup;

/* An instruction that was trapped, and the place where the thread was sent instead. */
typedef struct {
    guint64 address;
    guint64 resume;
} CuaTraceeDetour;

/* A signal handler whose return we wait for. */
typedef struct {
    guint64 stack; /* where it returns to */
    CuaTraceeDetour detour;
    gboolean returns_to_area;
} CuaHandlerFrame;

enum { CUA_HANDLER_FRAMES_MAX = 8 };
/* A handler that makes more system calls than this is taken to have been left by longjmp. */
enum { CUA_SYSCALLS_IN_HANDLER_MAX = 256 };

typedef struct {
    CuaPtracer *ptracer;
    CuaGroup *group;
    pid_t tid;
    CuaThread *thread;

    /* The present stop. */
    int signal;           /* to deliver on resuming */
    gboolean settled;     /* in PTRACE_EVENT_STOP: between instructions, before any restart */
    gboolean job_stopped; /* as the last such stop said */
    gboolean frozen;
    gboolean leaving;    /* it is released, as soon as its transfer is over */
    gboolean goes_first; /* its next stop is to be handled before any other */
    gboolean is_new;
    gboolean in_vfork;
    gboolean exiting;

    guint64 resumed_ns;
    guint64 interrupted_ns;

    gboolean entering_handler; /* single-stepping, which stops at the handler's first instruction */
    guint handler_count;
    CuaHandlerFrame handlers[CUA_HANDLER_FRAMES_MAX];
    CuaTraceeDetour detour; /* the latest */

    guint syscalls_to_follow;
    gint64 syscall; /* the one that it was seen to enter, or -1 */
    guint64 syscall_ns;
    guint64 wakeable_ns; /* a wake-up from then on, even before its entry, cuts that call short */
    guint64 syscall_arguments[CUA_ARGUMENT_COUNT];
    guint64 restarted_ns; /* when we first restarted the call that it is in, or 0 */
    gint64
        transferred; /* the bytes that its call had moved before we made it go on with the rest */
    guint64 mask;    /* the blocked signals, when we last knew them for certain */
    CuaKernelAction new_trap_action;

    gboolean marked;     /* it began a longjmp or a throw after its last entry */
    guint32 throw_depth; /* so many open calls may yet be ended by an exception */
    guint64 throw_ns;
} CuaTracee;

/* We have been kept from serving stops since `start_ns`. */
void cua_ptracer_was_busy(CuaPtracer *ptracer, guint64 start_ns);

CuaGroup *cua_group_find(const CuaPtracer *ptracer, pid_t pid);
/* Finds or adds one. It is freed with its last tracee. */
CuaGroup *cua_group_get(CuaPtracer *ptracer, pid_t pid);
/* Takes over the reference to `image`, which may be NULL. */
void cua_group_set_image(CuaGroup *group, CuaPtraceImage *image);
/* Records the group as `process` from now on; with NULL, no longer. */
void cua_group_record(CuaGroup *group, CuaProcess *process);

CuaTracee *cua_tracee_find(const CuaPtracer *ptracer, pid_t tid);
CuaTracee *cua_tracee_add(CuaPtracer *ptracer, CuaGroup *group, pid_t tid);
/* Gives a thread of a recorded group its CuaThread. */
void cua_tracee_record(CuaTracee *tracee, guint64 time_ns);
void cua_tracee_remove(CuaTracee *tracee);
/* The tracees of `group`, or all if that is NULL. */
GPtrArray *cua_tracee_list(const CuaPtracer *ptracer, const CuaGroup *group);

void cua_tracee_resume(CuaTracee *tracee);
/* Asks for a stop, and wakes the thread for it. FALSE if it has gone. */
gboolean cua_tracee_interrupt(CuaTracee *tracee);
/* Stops a thread that may be running. Its stop stays queued, to be handled in its turn. */
void cua_tracee_halt(CuaTracee *tracee);
/* Also removes it. */
void cua_tracee_detach(CuaTracee *tracee);
/* Moves a stopped thread on to PTRACE_EVENT_STOP, without running an instruction. FALSE if it is
 * ending instead. */
gboolean cua_tracee_settle(CuaTracee *tracee);

gboolean cua_tracee_read(const CuaTracee *tracee, guint64 address, void *bytes, gsize size);
gboolean cua_tracee_write(const CuaTracee *tracee, guint64 address, const void *bytes, gsize size);
guint64 cua_tracee_get_mask(const CuaTracee *tracee);
void cua_tracee_set_mask(const CuaTracee *tracee, guint64 mask);
