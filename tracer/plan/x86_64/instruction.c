#include "tracer/plan/x86_64/instruction.h"

#include <Zydis/Zydis.h>
#include <string.h>

/* Known forms hang in a tree with a level for each byte. A link is 0, the index of a node, or that
 * of a form with LINK_TO_FORM set. */
#define LINK_TO_FORM 0x80000000u
enum { NODES_MAX = 8192 };

typedef struct {
    guint32 links[256];
} Node;

struct CuaInstructionDecoder {
    GArray *nodes;
    GArray *forms;
};

CuaInstructionDecoder *cua_instruction_decoder_new(void)
{
    CuaInstructionDecoder *decoder = g_new(CuaInstructionDecoder, 1);
    decoder->nodes = g_array_sized_new(FALSE, TRUE, sizeof(Node), 256);
    decoder->forms = g_array_new(FALSE, FALSE, sizeof(CuaForm));
    g_array_set_size(decoder->nodes, 1);
    return decoder;
}

void cua_instruction_decoder_free(CuaInstructionDecoder *decoder)
{
    g_array_unref(decoder->nodes);
    g_array_unref(decoder->forms);
    g_free(decoder);
}

static CuaFlow flow_of(const ZydisDecodedInstruction *decoded)
{
    gboolean is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? CUA_FLOW_CALL : CUA_FLOW_CALL_INDIRECT;
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? CUA_FLOW_JUMP : CUA_FLOW_JUMP_INDIRECT;
    case ZYDIS_MNEMONIC_RET:
        return CUA_FLOW_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
        return CUA_FLOW_SYSCALL;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return CUA_FLOW_STOP;
    default:
        return is_direct ? CUA_FLOW_BRANCH : CUA_FLOW_NEXT;
    }
}

static gboolean is_whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_GPR64;
}

static gboolean is_odd(const ZydisDecodedInstruction *decoded)
{
    gboolean is_zeros = decoded->length == 2 && decoded->opcode == 0 &&
                        decoded->mnemonic == ZYDIS_MNEMONIC_ADD && decoded->raw.modrm.mod == 0;
    gboolean is_privileged = (decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) &&
                             decoded->mnemonic != ZYDIS_MNEMONIC_HLT;
    return is_zeros || is_privileged || decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           decoded->meta.category == ZYDIS_CATEGORY_IO ||
           decoded->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

static CuaOp op_of(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
    if (is_odd(decoded))
        return CUA_OP_ODD;

    gboolean has_immediate = decoded->raw.imm[0].size > 0;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
        return CUA_OP_PADDING;
    case ZYDIS_MNEMONIC_ENDBR64:
        return CUA_OP_MARKER;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        return CUA_OP_PUSH;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        return CUA_OP_POP;
    case ZYDIS_MNEMONIC_LEAVE:
        return CUA_OP_LEAVE;
    case ZYDIS_MNEMONIC_ADD:
        return has_immediate ? CUA_OP_ADD : CUA_OP_OTHER;
    case ZYDIS_MNEMONIC_SUB:
        return has_immediate ? CUA_OP_SUB : CUA_OP_OTHER;
    case ZYDIS_MNEMONIC_OR:
        return has_immediate ? CUA_OP_OR : CUA_OP_OTHER;
    case ZYDIS_MNEMONIC_LEA:
        return CUA_OP_LEA;
    case ZYDIS_MNEMONIC_MOV:
        return is_whole_register(&operands[0]) && is_whole_register(&operands[1]) ? CUA_OP_COPY
                                                                                  : CUA_OP_OTHER;
    default:
        return CUA_OP_OTHER;
    }
}

static guint16 register_bit(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return 0;
    return 1 << (whole - ZYDIS_REGISTER_RAX);
}

static CuaBase base_of(ZydisRegister reg)
{
    switch (reg) {
    case ZYDIS_REGISTER_RIP:
        return CUA_BASE_PC;
    case ZYDIS_REGISTER_RSP:
        return CUA_BASE_SP;
    case ZYDIS_REGISTER_RBP:
        return CUA_BASE_FP;
    default:
        return CUA_BASE_OTHER;
    }
}

static void add_operand(CuaForm *form, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        guint16 bit = register_bit(operand->reg.value);
        if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
            form->reads |= bit;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            form->writes |= bit;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        form->reads |= register_bit(operand->mem.base) | register_bit(operand->mem.index);
        if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
            return;
        form->base = base_of(operand->mem.base);
        form->is_indexed = operand->mem.index != ZYDIS_REGISTER_NONE;
        form->is_pinned |=
            operand->mem.base == ZYDIS_REGISTER_EIP || operand->mem.base == ZYDIS_REGISTER_ESP;
    }
}

static gboolean clears_register(const ZydisDecodedInstruction *decoded,
                                const ZydisDecodedOperand *operands)
{
    return decoded->mnemonic == ZYDIS_MNEMONIC_XOR &&
           operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == operands[1].reg.value;
}

static gboolean decode_form(const guint8 *bytes, gsize size, CuaForm *form)
{
    ZydisDecoder zydis;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&zydis, bytes, size, &decoded, operands)))
        return FALSE;

    *form = (CuaForm){
        .size = decoded.length,
        .flow = flow_of(&decoded),
        .op = op_of(&decoded, operands),
        .modrm_offset = decoded.raw.modrm.offset,
        .displacement_offset = decoded.raw.disp.offset,
        .displacement_size = decoded.raw.disp.size / 8,
        .immediate_offset = decoded.raw.imm[0].offset,
        .immediate_size = decoded.raw.imm[0].size / 8,
        .is_direct = decoded.raw.imm[0].is_relative,
    };
    form->is_pinned = decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
                      (form->is_direct && form->immediate_size == 2);
    if (form->op != CUA_OP_PADDING)
        for (guint i = 0; i < decoded.operand_count; i++)
            add_operand(form, &operands[i]);
    if (clears_register(&decoded, operands))
        form->reads = 0;
    return TRUE;
}

static const CuaForm *recall(const CuaInstructionDecoder *decoder, const guint8 *bytes)
{
    const Node *nodes = &g_array_index(decoder->nodes, Node, 0);
    guint32 link = nodes[0].links[*bytes];
    while (link && !(link & LINK_TO_FORM))
        link = nodes[link].links[*++bytes];
    return link ? &g_array_index(decoder->forms, CuaForm, link & ~LINK_TO_FORM) : NULL;
}

static void remember(CuaInstructionDecoder *decoder, const guint8 *bytes, const CuaForm *form)
{
    guint key_size = form->displacement_size ? form->displacement_offset
                     : form->immediate_size  ? form->immediate_offset
                                             : form->size;
    guint32 node = 0;
    for (guint i = 0; i + 1 < key_size; i++) {
        guint32 next = g_array_index(decoder->nodes, Node, node).links[bytes[i]];
        if (!next) {
            next = decoder->nodes->len;
            if (next == NODES_MAX)
                return;
            g_array_set_size(decoder->nodes, next + 1);
            g_array_index(decoder->nodes, Node, node).links[bytes[i]] = next;
        }
        node = next;
    }
    g_array_index(decoder->nodes, Node, node).links[bytes[key_size - 1]] =
        LINK_TO_FORM | decoder->forms->len;
    g_array_append_vals(decoder->forms, form, 1);
}

static inline gint64 read_signed(const guint8 *bytes, guint size)
{
    if (size == 1)
        return (gint8)*bytes;
    if (size == 4) {
        gint32 value;
        memcpy(&value, bytes, sizeof value);
        return value;
    }
    gint64 value = 0;
    memcpy(&value, bytes, size);
    return value;
}

gint64 cua_instruction_displacement(const CuaInstruction *instruction)
{
    const CuaForm *form = &instruction->form;
    if (!form->displacement_size)
        return 0;
    return read_signed(instruction->bytes + form->displacement_offset, form->displacement_size);
}

gint64 cua_instruction_immediate(const CuaInstruction *instruction)
{
    const CuaForm *form = &instruction->form;
    return read_signed(instruction->bytes + form->immediate_offset, form->immediate_size);
}

gboolean cua_instruction_decode(CuaInstructionDecoder *decoder, const guint8 *bytes, gsize size,
                                guint64 address, CuaInstruction *instruction)
{
    gboolean uses_tree = decoder && size >= ZYDIS_MAX_INSTRUCTION_LENGTH;
    const CuaForm *known = uses_tree ? recall(decoder, bytes) : NULL;
    if (known)
        instruction->form = *known;
    else if (!decode_form(bytes, size, &instruction->form))
        return FALSE;
    else if (uses_tree)
        remember(decoder, bytes, &instruction->form);

    instruction->bytes = bytes;
    instruction->address = address;
    instruction->end = address + instruction->form.size;
    instruction->target = 0;
    if (instruction->form.is_direct)
        instruction->target = instruction->end + cua_instruction_immediate(instruction);
    else if (instruction->form.base == CUA_BASE_PC)
        instruction->target = instruction->end + cua_instruction_displacement(instruction);
    return TRUE;
}

gboolean cua_instruction_filler(guint64 address, CuaInstruction *instruction)
{
    static const guint8 nop = 0x90;
    return cua_instruction_decode(NULL, &nop, sizeof nop, address, instruction);
}
