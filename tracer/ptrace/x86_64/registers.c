#include "tracer/ptrace/machine.h"

#include <elf.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    USER_CODE_SEGMENT = 0x33,
    DIRECTION_FLAG = 0x400,
    SYSCALL_SIZE = 2,
    LOAD_NUMBER_SIZE = 5,
    VECTOR_STATE_MAX = 16 << 10, /* AMX needs 11 KB */
};

gboolean cua_registers_get(pid_t tid, CuaRegisters *registers)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0;
}

gboolean cua_registers_set(pid_t tid, const CuaRegisters *registers)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, registers) == 0;
}

void cua_registers_jump(pid_t tid, CuaRegisters *registers, guint64 pc)
{
    registers->rip = pc;
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rip), pc);
}

GBytes *cua_registers_get_vectors(pid_t tid)
{
    g_autofree void *state = g_malloc(VECTOR_STATE_MAX);
    struct iovec span = {state, VECTOR_STATE_MAX};
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_X86_XSTATE, &span) != 0)
        return NULL;
    return g_bytes_new(state, span.iov_len);
}

void cua_registers_set_vectors(pid_t tid, GBytes *vectors)
{
    struct iovec span = {(void *)g_bytes_get_data(vectors, NULL), g_bytes_get_size(vectors)};
    ptrace(PTRACE_SETREGSET, tid, (long)NT_X86_XSTATE, &span);
}

gboolean cua_registers_are_native(const CuaRegisters *registers)
{
    return registers->cs == USER_CODE_SEGMENT;
}

guint64 cua_registers_pc(const CuaRegisters *registers)
{
    return registers->rip;
}

void cua_registers_set_pc(CuaRegisters *registers, guint64 pc)
{
    registers->rip = pc;
}

guint64 cua_registers_stack(const CuaRegisters *registers)
{
    return registers->rsp;
}

guint64 cua_registers_return_slot(const CuaRegisters *registers)
{
    return registers->rsp;
}

guint64 cua_registers_used_return_slot(const CuaRegisters *registers)
{
    return registers->rsp - sizeof(guint64);
}

guint64 cua_registers_thread_pointer(const CuaRegisters *registers)
{
    return registers->fs_base;
}

guint64 cua_registers_result(const CuaRegisters *registers)
{
    return registers->rax;
}

void cua_registers_set_result(CuaRegisters *registers, guint64 result)
{
    registers->rax = result;
}

void cua_registers_arguments(const CuaRegisters *registers, guint64 arguments[CUA_ARGUMENT_COUNT])
{
    const CuaRegisters *r = registers;
    const guint64 values[CUA_ARGUMENT_COUNT] = {r->rdi, r->rsi, r->rdx, r->rcx, r->r8, r->r9};
    memcpy(arguments, values, sizeof values);
}

void cua_registers_for_unwinding(const CuaRegisters *registers, guint64 return_address,
                                 guint64 dwarf[CUA_REGISTER_COUNT])
{
    const CuaRegisters *r = registers;
    guint64 stack = return_address ? r->rsp + sizeof return_address : r->rsp;
    guint64 pc = return_address ? return_address - 1 : r->rip;
    const guint64 values[CUA_REGISTER_COUNT] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                                                r->rbp, stack,  r->r8,  r->r9,  r->r10, r->r11,
                                                r->r12, r->r13, r->r14, r->r15, pc};
    memcpy(dwarf, values, sizeof values);
}

gint64 cua_registers_syscall(const CuaRegisters *registers)
{
    return (gint32)registers->orig_rax;
}

unsigned long long *cua_registers_syscall_argument(CuaRegisters *registers, guint index)
{
    CuaRegisters *r = registers;
    unsigned long long *places[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
    return places[index];
}

void cua_registers_skip_syscall(CuaRegisters *registers)
{
    registers->rip += SYSCALL_SIZE;
}

void cua_registers_ready_syscall(CuaRegisters *registers, guint64 gadget, guint64 number,
                                 const guint64 arguments[CUA_ARGUMENT_COUNT])
{
    registers->rip = gadget;
    registers->rax = number;
    registers->orig_rax = G_MAXUINT64;
    for (guint i = 0; i < CUA_ARGUMENT_COUNT; i++)
        *cua_registers_syscall_argument(registers, i) = arguments[i];
}

guint64 cua_registers_ready_call(CuaRegisters *registers, guint64 function)
{
    registers->rip = function;
    registers->orig_rax = G_MAXUINT64;
    registers->eflags &= ~(guint64)DIRECTION_FLAG;
    registers->rsp = ((registers->rsp - CUA_RED_ZONE) & ~(guint64)15) - sizeof(guint64);
    return registers->rsp;
}

gboolean cua_registers_returned_to(const CuaRegisters *registers, guint64 gadget, guint64 *result)
{
    /* The function's result was taken for the number of a system call. */
    *result = registers->orig_rax;
    return registers->rip == gadget + SYSCALL_SIZE;
}

void cua_registers_load_number(CuaRegisters *registers, guint64 address, guint32 number)
{
    registers->rax = number;
    registers->rip = address + LOAD_NUMBER_SIZE;
}
