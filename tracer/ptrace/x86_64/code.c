#include "tracer/ptrace/machine.h"

#include <Zydis/Zydis.h>

#include "tracer/plan/x86_64/instruction.h"

enum {
    LOAD_EAX = 0xb8,
    INSTRUCTIONS_BEFORE_SYSCALL = 8,
};

static gboolean decode(const guint8 *code, gsize size, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, instruction));
}

gssize cua_opcodes_find_gadget(const guint8 *code, gsize size)
{
    const guint8 *found = memmem(code, size, "\x0f\x05", 2);
    return found ? found - code : -1;
}

gboolean cua_opcodes_is_trap_sized(const guint8 *code, gsize size)
{
    ZydisDecodedInstruction instruction;
    return decode(code, size, &instruction) && instruction.length == CUA_TRAP_SIZE;
}

gboolean cua_opcodes_is_return_place(const guint8 *code, gsize size)
{
    /* The kernel has signal handlers return to `mov $SYS_rt_sigreturn, %rax`. */
    static const guint8 sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0};
    if (size >= sizeof sigreturn && memcmp(code, sigreturn, sizeof sigreturn) == 0)
        return TRUE;
    for (gsize length = 2; length <= CUA_CALL_SIZE_MAX; length++) {
        ZydisDecodedInstruction before;
        if (decode(code - length, length, &before) && before.length == length &&
            before.mnemonic == ZYDIS_MNEMONIC_CALL)
            return TRUE;
    }
    return FALSE;
}

gboolean cua_opcodes_passes_on(const guint8 *code, gsize size, guint64 pc, guint64 *next,
                               gboolean *indirect)
{
    ZydisDecodedInstruction instruction;
    if (!decode(code, size, &instruction))
        return FALSE;
    *next = pc + instruction.length;
    *indirect = FALSE;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_NOP)
        return TRUE;
    if (instruction.mnemonic != ZYDIS_MNEMONIC_JMP ||
        !(instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE))
        return FALSE;
    *indirect = (instruction.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0;
    *next += *indirect ? instruction.raw.disp.value : instruction.raw.imm[0].value.s;
    return TRUE;
}

static gboolean runs_into_syscall(const guint8 *code, const guint8 *end)
{
    ZydisDecodedInstruction instruction;
    for (guint i = 0; i <= INSTRUCTIONS_BEFORE_SYSCALL; i++, code += instruction.length) {
        if (!decode(code, end - code, &instruction) ||
            instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            return FALSE;
        if (instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
            return TRUE;
    }
    return FALSE;
}

void cua_opcodes_find_syscalls(const guint8 *code, gsize size, guint64 address, guint32 number,
                               GArray *places)
{
    guint8 load[1 + sizeof number] = {LOAD_EAX};
    memcpy(load + 1, &number, sizeof number);
    const guint8 *end = code + size;
    for (const guint8 *at = code; (at = memmem(at, end - at, load, sizeof load)); at++) {
        if (!runs_into_syscall(at + sizeof load, end))
            continue;
        CuaSyscallPlace place = {address + (at - code), number};
        g_array_append_val(places, place);
    }
}
