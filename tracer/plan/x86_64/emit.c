#include "tracer/plan/x86_64/emit.h"

#include <string.h>

#include "tracer/plan/x86_64/registers.h"

enum {
    OPCODE_REX_W = 0x48,
    OPCODE_SHORT_BRANCH = 0x70, /* plus the condition */
    OPCODE_LONG_BRANCH = 0x80,  /* likewise, after 0x0f */
    OPCODE_LEA = 0x8d,
    OPCODE_NOP = 0x90,
    OPCODE_INT3 = 0xcc,
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    MODRM_MODE = 0xc0,
    MODRM_MODE_DISPLACEMENT_32 = 0x80,
    MODRM_CALL_TO_JUMP = 0x30, /* flips ff /2 to ff /4 */
    FAR_JUMP_SIZE = 14,
    GUARD_ALIGNMENT = 16,
    INSTRUCTION_MAX = 15,
    WORD_SIZE = 8,
};

#define EMIT(emitter, ...)                                                                         \
    g_byte_array_append((emitter)->bytes, (const guint8[]){__VA_ARGS__},                           \
                        sizeof((const guint8[]){__VA_ARGS__}))

void cua_emitter_init(CuaEmitter *emitter)
{
    *emitter = (CuaEmitter){
        .bytes = g_byte_array_new(),
        .fixups = g_array_new(FALSE, FALSE, sizeof(CuaFixup)),
    };
}

void cua_emitter_clear(CuaEmitter *emitter)
{
    g_byte_array_unref(emitter->bytes);
    g_array_unref(emitter->fixups);
}

/* For a field that begins `back` bytes before the end of what was emitted. */
static void add_fixup(CuaEmitter *emitter, guint back, CuaFixupKind kind, guint64 address)
{
    CuaFixup fixup = {address, emitter->bytes->len - back, back, kind};
    g_array_append_val(emitter->fixups, fixup);
}

static void emit_address(CuaEmitter *emitter, guint64 address)
{
    EMIT(emitter, 0, 0, 0, 0, 0, 0, 0, 0);
    add_fixup(emitter, WORD_SIZE, CUA_FIXUP_ABSOLUTE, address);
}

static void emit_jump(CuaEmitter *emitter, CuaFixupKind kind, guint64 address)
{
    if (emitter->is_far) {
        EMIT(emitter, 0xff, 0x25, 0, 0, 0, 0); /* jmp *0(%rip) */
        emit_address(emitter, address);
    } else {
        EMIT(emitter, OPCODE_JUMP, 0, 0, 0, 0);
        add_fixup(emitter, 4, kind, address);
    }
}

void cua_emit_jump_through(CuaEmitter *emitter, guint64 slot)
{
    EMIT(emitter, 0xff, 0x25, 0, 0, 0, 0);
    add_fixup(emitter, 4, CUA_FIXUP_RELATIVE, slot);
}

/* Compares half of the slot, for want of a free register, and branches back to `miss`. */
static void emit_comparison(CuaEmitter *emitter, guint64 slot, CuaFixupKind half, guint64 address,
                            guint32 miss)
{
    EMIT(emitter, 0x81, 0x3d, 0, 0, 0, 0, 0, 0, 0, 0); /* cmpl $half, slot(%rip) */
    add_fixup(emitter, 8, CUA_FIXUP_RELATIVE, half == CUA_FIXUP_LOW_HALF ? slot : slot + 4);
    add_fixup(emitter, 4, half, address);
    guint8 distance = miss - (emitter->bytes->len + CUA_SHORT_JUMP_SIZE);
    EMIT(emitter, 0x75, distance); /* jne */
}

guint32 cua_emit_guard(CuaEmitter *emitter, guint64 slot, guint64 address)
{
    guint32 miss = emitter->bytes->len;
    cua_emit_jump_through(emitter, slot);
    cua_emit_align(emitter, GUARD_ALIGNMENT);
    guint32 start = emitter->bytes->len;
    emit_comparison(emitter, slot, CUA_FIXUP_LOW_HALF, address, miss);
    emit_comparison(emitter, slot, CUA_FIXUP_HIGH_HALF, address, miss);
    return start;
}

static void emit_branch(CuaEmitter *emitter, const CuaInstruction *branch, CuaFixupKind kind)
{
    const CuaForm *form = &branch->form;
    guint8 opcode = branch->bytes[form->immediate_offset - 1];
    gboolean has_long_form =
        (opcode & 0xf0) == OPCODE_SHORT_BRANCH || (opcode & 0xf0) == OPCODE_LONG_BRANCH;
    if (has_long_form && !emitter->is_far) {
        EMIT(emitter, 0x0f, OPCODE_LONG_BRANCH | (opcode & 0x0f), 0, 0, 0, 0);
        add_fixup(emitter, 4, kind, branch->target);
        return;
    }

    /* jrcxz, loop and xbegin keep their form, and branch over a short jump to a long one. */
    guint32 distance = CUA_SHORT_JUMP_SIZE;
    g_byte_array_append(emitter->bytes, branch->bytes, form->immediate_offset);
    g_byte_array_append(emitter->bytes, (const guint8 *)&distance, form->immediate_size);
    EMIT(emitter, OPCODE_SHORT_JUMP, emitter->is_far ? FAR_JUMP_SIZE : CUA_JUMP_SIZE);
    emit_jump(emitter, kind, branch->target);
}

static void emit_verbatim(CuaEmitter *emitter, const CuaInstruction *instruction)
{
    const CuaForm *form = &instruction->form;
    g_byte_array_append(emitter->bytes, instruction->bytes, form->size);
    if (form->base == CUA_BASE_PC)
        add_fixup(emitter, form->size - form->displacement_offset, CUA_FIXUP_RELATIVE,
                  instruction->target);
}

/* The jump that goes where `call` would, once the return address is pushed. */
static void emit_indirect_jump(CuaEmitter *emitter, const CuaInstruction *call)
{
    guint modrm = emitter->bytes->len + call->form.modrm_offset;
    if (call->form.base == CUA_BASE_SP) {
        gint32 displacement = (gint32)(cua_instruction_displacement(call) + WORD_SIZE);
        g_byte_array_append(emitter->bytes, call->bytes, call->form.modrm_offset + 2);
        g_byte_array_append(emitter->bytes, (const guint8 *)&displacement, sizeof displacement);
        emitter->bytes->data[modrm] &= ~MODRM_MODE;
        emitter->bytes->data[modrm] |= MODRM_MODE_DISPLACEMENT_32;
    } else {
        emit_verbatim(emitter, call);
    }
    emitter->bytes->data[modrm] ^= MODRM_CALL_TO_JUMP;
}

static void emit_call(CuaEmitter *emitter, const CuaInstruction *call, CuaFixupKind kind)
{
    EMIT(emitter, 0xff, 0x35, 0, 0, 0, 0); /* push the word behind the jump */
    guint push_end = emitter->bytes->len;
    if (call->form.is_direct || kind == CUA_FIXUP_LABEL)
        emit_jump(emitter, kind, call->target);
    else
        emit_indirect_jump(emitter, call);
    cua_emit_distance(emitter->bytes->data + push_end - 4, push_end, emitter->bytes->len);
    emit_address(emitter, call->end);
}

gboolean cua_emit_can_copy(const CuaInstruction *instruction)
{
    const CuaForm *form = &instruction->form;
    if (form->is_pinned)
        return FALSE;
    if (form->flow != CUA_FLOW_CALL_INDIRECT)
        return TRUE;
    if (form->base == CUA_BASE_NONE)
        return form->reads != CUA_RSP;
    if (form->base != CUA_BASE_SP)
        return TRUE;

    /* The push would overwrite a pointer that lies just below the stack pointer. */
    gint64 displacement = cua_instruction_displacement(instruction);
    return displacement >= 0 && displacement <= G_MAXINT32 - WORD_SIZE &&
           form->modrm_offset + 2 + 4 <= INSTRUCTION_MAX;
}

void cua_emit_copy(CuaEmitter *emitter, const CuaInstruction *instruction, gboolean to_label)
{
    CuaFixupKind kind = to_label ? CUA_FIXUP_LABEL : CUA_FIXUP_RELATIVE;
    CuaFlow flow = instruction->form.flow;
    if (cua_instruction_is_call(instruction)) {
        emit_call(emitter, instruction, kind);
    } else if (flow == CUA_FLOW_BRANCH) {
        emit_branch(emitter, instruction, kind);
    } else if (flow == CUA_FLOW_JUMP || (flow == CUA_FLOW_JUMP_INDIRECT && to_label)) {
        emit_jump(emitter, kind, instruction->target);
    } else if (to_label) {
        guint start = emitter->bytes->len;
        g_byte_array_append(emitter->bytes, instruction->bytes, instruction->form.size);
        cua_patch_redirect(emitter->bytes->data + start, instruction);
        add_fixup(emitter, 4, kind, instruction->target);
    } else {
        emit_verbatim(emitter, instruction);
    }
}

void cua_emit_way_back(CuaEmitter *emitter, const CuaInstruction *last)
{
    /* A signal handler may step over ud2 or hlt. */
    gboolean has_left = cua_instruction_is_call(last) ||
                        (cua_instruction_ends_flow(last) && last->form.flow != CUA_FLOW_STOP);
    if (!has_left)
        emit_jump(emitter, CUA_FIXUP_RELATIVE, last->end);
}

static void fill(CuaEmitter *emitter, guint8 byte, gsize size)
{
    guint start = emitter->bytes->len;
    g_byte_array_set_size(emitter->bytes, start + size);
    if (size)
        memset(emitter->bytes->data + start, byte, size);
}

void cua_emit_no_ops(CuaEmitter *emitter, gsize size)
{
    fill(emitter, OPCODE_NOP, size);
}

void cua_emit_align(CuaEmitter *emitter, gsize alignment)
{
    fill(emitter, OPCODE_INT3, (alignment - emitter->bytes->len % alignment) % alignment);
}

gboolean cua_emit_distance(guint8 *field, guint64 from, guint64 to)
{
    gint64 distance = (gint64)(to - from);
    gint32 stored = (gint32)distance;
    memcpy(field, &stored, sizeof stored);
    return stored == distance;
}

gboolean cua_emit_link(const CuaEmitter *emitter, guint64 bias, guint64 address, guint8 *code)
{
    gboolean in_reach = TRUE;
    for (guint i = 0; i < emitter->fixups->len; i++) {
        const CuaFixup *fixup = &g_array_index(emitter->fixups, CuaFixup, i);
        guint64 to = fixup->address + bias;
        if (fixup->kind == CUA_FIXUP_ABSOLUTE)
            memcpy(code + fixup->offset, &to, sizeof to);
        else if (fixup->kind == CUA_FIXUP_LOW_HALF || fixup->kind == CUA_FIXUP_HIGH_HALF)
            memcpy(code + fixup->offset,
                   &(guint32){fixup->kind == CUA_FIXUP_LOW_HALF ? to : to >> 32}, sizeof(guint32));
        else if (fixup->kind == CUA_FIXUP_RELATIVE)
            in_reach &=
                cua_emit_distance(code + fixup->offset, address + fixup->offset + fixup->end, to);
    }
    return in_reach;
}

guint cua_patch_jump(guint8 *bytes)
{
    bytes[0] = OPCODE_JUMP;
    return 1;
}

void cua_patch_short_jump(guint8 *bytes)
{
    bytes[0] = OPCODE_SHORT_JUMP;
}

void cua_patch_trap(guint8 *bytes)
{
    bytes[0] = OPCODE_INT3;
}

void cua_patch_short_branch(guint8 *bytes, gsize size, guint64 address, guint64 to)
{
    bytes[size - 1] = (guint8)(to - (address + size));
}

guint cua_patch_redirect(guint8 *bytes, const CuaInstruction *instruction)
{
    const CuaForm *form = &instruction->form;
    if (form->is_direct)
        return form->immediate_offset;

    guint opcode = form->modrm_offset - 1;
    if (form->flow == CUA_FLOW_JUMP_INDIRECT) {
        bytes[form->size - 1] = OPCODE_INT3;
        return opcode + cua_patch_jump(bytes + opcode);
    }
    if (form->flow == CUA_FLOW_CALL_INDIRECT) {
        /* REX.W pads the call to end where it did, and overrides the 0x66 of a TLS sequence. */
        bytes[opcode] = OPCODE_REX_W;
        bytes[opcode + 1] = OPCODE_CALL;
    } else {
        bytes[opcode] = OPCODE_LEA;
    }
    return form->displacement_offset;
}
