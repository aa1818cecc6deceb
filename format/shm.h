/* The shared-memory protocol between the guest and the tracer.
 *
 * One System V segment serves a whole process tree. Each thread owns a ring of 16-byte slots,
 * which it fills and the tracer drains. Claiming a ring, writing, waiting for room and noticing
 * that the tracer has died all work without a system call. The tracer trusts nothing here.
 *
 * Both sides are built together, so the layout has no version. Assembly includes this header. */
#pragma once

/* "SEGMENT-ID:NONCE:RING", in hex. RING is that of the thread that called exec, plus one. */
#define CUA_SESSION_VARIABLE "CUA_SESSION"

/* A slot's `meta`: the low 36 bits of the stack pointer, a site, a kind and a toggle bit. */
#define CUA_SLOT_SIZE 16
#define CUA_SLOT_KIND_SHIFT 1
#define CUA_SLOT_SITE_SHIFT 4
#define CUA_SLOT_STACK_SHIFT 28
#define CUA_SLOT_ENTER 0   /* the stack pointer is the address of the return address */
#define CUA_SLOT_RETURN 1  /* likewise */
#define CUA_SLOT_TAIL 2    /* an entry that shares the return of the call before it */
#define CUA_SLOT_COUNT 3   /* an entry whose return is not seen */
#define CUA_SLOT_MARK 4    /* a longjmp to this stack pointer; with 0, only a time */
#define CUA_SLOT_WRAP 5    /* go on at the position in `value` */
#define CUA_SLOT_MESSAGE 6 /* see format/messages.h */
#define CUA_SLOT_STALL 7   /* `value` ticks went to waiting for the tracer */

/* What a gate tells the stub: a probe's id, with its role in the top bits. */
#define CUA_ROLE_SHIFT 28
#define CUA_ROLE_TIMED 0
#define CUA_ROLE_COUNTED 1
#define CUA_ROLE_MARK 2
#define CUA_ROLE_LOADER 3   /* the dynamic loader has changed its list */
#define CUA_ROLE_RESOLVER 4 /* an IFUNC is being resolved */

/* Now and then a guest makes a burst of calls of an empty function, to show what a probe costs. */
#define CUA_CALIBRATION_PROBE 0
#define CUA_CALIBRATION_CALLS 48

/* For each image: pairs of a probe and a return address, and how many of them can be timed. */
#define CUA_MAX_SITES (1 << 19)
#define CUA_MAX_THUNKS (1 << 18)

#ifndef __ASSEMBLER__
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#include "format/memo.h"
#include "format/shm_waits.h"

enum {
    CUA_RING_COUNT = 8192,
    CUA_RING_BYTES = 32 << 10,
    /* A thread that outruns the tracer moves to one of a few large buffers. */
    CUA_BUFFER_COUNT = 64,
    CUA_BUFFER_BYTES = 2 << 20,
};

typedef struct {
    uint64_t meta;
    uint64_t value; /* ticks, unless the kind says otherwise */
} CuaSlot;

static inline uint32_t cua_slot_kind(uint64_t meta)
{
    return meta >> CUA_SLOT_KIND_SHIFT & 7;
}

static inline uint32_t cua_slot_site(uint64_t meta)
{
    return (meta & ((1U << CUA_SLOT_STACK_SHIFT) - 1)) >> CUA_SLOT_SITE_SHIFT;
}

typedef enum {
    CUA_GUEST_CALLS = 1 << 0, /* functions are selected: stop for the tracer at each library */
    CUA_GUEST_WAITS = 1 << 1,
    CUA_GUEST_ARGUMENTS = 1 << 2,
    CUA_GUEST_COUNTER = 1 << 3, /* ticks are the CPU's counter, not CLOCK_MONOTONIC ns */
} CuaGuestFlags;

/* Who owns a ring. An image is one address space: each exec and each fork makes another. */
typedef struct {
    uint32_t image;
    uint32_t forked_from; /* an image, or 0 if this one began with exec */
    uint32_t from_ring;   /* the ring of the thread that forked or called exec, plus one */
    uint32_t layout;      /* the tracer's name for the libraries that the image inherited */
    int32_t pid;
    int32_t tid;
    int32_t parent_pid;
    uint32_t inner_pids; /* these numbers are of a pid namespace below the tracer's */
    uint64_t ticks;
} CuaHello;

typedef enum {
    CUA_ASK_SYNC, /* the libraries may have changed; `a` is the stub, `b` whether all are relocated
                   */
    CUA_ASK_RESOLVED, /* the resolver with gate word `a` picks `b` */
    CUA_ASK_ADOPT,    /* task `a` is about to exec a program that cannot load the guest */
    CUA_ASK_RESULT,   /* `a` is the result of the last order */
} CuaAsk;

typedef enum {
    CUA_ORDER_DONE, /* `a` is the image's layout; with `b`, libraries have gone */
    CUA_ORDER_MAP,  /* map `b` bytes of code at exactly `a` */
    CUA_ORDER_UNMAP,
    CUA_ORDER_CALL, /* call the function at `a` */
} CuaOrder;

/* The guest fills this in and counts up `asked`; the tracer overwrites it and sets `answered`. */
typedef struct {
    uint32_t asked;
    uint32_t answered; /* a futex */
    uint64_t verb;
    uint64_t a;
    uint64_t b;
} CuaExchange;

/* A position is a lap count in the high half and a byte offset in the segment in the low half. */
typedef struct {
    _Alignas(64) uint64_t head;  /* only the owner writes this line */
    _Alignas(64) uint64_t tail;  /* only the tracer writes this line */
    uint32_t may_sleep;          /* the owner has no seccomp filter of its own, as far as we saw */
    _Alignas(64) uint32_t ready; /* `hello` is complete */
    uint32_t ticket;             /* differs for each owner, and is 0 for none */
    uint32_t stalled;            /* a futex; the owner sets it while the ring is full */
    CuaHello hello;
    CuaExchange exchange;
    _Alignas(64) CuaRingWaits waits;
} CuaRing;

typedef struct {
    uint64_t nonce;
    uint32_t flags;
    int32_t tracer_pid;
    uint64_t threshold_ticks;
    uint64_t ticks_per_ms;
    /* Robust, and held by the tracer: the kernel clears the owner's id in it when that dies. */
    pthread_mutex_t alive;
    uint32_t buffer_count; /* the segment ends after this many */
    char guest_path[1024];
    CuaMemo memo;

    _Alignas(64) uint32_t doorbell; /* a futex that the tracer sleeps on */
    uint32_t images;
    /* A thread takes a ring that has been used before if one is on offer, else the next fresh one.
     */
    uint32_t rings_offered;
    uint32_t offers_claimed;
    uint32_t fresh_claimed;
    uint32_t rings_exhausted; /* every ring has a live owner, so waiting for one is useless */
    uint64_t lost_events;
    uint32_t buffer_owners[CUA_BUFFER_COUNT]; /* a ring, plus one */
    uint16_t offers[CUA_RING_COUNT];          /* the nth claim gets offers[n % CUA_RING_COUNT] */

    /* A ring's slots follow it directly, so that a short process touches one page for both. */
    _Alignas(4096) union {
        CuaRing ring;
        char bytes[CUA_RING_BYTES];
    } rings[CUA_RING_COUNT];
    char buffer_bytes[CUA_BUFFER_COUNT][CUA_BUFFER_BYTES];
} CuaShm;

/* The bytes of the segment that a ring's slots lie in: its own, or a large buffer. */
typedef struct {
    uint32_t begin;
    uint32_t end;
    int buffer; /* -1 for the ring's own */
} CuaStretch;

static inline CuaStretch cua_ring_stretch(uint32_t ring)
{
    uint32_t begin = offsetof(CuaShm, rings) + ring * CUA_RING_BYTES;
    return (CuaStretch){begin + sizeof(CuaRing), begin + CUA_RING_BYTES, -1};
}

static inline CuaStretch cua_buffer_stretch(uint32_t buffer)
{
    uint32_t begin = offsetof(CuaShm, buffer_bytes) + buffer * CUA_BUFFER_BYTES;
    return (CuaStretch){begin, begin + CUA_BUFFER_BYTES, (int)buffer};
}

static inline CuaStretch cua_stretch_at(uint32_t ring, uint64_t position)
{
    uint32_t first = offsetof(CuaShm, buffer_bytes);
    if ((uint32_t)position < first)
        return cua_ring_stretch(ring);
    return cua_buffer_stretch(((uint32_t)position - first) / CUA_BUFFER_BYTES);
}

static inline int cua_stretch_holds(CuaStretch stretch, uint64_t position)
{
    return (uint32_t)position >= stretch.begin && (uint32_t)position < stretch.end;
}

/* The start of `stretch`, in the lap after that of `position`. */
static inline uint64_t cua_next_lap(uint64_t position, CuaStretch stretch)
{
    return ((position >> 32) + 1) << 32 | stretch.begin;
}
#endif
