#include "format/binary/steps.h"

#include <string.h>

#include "format/binary/blocks.h"
#include "format/schema.h"

static inline void encode_delta(CuaStepsOut *out, guint64 delta_ns)
{
    if (G_UNLIKELY(delta_ns >= DELTA_LONG)) {
        out->values = cua_varint_write(out->values, delta_ns);
        delta_ns = DELTA_LONG;
    }
    *out->deltas++ = delta_ns;
}

static inline void encode_escape(CuaStepsOut *out, const CuaStep *step, guint64 *time_ns)
{
    const CuaStepSchema *schema = &cua_step_schemas[step->kind];
    guint parts = (schema->has_site ? OP_HAS_SITE : 0) | (schema->has_time ? OP_HAS_TIME : 0);
    *out->ops++ = OP_ESCAPE | parts | step->kind;
    if (schema->has_site) {
        *out->ops++ = step->site;
        *out->ops++ = step->site >> 16;
    }
    if (schema->has_time) {
        encode_delta(out, step->value - *time_ns);
        *time_ns = step->value;
    } else {
        out->values = cua_varint_write(out->values, step->value);
    }
}

static inline void encode_step(CuaStepsOut *out, const CuaStep *step, guint64 *time_ns)
{
    guint32 op = step->site & (step->kind - 1);
    if (G_UNLIKELY(step->kind > CUA_STEP_RETURN || op >= OP_ESCAPE)) {
        encode_escape(out, step, time_ns);
        return;
    }
    *out->ops++ = op;
    encode_delta(out, step->value - *time_ns);
    *time_ns = step->value;
}

void cua_steps_encode(CuaStepsOut *out, const CuaStep *steps, guint32 count, guint64 *time_ns)
{
    for (gsize done = 0; done < count;) {
        if (count - done >= BLOCK_STEPS)
            done += encode_blocks(out, steps + done, count - done, time_ns);
        for (gsize stop = MIN(done + BLOCK_STEPS, count); done < stop; done++)
            encode_step(out, &steps[done], time_ns);
    }
}

static inline guint32 load_op(const guint8 *bytes)
{
    guint16 op;
    memcpy(&op, bytes, sizeof op);
    return op;
}

static guint32 take_op(CuaStepsIn *in)
{
    const guint8 *bytes = cua_cursor_take(&in->ops, sizeof(guint16));
    return bytes ? load_op(bytes) : 0;
}

static guint64 take_long_delta(CuaStepsIn *in)
{
    guint64 delta_ns = cua_cursor_varint(&in->values);
    if (delta_ns >= CUA_TIME_LIMIT_NS / CUA_BATCH_MAX_STEPS)
        in->summary.is_plain = FALSE;
    return delta_ns;
}

/* Returns FALSE at an escape. */
static inline gboolean decode_step(CuaStepsIn *in, CuaStep *step, guint64 *time_ns)
{
    guint32 op = load_op(in->ops.at);
    if (op >= OP_ESCAPE)
        return FALSE;
    in->ops.at += sizeof(guint16);
    guint8 delta = *in->deltas.at++;
    *time_ns += delta != DELTA_LONG ? delta : take_long_delta(in);
    *step = (CuaStep){.value = *time_ns, .site = op, .kind = op == 0};

    CuaBatchSummary *summary = &in->summary;
    summary->highest_site = MAX(summary->highest_site, op);
    summary->depth_change += 1 - 2 * (gint64)step->kind;
    summary->lowest_depth = MIN(summary->lowest_depth, summary->depth_change);
    return TRUE;
}

/* Decodes up to the next escape or the end of a stream, and returns how many steps that was. */
static gsize decode_plain(CuaStepsIn *in, CuaStep *steps, gsize count, guint64 *time_ns)
{
    count = MIN(count, cua_cursor_left(&in->ops) / sizeof(guint16));
    count = MIN(count, cua_cursor_left(&in->deltas));
    gsize done = 0;
    while (done < count) {
        if (count - done >= BLOCK_STEPS && load_op(in->ops.at) < OP_ESCAPE)
            done += decode_blocks(in, steps + done, count - done, time_ns);
        for (gsize stop = MIN(done + BLOCK_STEPS, count); done < stop; done++)
            if (!decode_step(in, &steps[done], time_ns))
                return done;
    }
    return done;
}

static gboolean decode_escape(CuaStepsIn *in, CuaStep *step, guint64 *time_ns)
{
    guint32 op = take_op(in);
    *step = (CuaStep){.kind = op & OP_KIND_MASK};
    if (op & OP_HAS_SITE) {
        step->site = take_op(in);
        step->site |= take_op(in) << 16;
    }
    if (op & OP_HAS_TIME) {
        const guint8 *delta = cua_cursor_take(&in->deltas, 1);
        if (delta)
            *time_ns += *delta != DELTA_LONG ? *delta : take_long_delta(in);
        step->value = *time_ns;
    } else {
        step->value = cua_cursor_varint(&in->values);
    }
    return op >= OP_ESCAPE && !in->ops.failed && !in->deltas.failed;
}

gboolean cua_steps_decode(CuaStepsIn *in, CuaStep *steps, guint32 *count, guint64 *time_ns)
{
    in->summary = (CuaBatchSummary){.is_plain = TRUE, .highest_site = in->summary.highest_site};
    guint32 done = decode_plain(in, steps, *count, time_ns);
    while (done < *count) {
        in->summary.is_plain = FALSE;
        if (!decode_escape(in, &steps[done], time_ns))
            return FALSE;
        if (steps[done].kind < CUA_STEP_KIND_COUNT)
            done++;
        else
            --*count;
        done += decode_plain(in, steps + done, *count - done, time_ns);
    }
    return !in->values.failed;
}
