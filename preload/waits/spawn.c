/* Starting and reaping processes, and starting threads. */
#include "preload/waits/wrap.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include "preload/waits.h"

/* For cua_vfork in stubs.S. */
__thread void *cua_vfork_caller;
void *cua_real_vfork;
void cua_vfork(void);
int cua_spawn_vfork_returned(int pid);

/* The call of posix_spawn, system or popen in progress, for the child that shares our memory. */
static __thread const CuaWrappedCall *spawning;

static void send_origin(int32_t pid, CuaCallId call)
{
    CuaOriginMessage message = {pid, call};
    cua_send_one(CUA_MESSAGE_ORIGIN, &message, sizeof message);
}

long cua_spawn_fork(const CuaWrappedCall *call)
{
    cua_life_work();
    cua_place_prepare();
    int pid = (int)cua_wrap_forward(call);
    const CuaRing *ring = pid == 0 ? cua_thread_ring() : NULL;
    if (ring) {
        cua_life_forked();
        cua_place_send(call);
        send_origin(ring->hello.pid, CUA_CALL_fork);
    }
    return pid;
}

CuaAction cua_spawn_vfork(const CuaWrappedCall *call, CuaRingWaits *waits)
{
    cua_real_vfork = cua_wrap_real(CUA_CALL_vfork);
    cua_life_work();
    if (waits->since_ticks || cua_spawn_in_vfork())
        return (CuaAction){.jump = cua_real_vfork};

    /* By the time the child execs it has overwritten the stack, so the snapshot goes ahead. */
    cua_place_send(call);
    if (!cua_timing_begin(call, waits))
        return (CuaAction){.jump = cua_real_vfork};
    cua_vfork_caller = call->return_address;
    if (cua_guest.flags & CUA_GUEST_CALLS)
        cua_wrapper_caller = call->return_address;
    return (CuaAction){.jump = cua_vfork};
}

int cua_spawn_vfork_returned(int pid)
{
    cua_vfork_caller = NULL;
    cua_wrapper_caller = NULL;
    CuaRingWaits *waits = cua_thread_waits();
    if (waits && waits->since_ticks)
        cua_timing_cut(waits, CUA_OUTCOME_DONE, pid > 0 ? pid : 0);
    return pid;
}

void cua_waits_before_exec(int32_t pid, int is_own_process)
{
    CuaRingWaits *waits = cua_guest.flags & CUA_GUEST_WAITS ? cua_thread_waits() : NULL;
    if (!waits)
        return;
    if (is_own_process) {
        cua_timing_slice(waits);
        cua_place_prepare();
        if (cua_place_send_line())
            send_origin(pid, CUA_CALL_fork);
    } else if (cua_spawn_in_vfork()) {
        send_origin(pid, CUA_CALL_vfork);
    } else if (spawning && waits->since_ticks && waits->frame == (uintptr_t)spawning) {
        cua_place_send(spawning);
        send_origin(pid, cua_call_id(spawning));
    }
}

static void send_reaped(const CuaWrappedCall *call, int32_t pid, int status, bool counted)
{
    CuaReapedMessage message = {
        .ticks = cua_ticks(), .pid = pid, .call = cua_call_id(call), .status = status};
    if (WIFEXITED(status) || WIFSIGNALED(status)) {
        message.flags = CUA_REAPED_ENDED;
        if (counted && !cua_guest.sandboxed) {
            cua_life_read_usage(RUSAGE_CHILDREN, &message.children);
            message.flags |= CUA_REAPED_COUNTED;
        }
    }
    cua_polled_child = 0;
    cua_send_one(CUA_MESSAGE_REAPED, &message, sizeof message);
}

long cua_spawn_run(const CuaWrappedCall *call, CuaRingWaits *waits)
{
    const CuaWrappedCall *outer = spawning;
    cua_life_work();
    cua_place_prepare();
    cua_polled_child = 0;
    spawning = call;
    long result = cua_timing_call(call, waits).result;
    spawning = outer;
    /* system(NULL) only asks whether there is a shell. */
    if (cua_call_kind(call) == CUA_KIND_SYSTEM && call->arguments[0] && (int)result != -1)
        send_reaped(call, 0, (int)result, true);
    return result;
}

static int status_of(const siginfo_t *info)
{
    switch (info->si_code) {
    case CLD_EXITED:
        return W_EXITCODE(info->si_status, 0);
    case CLD_KILLED:
        return info->si_status;
    case CLD_DUMPED:
        return info->si_status | WCOREFLAG;
    default:
        return W_STOPCODE(SIGSTOP);
    }
}

/* The pid that a call asks for, or -1 if more than one child would do. */
static int32_t wanted_child(const CuaWrappedCall *call)
{
    CuaCallId id = cua_call_id(call);
    int32_t first = (int32_t)call->arguments[0];
    if (id == CUA_CALL_waitid)
        return first == P_PID ? (int32_t)call->arguments[1] : -1;
    return (id == CUA_CALL_waitpid || id == CUA_CALL_wait4) && first > 0 ? first : -1;
}

long cua_spawn_reap(CuaWrappedCall *call, CuaRingWaits *waits)
{
    CuaCallId id = cua_call_id(call);
    long *answer = &call->arguments[cua_wrappers[id].argument];
    int options = id == CUA_CALL_wait ? 0 : (int)answer[1];
    siginfo_t own_answer;
    if (!*answer)
        *answer = (long)&own_answer;

    int32_t wanted = wanted_child(call);
    cua_polled_child = options & WNOHANG ? 0 : wanted;
    int result =
        (int)(options & WNOHANG ? cua_wrap_forward(call) : cua_timing_call(call, waits).result);
    cua_polled_child = 0;
    if (result < 0 || cua_spawn_in_vfork())
        return result;

    const siginfo_t *info = (const siginfo_t *)*answer;
    int32_t pid = id == CUA_CALL_waitid ? info->si_pid : result;
    if (!pid)
        cua_polled_child = wanted;
    else if (id == CUA_CALL_waitid)
        send_reaped(call, pid, status_of(info), !(options & WNOWAIT));
    else
        send_reaped(call, pid, *(const int *)*answer, true);
    return result;
}

/* A thread's start routine, on its way from pthread_create to the thread. */
typedef struct {
    void *(*routine)(void *); /* NULL while the slot is free */
    void *argument;
} Start;

enum { START_COUNT = 1024 };
CUA_SPARSE Start cua_thread_starts[START_COUNT];

static void *run_thread(void *slot)
{
    Start *start = slot;
    Start own = *start;
    __atomic_store_n(&start->routine, NULL, __ATOMIC_RELEASE);
    cua_thread_ring();
    void *result = own.routine(own.argument);
    cua_life_end_thread();
    return result;
}

static Start *claim_start(void *(*routine)(void *))
{
    for (size_t i = 0; i < START_COUNT; i++) {
        void *(*none)(void *) = NULL;
        if (!cua_thread_starts[i].routine &&
            __atomic_compare_exchange_n(&cua_thread_starts[i].routine, &none, routine, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return &cua_thread_starts[i];
    }
    return NULL;
}

long cua_spawn_thread(CuaWrappedCall *call)
{
    void *(*routine)(void *) = (void *(*)(void *))call->arguments[2];
    Start *start = routine ? claim_start(routine) : NULL;
    cua_waits.threaded = true;
    if (!start)
        return cua_wrap_forward(call);

    start->argument = (void *)call->arguments[3];
    call->arguments[2] = (long)run_thread;
    call->arguments[3] = (long)start;
    int error = (int)cua_wrap_forward(call);
    if (error)
        __atomic_store_n(&start->routine, NULL, __ATOMIC_RELEASE);
    return error;
}
