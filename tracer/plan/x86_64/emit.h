/* New x86-64 code: copies of instructions that run at another address, and the bytes of patches.
 *
 * A copy changes no register, flag or memory that the original would not. A call is never copied
 * as a call, because an unwinder knows nothing about the copy's address: the original return
 * address is pushed, and a jump follows. Addresses are left open as fix-ups until linking. */
#pragma once
#include "tracer/plan/x86_64/instruction.h"

typedef enum {
    CUA_FIXUP_RELATIVE, /* 32 bits from `end` to `address` in the module */
    CUA_FIXUP_ABSOLUTE, /* 64 bits */
    CUA_FIXUP_LOW_HALF, /* 32 bits of that */
    CUA_FIXUP_HIGH_HALF,
    CUA_FIXUP_LABEL, /* relative, to the place in the new code that stands for `address` */
} CuaFixupKind;

typedef struct {
    guint64 address;
    guint32 offset;
    guint8 end; /* from `offset` to the end of the instruction */
    guint8 kind;
} CuaFixup;

typedef struct {
    GByteArray *bytes;
    GArray *fixups;
    gboolean is_far; /* jumps take the long form that reaches any address */
} CuaEmitter;

void cua_emitter_init(CuaEmitter *emitter);
void cua_emitter_clear(CuaEmitter *emitter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CuaEmitter, cua_emitter_clear)

gboolean cua_emit_can_copy(const CuaInstruction *instruction);
/* With `to_label`, the instruction's target is a label. For one that reads a GOT slot, the label
 * takes the place of the slot's content. */
void cua_emit_copy(CuaEmitter *emitter, const CuaInstruction *instruction, gboolean to_label);
/* Goes on behind the original of `last`, unless its copy has left already. */
void cua_emit_way_back(CuaEmitter *emitter, const CuaInstruction *last);
void cua_emit_jump_through(CuaEmitter *emitter, guint64 slot);
/* Jumps through `slot` unless it holds `address`. Changes the flags, which no PLT call keeps.
 * Returns where to enter. */
guint32 cua_emit_guard(CuaEmitter *emitter, guint64 slot, guint64 address);
void cua_emit_no_ops(CuaEmitter *emitter, gsize size);
/* Fills with traps up to a multiple of `alignment`. */
void cua_emit_align(CuaEmitter *emitter, gsize alignment);

/* Completes `code`, a copy of the emitter's bytes that is to run at `address`, but for the labels.
 * FALSE if something is out of reach. */
gboolean cua_emit_link(const CuaEmitter *emitter, guint64 bias, guint64 address, guint8 *code);
/* Stores a 32-bit distance; FALSE if it does not fit. */
gboolean cua_emit_distance(guint8 *field, guint64 from, guint64 to);

/* Patches. Those that return a number leave a 32-bit distance open at that offset, which counts
 * from its own end. */
guint cua_patch_jump(guint8 *bytes);
void cua_patch_short_jump(guint8 *bytes);
void cua_patch_trap(guint8 *bytes);
/* Points the short branch in the `size` bytes at `address` to `to`. */
void cua_patch_short_branch(guint8 *bytes, gsize size, guint64 address, guint64 to);
/* Turns a long branch, or an instruction that reads a GOT slot, towards a label, at equal size. */
guint cua_patch_redirect(guint8 *bytes, const CuaInstruction *instruction);
