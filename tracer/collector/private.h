/* The inside of the collector; see tracer/collector.h.
 *
 * A *feed* is our side of one ring. It holds our own copies of the ring's positions, since the
 * guest may write anything over those in shared memory. */
#pragma once
#include "format/messages.h"
#include "tracer/collector.h"
#include "tracer/space.h"

/* How many registers follow a slot's `meta`; see format/messages.h. */
static inline guint32 cua_slot_register_count(guint64 meta)
{
    if (cua_slot_kind(meta) != CUA_SLOT_MESSAGE)
        return 0;
    return cua_slot_site(meta) == CUA_MESSAGE_ARGUMENTS ? CUA_ARGUMENT_COUNT
                                                        : cua_slot_site(meta) == CUA_MESSAGE_RESULT;
}

G_ALWAYS_INLINE static inline void cua_slot_registers(const CuaSlot *slots, guint32 count,
                                                      guint64 *registers)
{
    const guint64 *words = (const guint64 *)slots;
    guint64 lowest_bits = words[0] >> CUA_SLOT_STACK_SHIFT;
#pragma GCC unroll 6
    for (guint32 i = 0; i < count; i++)
        registers[i] = (words[1 + i] & ~1UL) | (lowest_bits >> i & 1);
}

/* What a site number of the guest's stands for. */
typedef struct {
    guint32 site;   /* in the trace; 0 if its calls are left out */
    guint32 jumper; /* for a tail call, the site that `site` was worked out for */
    const CuaProbe *probe;
    gboolean known;
} CuaSiteEntry;

/* Whether an image calls from very many places in turn. */
typedef struct {
    guint64 slots_since_sample;
    gboolean is_wide; /* by the last `streak` samples */
    guint streak;
} CuaVariety;

/* One address space that holds a guest. It lasts as long as its process runs it, or any of its
 * feeds is open: a thread without a ring may yet use the sites that others announced. */
typedef struct {
    guint32 id;
    CuaProcess *process;
    GPtrArray *feeds;
    GArray *entries; /* CuaSiteEntry */
    GArray *sites;   /* guint32: the `site` of each entry again, dense for the draining loop */
    gboolean switches_stacks; /* a thread has returned from a call that it did not have open */
    CuaVariety variety;
} CuaGuestImage;

typedef struct {
    guint32 kind;
    GByteArray *bytes;
} CuaPartial;

/* The burst of calls of an empty function that a thread is making; see format/shm.h. */
typedef struct {
    guint64 entered_ns[CUA_CALIBRATION_CALLS];
    guint64 inside_ns[CUA_CALIBRATION_CALLS];
    guint count;
    guint64 stack; /* of the call that is open, or 0 */
} CuaBurst;

enum { CUA_RECENT_BURSTS = 7 };

typedef struct {
    guint64 inside_ps[CUA_RECENT_BURSTS];
    guint64 total_ps[CUA_RECENT_BURSTS];
    guint bursts;
} CuaCalibration;

struct CuaFeed {
    CuaCollector *collector;
    CuaRing *ring;
    guint32 index;
    CuaThread *thread; /* NULL while the ring has no owner */
    CuaGuestImage *image;
    CuaFeed *older; /* an earlier ring of the same thread, or of an ended one with the same id */
    GList link;
    guint64 tail;
    guint32 answered;
    CuaExchange put_off; /* a request during which the guest was stopped */
    guint32 put_offs;    /* how often; 0 if there is no such request */
    gboolean draining;
    gboolean broken;
    guint64 may_sleep_until_ns;
    GArray *partials; /* CuaPartial; a signal handler's message lies above the one it interrupted */
    CuaBurst *burst;  /* NULL until its first */
};

enum { CUA_LAYOUT_COUNT = 512 };

struct CuaCollector {
    CuaSession *session;
    CuaShm *shm;
    int segment_id;
    guint64 nonce;
    guint32 buffer_count;
    gboolean stopped;

    CuaFeed *feeds[CUA_RING_COUNT];
    guint16 offers[CUA_RING_COUNT];
    guint32 offered;
    guint32 claims_seen;
    guint32 fresh_seen;
    GArray *claimed;  /* guint16: rings that have an owner and no greeting yet */
    GArray *arrivals; /* those with a greeting that we have yet to read */
    GQueue live;      /* CuaFeed */
    GHashTable *images;

    /* Recent states of address spaces: a forked child says which one it has inherited. */
    struct {
        guint32 id;
        CuaSpace *space;
    } layouts[CUA_LAYOUT_COUNT];
    guint32 last_layout;
    CuaCalibration calibration;
    guint64 poll_ns;
    guint64 drained_slots;
};

/* collector.c */
/* Takes in the rings that have been claimed; with `only`, just those of that image. */
gboolean cua_collector_accept(CuaCollector *collector, const CuaGuestImage *only);
void cua_futex_wake(guint32 *word);

/* greet.c: finds or adds the thread that a ring belongs to, and sets the feed's thread and image.
 */
void cua_feed_greet(CuaFeed *feed, const CuaHello *hello);
void cua_feed_leave_image(CuaFeed *feed);

/* drain.c. All rings that began before `greeted_ns` have been taken in. Stops at a later wait or
 * reaping, which may be that of a child in one of the others. `feed` may be NULL. */
void cua_feed_drain_greeted(CuaFeed *feed, guint64 greeted_ns);

/* messages.c. `bytes` has a NUL after it. */
void cua_feed_message(CuaFeed *feed, guint32 kind, const void *bytes, gsize size);
/* The process of the task that the feed's thread knows as `pid`: its own, or its vfork child's. */
CuaProcess *cua_feed_process_of(CuaFeed *feed, pid_t pid, guint64 time_ns);

/* plain.c. Stops at a slot later than `latest_ns`, at the return of a call that has been open for
 * longer than `patience_ns`, and at anything unusual. Says how many slots it took. */
gsize cua_feed_take_plain(CuaFeed *feed, const CuaSlot *slots, gsize count, guint64 latest_ns,
                          guint64 patience_ns);

/* variety.c. `slots` are about to be drained. */
void cua_variety_sample(CuaFeed *feed, const CuaSlot *slots, gsize count);

/* calibration.c */
void cua_burst_entered(CuaFeed *feed, guint64 stack, guint64 time_ns);
/* Returns whether the return is that of a burst's call. */
gboolean cua_burst_returned(CuaFeed *feed, guint64 stack, guint64 time_ns);

/* greet.c. Our number for a process that a guest knows as `own_pid`; `parent` may be NULL. */
pid_t cua_collector_find_pid(CuaCollector *collector, const CuaProcess *parent, pid_t own_pid);
