/* What a set of calls adds up to. Rankings and folding share it, which is why they agree. */
#pragma once
#include "analyzer/calls/histogram.h"
#include "analyzer/calls/replay.h"
#include "analyzer/calls/stats.h"

/* An ordinary call touches only the first 64 bytes. The three sums lie apart, or the compiler would
 * add them as a vector, whose way through memory takes far longer. */
typedef struct {
    guint64 total_ns;
    guint64 min_ns;
    guint64 self_ns;
    guint64 max_ns;
    guint64 overhead_ns;
    CuaHistogram histogram;

    guint64 max_start_ns;
    guint64 untimed;
    guint64 left;
    guint64 resumed;
} CuaCallSums;

#define CUA_SUMS_EMPTY ((CuaCallSums){.min_ns = G_MAXUINT64})

void cua_sums_add(CuaCallSums *sums, const CuaCall *call);

/* Ordinary calls on their way into sums. With thousands of functions in play, a call
 * misses the cache twice; added in batches, the misses overlap. */
enum { CUA_SUMS_QUEUE_SIZE = 128 };

typedef struct {
    CuaCallSums *sums;
    guint64 duration_ns;
    guint64 self_ns;
    guint64 overhead_ns;
    guint64 start_ns;
} CuaQueuedCall;

typedef struct {
    CuaQueuedCall *end; /* starts at `calls` */
    CuaQueuedCall calls[CUA_SUMS_QUEUE_SIZE];
} CuaSumsQueue;

void cua_sums_drain(CuaSumsQueue *queue);

/* The sums are only whole once the queue is drained. */
G_ALWAYS_INLINE static inline void cua_sums_enqueue(CuaSumsQueue *queue, CuaCallSums *sums,
                                                    const CuaCall *call)
{
    if (G_UNLIKELY((call->flags & ~(CUA_CALL_HAS_RESULT | CUA_CALL_HAS_DETAILS)) ||
                   call->latency_ns != call->duration_ns)) {
        CuaCall copy = *call; /* lets the caller's stay in registers */
        cua_sums_add(sums, &copy);
        return;
    }
    __builtin_prefetch(sums, 1);
    CuaQueuedCall *slot = queue->end++;
    *slot =
        (CuaQueuedCall){sums, call->duration_ns, call->self_ns, call->overhead_ns, call->start_ns};
    if (G_UNLIKELY(slot == &queue->calls[CUA_SUMS_QUEUE_SIZE - 1]))
        cua_sums_drain(queue);
}

/* `recursive`: the calls lay inside another of their function. */
void cua_sums_add_folded(CuaCallSums *sums, const CuaFolded *folded, gboolean recursive);
/* Sends the sums as a FOLDED record, which takes its thread, site and span from `where`. */
void cua_sums_put_folded(const CuaCallSums *sums, const CuaFolded *where, CuaSink *sink);

/* The figures alone. Borrows the histogram. */
CuaApi cua_sums_describe(const CuaCallSums *sums);
