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

/* A double's exponent and first six bits of mantissa are the bucket, and the conversion is
 * several times as quick as counting leading zeros on AMD's processors. */
static inline guint32 cua_bucket_of(guint64 ns)
{
    if (ns < 128)
        return (guint32)ns;
    union {
        double value;
        guint64 bits;
    } number = {(double)(gint64)(ns & G_MAXINT64)};
    return (guint32)(number.bits >> (52 - 6)) - 64 * (1023 + 5);
}

guint64 cua_bucket_middle_ns(guint32 bucket);

void cua_histogram_clear(CuaHistogram *histogram);
void cua_histogram_add(CuaHistogram *histogram, guint32 bucket, guint64 count);

/* The low byte of a bucket's count, or NULL if it has none yet. It may be raised up to 255. */
static inline guint8 *cua_histogram_find(const CuaHistogram *histogram, guint32 bucket)
{
    guint32 index = bucket - histogram->first;
    return G_LIKELY(index < histogram->width) ? histogram->counts + index : NULL;
}

/* Only the `width` buckets from `first` on hold anything. */
guint64 cua_histogram_count(const CuaHistogram *histogram, guint32 bucket);
guint64 cua_histogram_total(const CuaHistogram *histogram);
/* The `rank`th shortest duration, from 1 to the total. */
guint64 cua_histogram_ranked_ns(const CuaHistogram *histogram, guint64 rank);
