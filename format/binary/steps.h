/* Steps in binary form: the hot path of recording and of reading.
 *
 * An entry or a return is one word in the op stream and one byte in the delta stream. The two are
 * told apart by arithmetic, since a branch on the kind would be mispredicted. */
#pragma once
#include "format/codec.h"
#include "format/varint.h"

enum { CUA_STEP_MAX_OPS = 3 };

/* The next free place in each stream. The caller makes room for the worst case. */
typedef struct {
    guint16 *ops;
    guint8 *deltas;
    guint8 *values;
} CuaStepsOut;

typedef struct {
    CuaByteCursor ops;
    CuaByteCursor deltas;
    CuaByteCursor values;
    CuaBatchSummary summary; /* of the batch that was decoded last */
} CuaStepsIn;

/* `time_ns` is what the first delta counts from, and becomes the last time of the batch. */
void cua_steps_encode(CuaStepsOut *out, const CuaStep *steps, guint32 count, guint64 *time_ns);

/* Returns FALSE if a stream runs out. Steps of unknown kinds are dropped from `count`. */
gboolean cua_steps_decode(CuaStepsIn *in, CuaStep *steps, guint32 *count, guint64 *time_ns);
