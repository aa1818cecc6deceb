#include "analyzer/calls/histogram.h"

#include <string.h>

/* How many buckets a histogram grows by, at least. */
enum { GRAIN = 32 };

guint64 cua_bucket_middle_ns(guint32 bucket)
{
    if (bucket < 128)
        return bucket;
    guint32 shift = bucket / 64 - 1;
    return ((guint64)(bucket - 64 * shift) << shift) + ((guint64)1 << (shift - 1));
}

void cua_histogram_clear(CuaHistogram *histogram)
{
    if (histogram->carry)
        cua_histogram_clear(histogram->carry);
    g_free(histogram->carry);
    g_free(histogram->counts);
    *histogram = (CuaHistogram){0};
}

static void widen(CuaHistogram *histogram, guint32 bucket)
{
    guint32 first = bucket - bucket % GRAIN;
    guint32 end = first + GRAIN;
    if (histogram->counts) {
        first = MIN(first, histogram->first);
        end = MAX(end, histogram->first + histogram->width);
    }
    guint8 *counts = g_malloc0(end - first);
    if (histogram->counts)
        memcpy(counts + (histogram->first - first), histogram->counts, histogram->width);
    g_free(histogram->counts);
    histogram->counts = counts;
    histogram->first = first;
    histogram->width = end - first;
}

void cua_histogram_add(CuaHistogram *histogram, guint32 bucket, guint64 count)
{
    for (;; histogram = histogram->carry) {
        if (bucket - histogram->first >= histogram->width)
            widen(histogram, bucket);
        count += histogram->counts[bucket - histogram->first];
        histogram->counts[bucket - histogram->first] = (guint8)count;
        count >>= 8;
        if (!count)
            return;
        if (!histogram->carry)
            histogram->carry = g_new0(CuaHistogram, 1);
    }
}

guint64 cua_histogram_count(const CuaHistogram *histogram, guint32 bucket)
{
    guint64 count = 0;
    for (guint64 worth = 1; histogram; histogram = histogram->carry, worth <<= 8)
        if (bucket - histogram->first < histogram->width)
            count += worth * histogram->counts[bucket - histogram->first];
    return count;
}

guint64 cua_histogram_total(const CuaHistogram *histogram)
{
    guint64 total = histogram->carry ? cua_histogram_total(histogram->carry) << 8 : 0;
    for (guint32 i = 0; i < histogram->width; i++)
        total += histogram->counts[i];
    return total;
}

guint64 cua_histogram_ranked_ns(const CuaHistogram *histogram, guint64 rank)
{
    guint32 bucket = histogram->first;
    for (guint64 seen = 0; bucket + 1 < histogram->first + histogram->width; bucket++) {
        seen += cua_histogram_count(histogram, bucket);
        if (seen >= rank)
            break;
    }
    return cua_bucket_middle_ns(bucket);
}
