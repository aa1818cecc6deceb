/* One x86-64 instruction, reduced to what the planner asks about it.
 *
 * Zydis does all decoding. Its answer depends only on the bytes before the displacement and the
 * immediate, and compilers use few such beginnings, so a decoder remembers each answer. That is
 * what makes it affordable to walk every probed function from end to end. */
#pragma once
#include <glib.h>

enum {
    CUA_JUMP_SIZE = 5,
    CUA_SHORT_JUMP_SIZE = 2,
    CUA_TRAP_SIZE = 1,
    CUA_SHORT_REACH = 128, /* a short branch goes this far back from its end, and 1 less ahead */
    CUA_DWARF_STACK_POINTER = 7,
    CUA_ENTRY_FRAME_SIZE = 8, /* from the stack pointer to the caller's frame, at a first byte */
};

typedef enum {
    CUA_FLOW_NEXT,
    CUA_FLOW_SYSCALL,
    CUA_FLOW_CALL,
    CUA_FLOW_CALL_INDIRECT,
    CUA_FLOW_BRANCH, /* conditional */
    /* The rest never go on to the next instruction. */
    CUA_FLOW_JUMP,
    CUA_FLOW_JUMP_INDIRECT,
    CUA_FLOW_RETURN,
    CUA_FLOW_STOP,
} CuaFlow;

/* What a memory operand is relative to. */
typedef enum { CUA_BASE_NONE, CUA_BASE_PC, CUA_BASE_SP, CUA_BASE_FP, CUA_BASE_OTHER } CuaBase;

typedef enum {
    CUA_OP_OTHER,
    CUA_OP_PADDING, /* nop or int3 */
    CUA_OP_MARKER,  /* endbr64 */
    CUA_OP_ODD,     /* in no ordinary program: a sign of data */
    CUA_OP_PUSH,
    CUA_OP_POP,
    CUA_OP_LEAVE,
    CUA_OP_ADD, /* of an immediate */
    CUA_OP_SUB,
    CUA_OP_OR,
    CUA_OP_LEA,
    CUA_OP_COPY, /* from one whole register to another */
} CuaOp;

typedef struct {
    /* General registers, a bit for each by its number in the encoding. */
    guint16 reads;
    guint16 writes;
    guint8 size;
    guint8 flow; /* CuaFlow */
    guint8 base; /* CuaBase */
    guint8 op;   /* CuaOp */
    guint8 modrm_offset;
    guint8 displacement_offset;
    guint8 displacement_size;
    guint8 immediate_offset;
    guint8 immediate_size;
    guint8 is_indexed;
    guint8 is_direct; /* the immediate is the distance to a branch target */
    guint8 is_pinned; /* no copy of it could do the same */
} CuaForm;

typedef struct {
    CuaForm form;
    const guint8 *bytes;
    guint64 address;
    guint64 end;
    guint64 target; /* of a direct branch or a RIP-relative operand; else 0 */
} CuaInstruction;

typedef struct CuaInstructionDecoder CuaInstructionDecoder;

CuaInstructionDecoder *cua_instruction_decoder_new(void);
void cua_instruction_decoder_free(CuaInstructionDecoder *decoder);

/* FALSE if the `size` bytes begin with no valid instruction. `decoder` may be NULL. */
gboolean cua_instruction_decode(CuaInstructionDecoder *decoder, const guint8 *bytes, gsize size,
                                guint64 address, CuaInstruction *instruction);
/* One byte of padding, whatever the file has there. */
gboolean cua_instruction_filler(guint64 address, CuaInstruction *instruction);
gint64 cua_instruction_displacement(const CuaInstruction *instruction);
gint64 cua_instruction_immediate(const CuaInstruction *instruction);

static inline gboolean cua_instruction_ends_flow(const CuaInstruction *instruction)
{
    return instruction->form.flow >= CUA_FLOW_JUMP;
}

static inline gboolean cua_instruction_is_call(const CuaInstruction *instruction)
{
    return instruction->form.flow == CUA_FLOW_CALL ||
           instruction->form.flow == CUA_FLOW_CALL_INDIRECT;
}

static inline gboolean cua_instruction_is_short_branch(const CuaInstruction *instruction)
{
    return instruction->form.is_direct && instruction->form.immediate_size == 1;
}

static inline gboolean cua_instruction_has_target(const CuaInstruction *instruction)
{
    return instruction->form.is_direct || instruction->form.base == CUA_BASE_PC;
}
