/* A thread's state, and how it comes by a ring. */
#pragma once
#include "preload/image.h"

/* The stub reads the first three members. */
typedef struct {
    CuaRing *ring;
    uint64_t limit;        /* the stub may write a slot at any position below this */
    uint32_t epoch;        /* the image's, while the stub may write by itself */
    uint32_t image;        /* the one that `ring` was claimed in */
    uint32_t helped_epoch; /* the image's, while the cua_ring_try functions may write */
    uint32_t ticket;
    uint32_t leased_bytes; /* since the thread last calibrated */
    uint64_t limit_ticks;  /* when `limit` was last moved */
} CuaGuestThread;

extern __thread CuaGuestThread cua_thread;

/* The ticket differs if the tracer took us for dead, and gave the ring away. */
static inline bool cua_thread_has_ring(void)
{
    return __atomic_load_n(&cua_wiped.epoch, __ATOMIC_ACQUIRE) &&
           cua_thread.image == cua_image.image && cua_thread.ring->ticket == cua_thread.ticket;
}

static inline uint32_t cua_ring_index(const CuaRing *ring)
{
    return (uint32_t)(((const char *)ring - cua_guest.shm->rings[0].bytes) / CUA_RING_BYTES);
}

/* Recording a call must make no system call, since the program may have forbidden it in a way that
 * we did not see. Recording waits makes some anyway. */
static inline bool cua_may_sleep(const CuaRing *ring)
{
    return !cua_guest.sandboxed &&
           ((cua_guest.flags & CUA_GUEST_WAITS) || (ring && ring->may_sleep));
}
