/* A thread's state, and how it comes by a ring. */
#pragma once
#include "preload/guest.h"

/* The stub reads the first three members. */
typedef struct {
    CuaRing *ring;
    uint64_t limit;        /* the stub may write a slot at any position below this */
    uint32_t epoch;        /* the image's, while the stub may write by itself */
    uint32_t image;        /* the one that `ring` was claimed in */
    uint32_t helped_epoch; /* the image's, while cua_ring_try_entry() may write */
    uint32_t ticket;
    uint32_t leased_bytes; /* since the thread last calibrated */
    uint64_t limit_ticks;  /* when `limit` was last moved */
} CuaThreadState;

extern __thread CuaThreadState cua_thread;

static inline uint32_t cua_ring_index(const CuaRing *ring)
{
    return (uint32_t)(ring - cua_guest.shm->rings);
}

/* Recording a call must make no system call, since the program may have forbidden it in a way that
 * we did not see. Recording waits makes some anyway. */
static inline bool cua_may_sleep(const CuaRing *ring)
{
    return !cua_guest.sandboxed &&
           ((cua_guest.flags & CUA_GUEST_WAITS) || (ring && ring->may_sleep));
}
