/* The inside of steps.c: eight steps at a time, in the compiler's portable vectors.
 *
 * A block is only taken if all of it is entries and returns with short deltas, and the upper half
 * of the time stays the same. Anything else is left to the code for single steps. */
#pragma once
#include <string.h>

#include "format/binary/steps.h"

/* An op of 0 is a RETURN, and one below OP_ESCAPE is an ENTER of that site. An escape says what
 * its step consists of, so that a reader can pass over a kind that it does not know. */
enum {
    OP_ESCAPE = 0xff00,
    OP_HAS_SITE = 0x80,
    OP_HAS_TIME = 0x40,
    OP_KIND_MASK = 0x3f,
    DELTA_LONG = 0xff,
    BLOCK_STEPS = 8,
};

G_STATIC_ASSERT(CUA_STEP_ENTER == 0 && CUA_STEP_RETURN == 1);

/* Any one step, or one quarter of each of four steps. */
typedef guint32 Quad __attribute__((vector_size(16)));
typedef guint16 Words __attribute__((vector_size(16)));
typedef gint16 SignedWords __attribute__((vector_size(16)));
typedef guint8 Bytes __attribute__((vector_size(16)));
typedef guint64 Pair __attribute__((vector_size(16)));

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN && sizeof(CuaStep) == sizeof(Quad));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

/* The members of four steps. */
enum { LOW, HIGH, SITE, KIND, MEMBERS };

/* Turns four steps into their members, or back. */
static inline void transpose(Quad quads[MEMBERS])
{
    Quad a = SHUFFLE(quads[0], quads[1], 0, 4, 1, 5), b = SHUFFLE(quads[2], quads[3], 0, 4, 1, 5);
    Quad c = SHUFFLE(quads[0], quads[1], 2, 6, 3, 7), d = SHUFFLE(quads[2], quads[3], 2, 6, 3, 7);
    quads[0] = SHUFFLE(a, b, 0, 1, 4, 5);
    quads[1] = SHUFFLE(a, b, 2, 3, 6, 7);
    quads[2] = SHUFFLE(c, d, 0, 1, 4, 5);
    quads[3] = SHUFFLE(c, d, 2, 3, 6, 7);
}

static inline gboolean is_any_set(Pair bits)
{
    return (bits[0] | bits[1]) != 0;
}

static inline void load_half(const CuaStep *steps, Quad members[MEMBERS])
{
#pragma GCC unroll 4
    for (gsize i = 0; i < MEMBERS; i++)
        memcpy(&members[i], &steps[i], sizeof(Quad));
    transpose(members);
}

/* Each time less the one before it, the first of which ends `before`. */
static inline Quad differences(Quad before, Quad times)
{
    const Quad zero = {0};
    return times - (SHUFFLE(before, zero, 3, 4, 5, 6) | SHUFFLE(zero, times, 3, 4, 5, 6));
}

/* Takes blocks while they last, and returns how many steps that was. */
static inline gsize encode_blocks(CuaStepsOut *out, const CuaStep *steps, gsize count,
                                  guint64 *time_ns)
{
    guint16 *op_words = out->ops;
    guint8 *delta_bytes = out->deltas;
    guint64 last_ns = *time_ns;
    guint32 high = last_ns >> 32;
    Quad before = (Quad){0} + (guint32)last_ns;
    gsize done = 0;
    for (; done + BLOCK_STEPS <= count; done += BLOCK_STEPS) {
        Quad a[MEMBERS], b[MEMBERS];
        load_half(steps + done, a);
        load_half(steps + done + BLOCK_STEPS / 2, b);
        Quad a_ops = a[SITE] & (a[KIND] - 1), a_deltas = differences(before, a[LOW]);
        Quad b_ops = b[SITE] & (b[KIND] - 1), b_deltas = differences(a[LOW], b[LOW]);

        /* Both are narrowed at once, as an op in the low half of a lane and a delta above it. */
        Words a_both = (Words)(a_ops | a_deltas << 16), b_both = (Words)(b_ops | b_deltas << 16);
        Words ops = SHUFFLE(a_both, b_both, 0, 2, 4, 6, 8, 10, 12, 14);
        Words deltas = SHUFFLE(a_both, b_both, 1, 3, 5, 7, 9, 11, 13, 15);
        Quad faults = (a[HIGH] ^ high) | (b[HIGH] ^ high) | (a[KIND] | b[KIND]) >> 1 |
                      (a_ops | b_ops | a_deltas | b_deltas) >> 16 |
                      (Quad)((ops >= OP_ESCAPE) | (deltas >= DELTA_LONG));
        guint64 end_ns = steps[done + BLOCK_STEPS - 1].value;
        if (is_any_set((Pair)faults) || end_ns < last_ns)
            break;
        Bytes bytes = SHUFFLE((Bytes)deltas, (Bytes)deltas, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20,
                              22, 24, 26, 28, 30);
        memcpy(op_words + done, &ops, sizeof ops);
        memcpy(delta_bytes + done, &bytes, BLOCK_STEPS);
        before = b[LOW];
        last_ns = end_ns;
    }
    out->ops += done;
    out->deltas += done;
    *time_ns = last_ns;
    return done;
}

static inline Words running_sums(Words words)
{
    const Words zero = {0};
    words += SHUFFLE(zero, words, 7, 8, 9, 10, 11, 12, 13, 14);
    words += SHUFFLE(zero, words, 6, 7, 8, 9, 10, 11, 12, 13);
    return words + SHUFFLE(zero, words, 4, 5, 6, 7, 8, 9, 10, 11);
}

static inline Quad widen(Words words, gboolean second_half)
{
    const Words zero = {0};
    return (Quad)(second_half ? SHUFFLE(words, zero, 4, 12, 5, 13, 6, 14, 7, 15)
                              : SHUFFLE(words, zero, 0, 8, 1, 9, 2, 10, 3, 11));
}

static inline void store_half(CuaStep *steps, guint64 base_ns, Quad offsets_ns, Quad sites)
{
    Quad members[MEMBERS] = {offsets_ns + (guint32)base_ns, (Quad){0} + (guint32)(base_ns >> 32),
                             sites, (Quad)(sites == 0) >> 31};
    transpose(members);
#pragma GCC unroll 4
    for (gsize i = 0; i < MEMBERS; i++)
        memcpy(&steps[i], &members[i], sizeof(Quad));
}

/* Takes blocks while they last, and returns how many steps that was. A block that reaches a new
 * highest site or lowest depth is left out too, so that only single steps need to record those. */
static inline gsize decode_blocks(CuaStepsIn *in, CuaStep *steps, gsize count, guint64 *time_ns)
{
    const guint8 *op_bytes = in->ops.at, *delta_bytes = in->deltas.at;
    guint16 highest_site = in->summary.highest_site;
    gint64 headroom = in->summary.depth_change - in->summary.lowest_depth;
    guint64 now_ns = *time_ns;
    gsize done = 0;
    for (; done + BLOCK_STEPS <= count; done += BLOCK_STEPS) {
        Words ops;
        guint64 packed;
        memcpy(&ops, op_bytes + done * sizeof(guint16), sizeof ops);
        memcpy(&packed, delta_bytes + done, sizeof packed);
        Words deltas = (Words)SHUFFLE((Bytes)((Pair){packed}), (Bytes){0}, 0, 16, 1, 17, 2, 18, 3,
                                      19, 4, 20, 5, 21, 6, 22, 7, 23);
        SignedWords depths = (SignedWords)running_sums((Words)(ops == 0) | 1);
        SignedWords faults = (ops > highest_site) | (deltas == DELTA_LONG) |
                             (depths < (gint16)-MIN(headroom, BLOCK_STEPS));
        if (is_any_set((Pair)faults) || (guint32)now_ns > G_MAXUINT32 - BLOCK_STEPS * DELTA_LONG)
            break;
        Words offsets_ns = running_sums(deltas);
        store_half(steps + done, now_ns, widen(offsets_ns, FALSE), widen(ops, FALSE));
        store_half(steps + done + BLOCK_STEPS / 2, now_ns, widen(offsets_ns, TRUE),
                   widen(ops, TRUE));
        now_ns += offsets_ns[BLOCK_STEPS - 1];
        headroom += depths[BLOCK_STEPS - 1];
    }
    in->ops.at += done * sizeof(guint16);
    in->deltas.at += done;
    in->summary.depth_change = in->summary.lowest_depth + headroom;
    *time_ns = now_ns;
    return done;
}
