/* What a set of calls adds up to. Rankings and folding share it, which is why they agree. */
#pragma once
#include "analyzer/calls/histogram.h"
#include "analyzer/calls/replay.h"
#include "analyzer/calls/stats.h"

/* An ordinary call touches only the first 64 bytes. */
typedef struct {
    guint64 total_ns;
    guint64 self_ns;
    guint64 overhead_ns;
    guint64 min_ns;
    guint64 max_ns;
    CuaHistogram histogram;

    guint64 max_start_ns;
    guint32 max_thread;
    guint64 untimed;
    guint64 left;
    guint64 resumed;
} CuaSums;

#define CUA_SUMS_EMPTY ((CuaSums){.min_ns = G_MAXUINT64})

G_ALWAYS_INLINE static inline void cua_sums_add(CuaSums *sums, const CuaCall *call)
{
    if (call->flags & CUA_CALL_UNTIMED) {
        sums->untimed++;
        return;
    }
    sums->self_ns += call->self_ns;
    if (!(call->flags & CUA_CALL_RECURSIVE)) {
        sums->total_ns += call->duration_ns + call->away_ns;
        sums->overhead_ns += call->overhead_ns;
    }
    if (call->flags & CUA_CALL_RESUMED)
        sums->resumed++;
    if (call->flags & CUA_CALL_UNFINISHED) {
        sums->left++;
        return;
    }
    sums->min_ns = MIN(sums->min_ns, call->latency_ns);
    if (G_UNLIKELY(call->latency_ns > sums->max_ns)) {
        sums->max_ns = call->latency_ns;
        sums->max_start_ns = call->start_ns;
        sums->max_thread = call->thread;
    }
    cua_histogram_add_one(&sums->histogram, cua_bucket_of(call->latency_ns));
}

/* `recursive`: the calls lay inside another of their function. */
void cua_sums_add_folded(CuaSums *sums, const CuaFolded *folded, gboolean recursive);
/* Sends the sums as a FOLDED record, which takes its thread, site and span from `where`. */
void cua_sums_put_folded(const CuaSums *sums, const CuaFolded *where, CuaSink *sink);

/* The figures alone, with `max_start_ns` on the stream's clock. Borrows the histogram. */
CuaApi cua_sums_describe(const CuaSums *sums);
