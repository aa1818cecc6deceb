#include "tracer/plan/relocate.h"

#include <string.h>

#include "tracer/plan/machine.h"

static gsize relocate(const CuaInstruction *instruction, gboolean is_far, guint64 to, guint8 *out)
{
    g_auto(CuaEmitter) emitter;
    cua_emitter_init(&emitter);
    emitter.is_far = is_far;
    cua_emit_copy(&emitter, instruction, FALSE);
    cua_emit_way_back(&emitter, instruction);

    g_assert(emitter.bytes->len <= CUA_RELOCATED_MAX);
    memcpy(out, emitter.bytes->data, emitter.bytes->len);
    return cua_emit_link(&emitter, 0, to, out) ? emitter.bytes->len : 0;
}

gsize cua_relocate_one(const guint8 *code, gsize size, guint64 from, guint64 to,
                       guint8 out[CUA_RELOCATED_MAX])
{
    CuaInstruction instruction;
    if (!cua_instruction_decode(NULL, code, size, from, &instruction) ||
        !cua_emit_can_copy(&instruction))
        return 0;

    gsize near_size = relocate(&instruction, FALSE, to, out);
    return near_size ? near_size : relocate(&instruction, TRUE, to, out);
}
