#include "preload/thread.h"

#include "preload/clock.h"
#include "preload/image.h"

__thread CuaGuestThread cua_thread = {.epoch = CUA_NO_EPOCH, .helped_epoch = CUA_NO_EPOCH};
__thread void *cua_wrapper_caller;

static bool take_number(uint32_t *claimed, uint32_t limit, uint32_t *number)
{
    *number = __atomic_load_n(claimed, __ATOMIC_RELAXED);
    while ((int32_t)(limit - *number) > 0)
        if (__atomic_compare_exchange_n(claimed, number, *number + 1, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return true;
    return false;
}

static bool take_ring(uint32_t *index, uint32_t *ticket)
{
    CuaShm *shm = cua_guest.shm;
    while (cua_tracer_lives()) {
        uint32_t offered = __atomic_load_n(&shm->rings_offered, __ATOMIC_ACQUIRE), number;
        if (take_number(&shm->offers_claimed, offered, &number)) {
            *index = shm->offers[number % CUA_RING_COUNT] % CUA_RING_COUNT;
            *ticket = number << 1 | 1;
            return true;
        }
        if (take_number(&shm->fresh_claimed, CUA_RING_COUNT, index)) {
            *ticket = 2;
            return true;
        }
        if (__atomic_load_n(&shm->rings_exhausted, __ATOMIC_RELAXED)) {
            __atomic_add_fetch(&shm->lost_events, 1, __ATOMIC_RELAXED);
            return false;
        }
        if (cua_may_sleep(NULL))
            cua_sleep_on(&shm->rings_offered, offered);
        else
            cua_pause();
    }
    return false;
}

static CuaRing *claim(const CuaHello *hello)
{
    uint32_t index, ticket;
    cua_thread.epoch = cua_thread.helped_epoch = CUA_NO_EPOCH;
    if (!take_ring(&index, &ticket))
        return NULL;
    CuaRing *ring = &cua_guest.shm->rings[index].ring;
    if (!ring->head) /* its first owner */
        ring->head = ring->tail = cua_ring_stretch(index).begin;
    ring->ticket = ticket;
    ring->hello = *hello;
    __atomic_store_n(&ring->ready, 1, __ATOMIC_RELEASE);

    /* A signal handler that claims a ring in between leaves one that is whole, and unused from
     * here on. The fences keep it from seeing this one before it is complete. */
    cua_thread.image = 0;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    cua_thread.epoch = cua_thread.helped_epoch = CUA_NO_EPOCH;
    cua_thread.limit = 0;
    cua_thread.ticket = ticket;
    cua_thread.ring = ring;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    cua_thread.image = hello->image;
    return ring;
}

/* The first thread of a forked child to come here makes the child known; others wait for it. */
static CuaRing *introduce_fork(void)
{
    uint32_t self = (uint32_t)cua_stored_tid(), holder = 0;
    if (!__atomic_compare_exchange_n(&cua_wiped.introducing, &holder, self, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED)) {
        if (holder == self) { /* a signal handler, in the midst of the lines below */
            __atomic_add_fetch(&cua_guest.shm->lost_events, 1, __ATOMIC_RELAXED);
            return NULL;
        }
        while (!__atomic_load_n(&cua_wiped.epoch, __ATOMIC_ACQUIRE))
            cua_pause();
        return cua_thread_ring();
    }
    bool had_ring = cua_thread.image == cua_image.image;
    cua_image_adopt_fork(had_ring ? cua_ring_index(cua_thread.ring) + 1 : 0);
    CuaRing *ring = claim(&cua_image);
    cua_image_new_epoch();
    return ring;
}

CuaRing *cua_thread_ring(void)
{
    if (!cua_guest.flags)
        return NULL;
    if (cua_thread_has_ring())
        return cua_thread.ring;
    if (!__atomic_load_n(&cua_wiped.epoch, __ATOMIC_ACQUIRE))
        return introduce_fork();
    CuaHello hello = cua_image;
    hello.tid = cua_stored_tid();
    hello.ticks = cua_ticks();
    return claim(&hello);
}
