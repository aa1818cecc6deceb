/* Counts of durations, in the buckets of format/event.h: the middle of one is within 0.8% of all
 * that it holds.
 *
 * Tens of thousands of functions each need one, so a count takes a byte, and only the octaves in
 * use are held. A byte that wraps carries into a second histogram, whose counts are worth 256. */
#pragma once
#include "format/event.h"

/* All zeros is an empty one. */
typedef struct CuaHistogram {
    guint8 *counts;
    guint32 first; /* the bucket of counts[0] */
    guint32 width;
    struct CuaHistogram *carry;
} CuaHistogram;

static inline guint32 cua_bucket_of(guint64 ns)
{
    guint32 shift = (63 ^ (guint32)__builtin_clzll(ns | 64)) - 6;
    return 64 * shift + (guint32)(ns >> shift);
}

guint64 cua_bucket_middle_ns(guint32 bucket);

void cua_histogram_clear(CuaHistogram *histogram);
void cua_histogram_add(CuaHistogram *histogram, guint32 bucket, guint64 count);

static inline void cua_histogram_add_one(CuaHistogram *histogram, guint32 bucket)
{
    guint32 index = bucket - histogram->first;
    if (G_LIKELY(index < histogram->width && histogram->counts[index] != G_MAXUINT8))
        histogram->counts[index]++;
    else
        cua_histogram_add(histogram, bucket, 1);
}

/* Only the `width` buckets from `first` on hold anything. */
guint64 cua_histogram_count(const CuaHistogram *histogram, guint32 bucket);
guint64 cua_histogram_total(const CuaHistogram *histogram);
/* The `rank`th shortest duration, from 1 to the total. */
guint64 cua_histogram_ranked_ns(const CuaHistogram *histogram, guint64 rank);
