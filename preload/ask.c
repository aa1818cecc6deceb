#include "preload/ask.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "preload/image.h"
#include "preload/machine.h"

/* Returns false if the tracer has gone. */
static bool exchange(CuaExchange *box, uint64_t verb, uint64_t a, uint64_t b)
{
    box->verb = verb;
    box->a = a;
    box->b = b;
    uint32_t number = box->asked + 1, answered;
    __atomic_store_n(&box->asked, number, __ATOMIC_SEQ_CST);
    if (!cua_guest.sandboxed)
        cua_tracer_wake();
    while ((answered = __atomic_load_n(&box->answered, __ATOMIC_ACQUIRE)) != number) {
        if (!cua_tracer_lives())
            return false;
        if (cua_guest.sandboxed)
            cua_pause();
        else
            cua_sleep_on(&box->answered, answered);
    }
    return true;
}

static uint64_t obey(CuaOrder order, uint64_t a, uint64_t b)
{
    switch (order) {
    case CUA_ORDER_MAP:
        return (uint64_t)CUA_SYSCALL(SYS_mmap, a, b, PROT_READ | PROT_EXEC,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    case CUA_ORDER_UNMAP:
        return (uint64_t)CUA_SYSCALL(SYS_munmap, a, b);
    case CUA_ORDER_CALL:
        return ((uint64_t(*)(void))a)();
    default:
        return 0;
    }
}

void cua_ask(CuaAsk verb, uint64_t a, uint64_t b)
{
    /* A resolver that we call on the tracer's order may run into another one's probe. */
    static __thread bool is_asking;
    CuaRing *ring = cua_thread_ring();
    if (!ring || is_asking)
        return;
    /* A handler must neither use the exchange nor jump out of it. An int3 with SIGTRAP blocked
     * would reset that signal's handler. */
    uint64_t blocked = ~(1UL << (SIGTRAP - 1)), before = 0;
    bool masked = !cua_guest.sandboxed &&
                  CUA_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof before) == 0;

    is_asking = true;
    CuaExchange *box = &ring->exchange;
    bool answered = exchange(box, verb, a, b);
    while (answered && box->verb != CUA_ORDER_DONE)
        answered = exchange(box, CUA_ASK_RESULT, obey((CuaOrder)box->verb, box->a, box->b), 0);
    if (answered && box->a)
        cua_image.layout = (uint32_t)box->a;
    if (answered && box->b) /* a known address may now be another library's */
        cua_image_new_epoch();
    is_asking = false;

    if (masked)
        CUA_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}
