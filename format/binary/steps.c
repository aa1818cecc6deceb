#include "format/binary/steps.h"

#include <string.h>

#include "format/schema.h"

/* An op of 0 is a RETURN, and one below OP_ESCAPE is an ENTER of that site. An escape says what
 * its step consists of, so that a reader can pass over a kind that it does not know. */
enum {
    OP_ESCAPE = 0xff00,
    OP_HAS_SITE = 0x80,
    OP_HAS_TIME = 0x40,
    OP_KIND_MASK = 0x3f,
    DELTA_LONG = 0xff,
};

G_STATIC_ASSERT(CUA_STEP_ENTER == 0 && CUA_STEP_RETURN == 1);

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
    *out->ops++ = GUINT16_TO_LE(OP_ESCAPE | parts | step->kind);
    if (schema->has_site) {
        *out->ops++ = GUINT16_TO_LE(step->site);
        *out->ops++ = GUINT16_TO_LE(step->site >> 16);
    }
    if (schema->has_time) {
        encode_delta(out, step->value - *time_ns);
        *time_ns = step->value;
    } else {
        out->values = cua_varint_write(out->values, step->value);
    }
}

void cua_steps_encode(CuaStepsOut *out, const CuaStep *steps, guint32 count, guint64 *time_ns)
{
    /* Copies stay in registers; a store of a byte could alias the originals. */
    CuaStepsOut to = *out;
    guint64 last_ns = *time_ns;
    for (const CuaStep *step = steps; step < steps + count; step++) {
        guint32 op = step->site & (step->kind - 1);
        guint64 now_ns = step->value;
        if (G_UNLIKELY(step->kind > CUA_STEP_RETURN || op >= OP_ESCAPE)) {
            encode_escape(&to, step, &last_ns);
            continue;
        }
        *to.ops++ = GUINT16_TO_LE(op);
        encode_delta(&to, now_ns - last_ns);
        last_ns = now_ns;
    }
    *out = to;
    *time_ns = last_ns;
}

static inline guint32 load_op(const guint8 *bytes)
{
    guint16 op;
    memcpy(&op, bytes, sizeof op);
    return GUINT16_FROM_LE(op);
}

static guint32 take_op(CuaStepsIn *in)
{
    const guint8 *bytes = cua_cursor_take(&in->ops, sizeof(guint16));
    return bytes ? load_op(bytes) : 0;
}

static inline guint64 widen_delta(CuaStepsIn *in, guint8 delta)
{
    return G_UNLIKELY(delta == DELTA_LONG) ? cua_cursor_varint(&in->values) : delta;
}

/* Decodes up to the next escape or the end of a stream, and returns how many steps that was. */
static gsize decode_plain(CuaStepsIn *in, CuaStep *steps, gsize count, guint64 *time_ns)
{
    count = MIN(count, cua_cursor_left(&in->ops) / sizeof(guint16));
    count = MIN(count, cua_cursor_left(&in->deltas));
    const guint8 *ops = in->ops.at;
    const guint8 *deltas = in->deltas.at;
    guint64 now_ns = *time_ns;
    gsize i = 0;
    for (; i < count; i++) {
        guint32 op = load_op(ops + i * sizeof(guint16));
        if (G_UNLIKELY(op >= OP_ESCAPE))
            break;
        now_ns += widen_delta(in, deltas[i]);
        steps[i] = (CuaStep){.value = now_ns, .site = op, .kind = op == 0};
    }
    in->ops.at += i * sizeof(guint16);
    in->deltas.at += i;
    *time_ns = now_ns;
    return i;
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
        *time_ns += delta ? widen_delta(in, *delta) : 0;
        step->value = *time_ns;
    } else {
        step->value = cua_cursor_varint(&in->values);
    }
    if (step->kind < CUA_STEP_KIND_COUNT && !cua_step_schemas[step->kind].has_site)
        step->site = 0;
    return op >= OP_ESCAPE && !in->ops.failed && !in->deltas.failed;
}

gboolean cua_steps_decode(CuaStepsIn *in, CuaStep *steps, guint32 *count, guint64 *time_ns)
{
    guint32 done = decode_plain(in, steps, *count, time_ns);
    while (done < *count) {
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
