/* Finds the real functions, and sends each wrapped call to the code for its kind. */
#include "preload/waits/wrap.h"

#include <fcntl.h>
#include <linux/futex.h>

#include "preload/thread.h"
#include "preload/waits.h"

_Alignas(64) const CuaWrapper cua_wrappers[CUA_CALL_COUNT] = {CUA_WRAPPED_CALLS(CUA_WRAPPER_ROW)};
CuaWaitsState cua_waits;

/* Both fill on first use. A stub jumps straight to its entry in the second, if it has one. */
void *cua_real_functions[CUA_CALL_COUNT];
CUA_WIPED void *cua_direct_functions[CUA_CALL_COUNT];

/* Until then it is not known whether waits are wanted. */
static bool constructed;

long cua_wrap_syscall(long, long, long, long, long, long, long number, long (*real)(long, ...),
                      long id);

/* Only a library that is not loaded (libpthread, before glibc 2.34) leaves a function missing. */
static long missing_function(void)
{
    return -1;
}

void *cua_wrap_real(CuaCallId id)
{
    return cua_next_symbol_in(&cua_real_functions[id], cua_wrappers[id].name)
               ?: (void *)missing_function;
}

static long call_real(const CuaWrappedCall *call)
{
    if (!(call->id & CUA_CALL_RAW))
        return cua_wrap_call(cua_wrap_real(call->id), call);
    const long *a = call->arguments;
    long (*real)(long, ...) = (long (*)(long, ...))call->stack_arguments[1];
    return real(call->stack_arguments[0], a[0], a[1], a[2], a[3], a[4], a[5]);
}

long cua_wrap_forward_slowly(const CuaWrappedCall *call)
{
    if (!(cua_guest.flags & CUA_GUEST_CALLS) || (call->id & CUA_CALL_RAW))
        return call_real(call);

    void *outer = cua_wrapper_caller;
    cua_wrapper_caller = call->return_address;
    long result = call_real(call);
    cua_wrapper_caller = outer;
    return result;
}

static CuaAction result(long value)
{
    return (CuaAction){.result = value};
}

static CuaAction pass_on(const CuaWrappedCall *call)
{
    if (call->id & CUA_CALL_RAW)
        return result(call_real(call));
    return (CuaAction){.jump = cua_wrap_real(call->id)};
}

static CuaAction pass_on_for_good(const CuaWrappedCall *call)
{
    CuaAction action = pass_on(call);
    if (!(call->id & CUA_CALL_RAW))
        cua_direct_functions[call->id] = cua_real_functions[call->id];
    return action;
}

static long duplicate(const CuaWrappedCall *call)
{
    int fd = (int)cua_wrap_forward(call);
    if (fd >= 0 && !cua_spawn_in_vfork()) {
        cua_descriptor_forget(fd);
        cua_descriptor_announce(fd);
    }
    return fd;
}

static bool waits_for_file_lock(const CuaWrappedCall *call)
{
    int command = (int)call->arguments[1];
    return command == F_SETLKW || command == F_OFD_SETLKW;
}

/* Does what must precede a call that is then jumped to. */
static void prepare(CuaWrappedCall *call, CuaRingWaits *waits)
{
    switch (cua_call_kind(call)) {

    case CUA_KIND_WAKE:
        cua_outcome_wake(call->arguments[0]);
        break;
    case CUA_KIND_START:
        cua_life_begin(call);
        break;
    case CUA_KIND_THREAD_EXIT:
        cua_life_end_thread();
        break;
    case CUA_KIND_EXIT:
        cua_life_exit((int)call->arguments[0]);
        break;
    case CUA_KIND_EXIT_NOW:
        cua_life_exit_now((int)call->arguments[0]);
        break;
    case CUA_KIND_JUMP:
        /* A signal handler is leaving the call that it interrupted. */
        if (waits->since_ticks && !cua_spawn_in_vfork())
            cua_timing_cut(waits, CUA_OUTCOME_INTERRUPTED, 0);
        break;
    default:
        break;
    }
}

static __attribute__((noinline)) CuaAction wrap_by_kind(CuaWrappedCall *call)
{
    CuaRingWaits *waits = cua_guest.flags & CUA_GUEST_WAITS ? cua_thread_waits() : NULL;
    if (!waits)
        return constructed && !(cua_guest.flags & CUA_GUEST_WAITS) ? pass_on_for_good(call)
                                                                   : pass_on(call);

    CuaCallKind kind = cua_call_kind(call);
    switch (kind) {
    case CUA_KIND_FCNTL:
        return waits_for_file_lock(call) ? cua_timing_call(call, waits) : pass_on(call);
    case CUA_KIND_WATCH:
        return result(cua_polls_watch(call));
    case CUA_KIND_DUP:
        return result(duplicate(call));
    case CUA_KIND_REAP:
        return result(cua_spawn_reap(call, waits));
    case CUA_KIND_SYSTEM:
    case CUA_KIND_SPAWN:
        return result(cua_spawn_run(call, waits));
    case CUA_KIND_VFORK:
        return cua_spawn_vfork(call, waits);
    case CUA_KIND_FORK:
        return result(cua_spawn_fork(call));
    case CUA_KIND_THREAD:
        return result(cua_spawn_thread(call));
    case CUA_KIND_OUTPUT:
        cua_life_work();
        return pass_on_for_good(call);
    default:
        if (kind < CUA_KIND_DUP)
            return cua_timing_call(call, waits);
        prepare(call, waits);
        return pass_on(call);
    }
}

/* The kernel leaves the caches and the predictors cold, so the usual call gets a straight path. */
CuaAction cua_wrap(CuaWrappedCall *call)
{
    const uint64_t only_timed = (CUA_KIND_BIT(REAP) - 1) & ~CUA_KIND_BIT(FCNTL);
    if (__builtin_expect(cua_kind_is_in(cua_call_kind(call), only_timed) &&
                             (cua_guest.flags & CUA_GUEST_WAITS) && cua_thread_has_ring(),
                         1))
        return cua_timing_call(call, &cua_thread.ring->waits);
    return wrap_by_kind(call);
}

/* The row that stands for a system call, or -1 for one that is left to the sampler. */
static int row_of_syscall(long number, const long arguments[6])
{
    switch (number) {
    case SYS_futex:
        switch (arguments[1] & FUTEX_CMD_MASK) {
        case FUTEX_WAIT:
        case FUTEX_WAIT_BITSET:
            return CUA_CALL_futex;
        case FUTEX_WAKE:
            cua_outcome_wake(arguments[0]);
            return -1;
        default:
            return -1;
        }
    case SYS_io_uring_setup:
        cua_polls_note_io_uring();
        return -1;
    case SYS_read:
        return CUA_CALL_read;
    case SYS_write:
        return CUA_CALL_write;
    case SYS_nanosleep:
        return CUA_CALL_nanosleep;
    case SYS_clock_nanosleep:
        return CUA_CALL_clock_nanosleep;
    case SYS_flock:
        return CUA_CALL_flock;
    case SYS_ppoll:
        return CUA_CALL_ppoll;
    case SYS_epoll_pwait:
        return CUA_CALL_epoll_pwait;
    default:
        return -1;
    }
}

long cua_waits_syscall(long number, const long arguments[6], long (*real)(long, ...))
{
    const long *a = arguments;
    int row = row_of_syscall(number, a);
    if (row < 0)
        return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    return cua_wrap_syscall(a[0], a[1], a[2], a[3], a[4], a[5], number, real, row | CUA_CALL_RAW);
}

void cua_waits_start(char **envp, uint64_t start_ticks)
{
    enum { SLICE_MS = 10, FLOORS_PER_MS = 700 };
    constructed = true;
    if (!(cua_guest.flags & CUA_GUEST_WAITS))
        return;

    cua_waits.threshold_ticks = cua_guest.shm->threshold_ticks;
    cua_waits.slice_ticks = SLICE_MS * cua_guest.shm->ticks_per_ms;
    cua_waits.floor_ticks = cua_guest.shm->ticks_per_ms / FLOORS_PER_MS;
    cua_waits.before_work = true;
    cua_place_find_program(envp);

    /* libc's own constructor sets `environ`, so it is set only if we did not come first. */
    char ***environment = cua_first_symbol("__environ");
    cua_loader_start(start_ticks, environment && *environment);
}

void cua_waits_started(void)
{
    if (!(cua_guest.flags & CUA_GUEST_WAITS))
        return;
    for (int fd = 0; fd <= 2; fd++)
        cua_descriptor_announce(fd);
}
