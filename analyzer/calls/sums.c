#include "analyzer/calls/sums.h"

static inline void add_extremes(CuaCallSums *sums, guint64 ns, guint64 start_ns)
{
    if (G_UNLIKELY(ns < sums->min_ns))
        sums->min_ns = ns;
    if (G_UNLIKELY(ns > sums->max_ns)) {
        sums->max_ns = ns;
        sums->max_start_ns = start_ns;
    }
}

void cua_sums_add(CuaCallSums *sums, const CuaCall *call)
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
    add_extremes(sums, call->latency_ns, cua_call_entry_ns(call));
    guint32 bucket = cua_bucket_of(call->latency_ns);
    guint8 *count = cua_histogram_find(&sums->histogram, bucket);
    if (count && *count != G_MAXUINT8)
        ++*count;
    else
        cua_histogram_add(&sums->histogram, bucket, 1);
}

void cua_sums_drain(CuaSumsQueue *queue)
{
    guint8 *counts[CUA_SUMS_QUEUE_SIZE];
    gsize size = queue->end - queue->calls;
    for (gsize i = 0; i < size; i++) {
        const CuaQueuedCall *call = &queue->calls[i];
        CuaCallSums *sums = call->sums;
        guint64 duration_ns = call->duration_ns;
        counts[i] = cua_histogram_find(&sums->histogram, cua_bucket_of(duration_ns));
        __builtin_prefetch(counts[i], 1);
        sums->total_ns += duration_ns;
        sums->self_ns += call->self_ns;
        sums->overhead_ns += call->overhead_ns;
        add_extremes(sums, duration_ns, call->start_ns);
    }
    /* Those that need more than an increment go last, as they may move a histogram's counts. */
    CuaQueuedCall *rest = queue->calls;
    for (gsize i = 0; i < size; i++) {
        if (G_LIKELY(counts[i] && *counts[i] != G_MAXUINT8))
            ++*counts[i];
        else
            *rest++ = queue->calls[i];
    }
    for (const CuaQueuedCall *call = queue->calls; call < rest; call++)
        cua_histogram_add(&call->sums->histogram, cua_bucket_of(call->duration_ns), 1);
    queue->end = queue->calls;
}

void cua_sums_add_folded(CuaCallSums *sums, const CuaFolded *folded, gboolean recursive)
{
    sums->untimed += folded->untimed;
    sums->left += folded->left;
    sums->resumed += folded->resumed;
    sums->self_ns += folded->self_ns;
    if (!recursive) {
        sums->total_ns += folded->total_ns;
        sums->overhead_ns += folded->overhead_ns;
    }
    if (!folded->histogram.count)
        return;
    add_extremes(sums, folded->max_ns, folded->max_start_ns);
    sums->min_ns = MIN(sums->min_ns, folded->min_ns);
    const guint32 *pairs = folded->histogram.items;
    for (guint32 i = 0; i + 1 < folded->histogram.count; i += 2)
        cua_histogram_add(&sums->histogram, pairs[i], pairs[i + 1]);
}

void cua_sums_put_folded(const CuaCallSums *sums, const CuaFolded *where, CuaSink *sink)
{
    const CuaHistogram *histogram = &sums->histogram;
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(guint32));
    for (guint32 bucket = histogram->first; bucket < histogram->first + histogram->width;
         bucket++) {
        for (guint64 count = cua_histogram_count(histogram, bucket); count > 0;) {
            guint32 pair[] = {bucket, (guint32)MIN(count, G_MAXUINT32)};
            g_array_append_vals(pairs, pair, 2);
            count -= pair[1];
        }
    }
    CuaEvent event = {.kind = CUA_EVENT_FOLDED, .folded = *where};
    CuaFolded *folded = &event.folded;
    folded->untimed = sums->untimed;
    folded->left = sums->left;
    folded->resumed = sums->resumed;
    folded->total_ns = sums->total_ns;
    folded->self_ns = sums->self_ns;
    folded->overhead_ns = sums->overhead_ns;
    folded->min_ns = MIN(sums->min_ns, sums->max_ns);
    folded->max_ns = sums->max_ns;
    folded->max_start_ns = sums->max_ns ? sums->max_start_ns : where->start_ns;
    folded->histogram = (CuaIds){(const guint32 *)pairs->data, pairs->len};
    sink->put(sink, &event);
}

/* By nearest rank. The ends are known exactly. */
static guint64 percentile_ns(const CuaCallSums *sums, guint64 count, guint percent)
{
    guint64 rank = count - count * (100 - percent) / 100;
    if (rank == count)
        return sums->max_ns;
    if (rank == 1)
        return sums->min_ns;
    guint64 ns = cua_histogram_ranked_ns(&sums->histogram, rank);
    return CLAMP(ns, sums->min_ns, sums->max_ns);
}

CuaApi cua_sums_describe(const CuaCallSums *sums)
{
    guint64 returned = cua_histogram_total(&sums->histogram);
    /* A filter can take a resumed call without the piece that was left. */
    guint64 unfinished = sums->left - MIN(sums->resumed, sums->left);
    CuaApi api = {
        .calls = returned + unfinished + sums->untimed,
        .unfinished = unfinished,
        .untimed = sums->untimed,
        .total_ns = sums->total_ns,
        .self_ns = sums->self_ns,
        .overhead_ns = sums->overhead_ns,
        .histogram = &sums->histogram,
    };
    if (returned) {
        api.min_ns = sums->min_ns;
        api.p50_ns = percentile_ns(sums, returned, 50);
        api.p99_ns = percentile_ns(sums, returned, 99);
        api.max_ns = sums->max_ns;
    }
    return api;
}
