#include "analyzer/calls/sums.h"

void cua_sums_add_folded(CuaSums *sums, const CuaFolded *folded, gboolean recursive)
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
    sums->min_ns = MIN(sums->min_ns, folded->min_ns);
    if (folded->max_ns > sums->max_ns) {
        sums->max_ns = folded->max_ns;
        sums->max_start_ns = folded->max_start_ns;
        sums->max_thread = folded->thread;
    }
    const guint32 *pairs = folded->histogram.items;
    for (guint32 i = 0; i + 1 < folded->histogram.count; i += 2)
        cua_histogram_add(&sums->histogram, pairs[i], pairs[i + 1]);
}

void cua_sums_put_folded(const CuaSums *sums, const CuaFolded *where, CuaSink *sink)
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
