/* What the parts of the guest's wait recorder share.
 *
 * Every wrapped function enters cua_wrap() with its arguments and its caller's registers in a
 * CuaWrappedCall. A call that a signal handler or a library makes inside another is not timed: the
 * time belongs to the outer one. Nothing here calls libc or touches errno. */
#pragma once
#include <sys/syscall.h>

#include "format/shm_wrappers.h"
#include "preload/clock.h"
#include "preload/waits/x86_64/frame.h"

#pragma GCC visibility push(hidden)

/* Either what the call returns, or a function for the stub to jump to. */
typedef struct {
    long result;
    void *jump;
} CuaAction;

typedef struct {
    uint64_t threshold_ticks;
    uint64_t slice_ticks;
    uint64_t floor_ticks; /* a call shorter than this cannot have blocked */
    bool before_work;     /* the process has shown no sign of work yet */
    bool threaded;
    uint64_t read_bytes; /* through wrappers */
    uint64_t written_bytes;
} CuaWaitsState;

extern CuaWaitsState cua_waits;
extern const CuaWrapper cua_wrappers[CUA_CALL_COUNT];

/* The child that this thread has just polled with WNOHANG, or -1 for any, or 0. */
extern __thread int32_t cua_polled_child;

static inline CuaCallId cua_call_id(const CuaWrappedCall *call)
{
    return call->id & ~CUA_CALL_RAW;
}

static inline CuaCallKind cua_call_kind(const CuaWrappedCall *call)
{
    return cua_wrappers[cua_call_id(call)].kind;
}

/* wrap.c */
CuaAction cua_wrap(CuaWrappedCall *call);
void *cua_wrap_real(CuaCallId id);
long cua_wrap_forward_slowly(const CuaWrappedCall *call);
extern void *cua_real_functions[CUA_CALL_COUNT];

static inline long cua_wrap_call(void *function, const CuaWrappedCall *call)
{
    const long *a = call->arguments;
    const long *more = call->stack_arguments;
    return ((long (*)(long, ...))function)(a[0], a[1], a[2], a[3], a[4], a[5], more[0], more[1]);
}

/* Calls the real function. */
static inline long cua_wrap_forward(const CuaWrappedCall *call)
{
    bool plain = call->id < CUA_CALL_COUNT && !(cua_guest.flags & CUA_GUEST_CALLS);
    void *real = plain ? cua_real_functions[call->id] : NULL;
    return __builtin_expect(real != NULL, 1) ? cua_wrap_call(real, call)
                                             : cua_wrap_forward_slowly(call);
}

/* timing.c */
CuaAction cua_timing_call(const CuaWrappedCall *call, CuaRingWaits *waits);
/* Returns false if another call is in progress. */
bool cua_timing_begin(const CuaWrappedCall *call, CuaRingWaits *waits);
/* Ends the call in progress without its frame, which may be gone. */
void cua_timing_cut(CuaRingWaits *waits, CuaOutcome outcome, int32_t child);
/* Sends the sums and the thread's counters, unless a call is in progress. */
void cua_timing_slice(CuaRingWaits *waits);

/* descriptors.c */
/* From a cache that is at most a slice old. */
CuaCategory cua_descriptor_category(int fd, bool writing, uint64_t now_ticks);
/* Many files are read or written once, and asking what each is would cost as much as that. So the
 * first few prompt calls on a descriptor that was opened by its path are taken to be on a file. */
void cua_descriptor_opened(int fd);
bool cua_descriptor_take_credit(int fd);
void cua_descriptor_forget(int fd);
void cua_descriptor_describe(int fd, CuaTarget *target);
bool cua_descriptor_is_connection(int fd);
/* Tells the tracer if standard descriptor `fd` is a pipe. */
void cua_descriptor_announce(int fd);
void cua_target_copy(CuaTarget *target, CuaTargetKind kind, const void *bytes, size_t size);

/* polls.c */
enum { CUA_SELECT_WORDS = 4 };
typedef struct {
    unsigned long words[CUA_SELECT_WORDS];
} CuaSelected;

/* Makes a call of epoll_ctl. */
int cua_polls_watch(const CuaWrappedCall *call);
void cua_polls_forget(int fd);
/* libuv registers descriptors through io_uring if it can. In a process that has one, a thread's
 * event loop is taken to watch the connections that the thread makes or accepts. */
void cua_polls_note_io_uring(void);
void cua_polls_connected(int fd);
/* select() clears its sets when it times out, so their start is saved first. */
void cua_polls_save(const CuaWrappedCall *call, CuaSelected *selected);
/* The descriptor that ended a poll, or -1. */
int cua_polls_ready(const CuaWrappedCall *call, bool *writing);
/* A connection that a poll watched, or -1. */
int cua_polls_connection(const CuaWrappedCall *call, const CuaSelected *selected);
/* The same for an epoll descriptor that was itself polled, as Java does for virtual threads. */
int cua_polls_inner_connection(int epoll_fd);

/* outcome.c */
/* Notes this thread as the last to signal the condition at `address`. */
void cua_outcome_wake(uintptr_t address);
void cua_outcome_note_write(const CuaWrappedCall *call);
bool cua_kind_has_descriptor(CuaCallKind kind);
CuaOutcome cua_outcome_of(const CuaWrappedCall *call, int result);
#define CUA_KINDS_BY_DESCRIPTOR                                                                    \
    (CUA_KIND_BIT(READ) | CUA_KIND_BIT(WRITE) | CUA_KIND_BIT(DESCRIPTOR) | CUA_KIND_BIT(COPY) |    \
     CUA_POLL_KINDS)
/* The descriptor whose type gives the call its category, or -1; only those kinds have one. */
int cua_outcome_descriptor(const CuaWrappedCall *call, int result, uint64_t now_ticks,
                           bool *writing);
/* Fills in the message's target and thread. */
void cua_outcome_describe(const CuaWrappedCall *call, int result, uint64_t subject,
                          const CuaSelected *selected, CuaWaitMessage *message);

/* place.c */
/* Looks up what cua_place_send_line() needs, so that forked children need not. */
void cua_place_prepare(void);
/* Returns false unless the program is bash. */
bool cua_place_send_line(void);
void cua_place_send(const CuaWrappedCall *call);
void cua_place_find_program(char **envp);
void cua_place_start(char **argv);

/* spawn.c */
long cua_spawn_fork(const CuaWrappedCall *call);
CuaAction cua_spawn_vfork(const CuaWrappedCall *call, CuaRingWaits *waits);
long cua_spawn_run(const CuaWrappedCall *call, CuaRingWaits *waits);
long cua_spawn_reap(CuaWrappedCall *call, CuaRingWaits *waits);
long cua_spawn_thread(CuaWrappedCall *call);
/* Set between vfork and its return in the parent. */
extern __thread void *cua_vfork_caller;

static inline bool cua_spawn_in_vfork(void)
{
    return cua_vfork_caller != NULL;
}

/* life.c */
void cua_life_begin(CuaWrappedCall *call);
void cua_life_loaded(void);
void cua_life_work(void);
void cua_life_forked(void);
void cua_life_exit(int code);
void cua_life_exit_now(int code);
void cua_life_end_thread(void);
void cua_life_read_usage(int who, CuaUsage *usage);

/* loader.c */
void cua_loader_start(uint64_t start_ticks, bool late);

/* Fibonacci hashing. */
static inline size_t cua_scatter(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15 >> 40;
}

static inline void cua_send_one(uint32_t kind, const void *bytes, size_t size)
{
    cua_send(kind, &(CuaPart){bytes, size}, 1);
}

/* The calling thread's part of its ring, or NULL once the guest is inert. */
static inline CuaRingWaits *cua_thread_waits(void)
{
    CuaRing *ring = cua_thread_ring();
    return ring ? &ring->waits : NULL;
}

#pragma GCC visibility pop
