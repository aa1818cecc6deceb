/* What the ptracer needs to know of the machine: registers, and the shape of a few instructions. */
#pragma once
#include <sys/types.h>

#include "tracer/ptrace/x86_64/machine.h"
#include "tracer/unwind.h"

/* The thread must be in a ptrace stop. These fail only if it has been killed. */
gboolean cua_registers_get(pid_t tid, CuaRegisters *registers);
gboolean cua_registers_set(pid_t tid, const CuaRegisters *registers);
/* Sets the program counter alone, in the thread and in `registers`. */
void cua_registers_jump(pid_t tid, CuaRegisters *registers, guint64 pc);
/* The vector and floating-point registers; NULL on failure. */
GBytes *cua_registers_get_vectors(pid_t tid);
void cua_registers_set_vectors(pid_t tid, GBytes *vectors);

/* FALSE in a 32-bit program. */
gboolean cua_registers_are_native(const CuaRegisters *registers);
guint64 cua_registers_pc(const CuaRegisters *registers);
void cua_registers_set_pc(CuaRegisters *registers, guint64 pc);
guint64 cua_registers_stack(const CuaRegisters *registers);
/* Where a call's return address lies: at its first instruction, and just after it has returned. */
guint64 cua_registers_return_slot(const CuaRegisters *registers);
guint64 cua_registers_used_return_slot(const CuaRegisters *registers);
guint64 cua_registers_thread_pointer(const CuaRegisters *registers);
/* Of a function or a system call. */
guint64 cua_registers_result(const CuaRegisters *registers);
void cua_registers_set_result(CuaRegisters *registers, guint64 result);
void cua_registers_arguments(const CuaRegisters *registers, guint64 arguments[CUA_ARGUMENT_COUNT]);
/* At a function's first instruction. With a `return_address`, as if it had not been called yet. */
void cua_registers_for_unwinding(const CuaRegisters *registers, guint64 return_address,
                                 guint64 dwarf[CUA_REGISTER_COUNT]);

/* The system call that the thread is in or on its way out of; negative if there is none. */
gint64 cua_registers_syscall(const CuaRegisters *registers);
unsigned long long *cua_registers_syscall_argument(CuaRegisters *registers, guint index);
void cua_registers_skip_syscall(CuaRegisters *registers);
/* Readies a system call at the instruction `gadget`, and cancels the restart of any other. */
void cua_registers_ready_syscall(CuaRegisters *registers, guint64 gadget, guint64 number,
                                 const guint64 arguments[CUA_ARGUMENT_COUNT]);
/* Readies a call of `function`. Returns the address where its return address has to be stored. */
guint64 cua_registers_ready_call(CuaRegisters *registers, guint64 function);
/* Whether a function has returned into `gadget` and entered the kernel there, and with what. */
gboolean cua_registers_returned_to(const CuaRegisters *registers, guint64 gadget, guint64 *result);

/* The offset of bytes in `code` that make a system call, or -1. */
gssize cua_opcodes_find_gadget(const guint8 *code, gsize size);
/* Whether the first instruction is no longer than a trap. */
gboolean cua_opcodes_is_trap_sized(const guint8 *code, gsize size);
/* Whether `code` can be returned to. The CUA_CALL_SIZE_MAX bytes before it must be readable. */
gboolean cua_opcodes_is_return_place(const guint8 *code, gsize size);
/* If the instruction at `pc` only passes control on, gives the next address, or else with
 * `indirect` the address of a word that holds it. */
gboolean cua_opcodes_passes_on(const guint8 *code, gsize size, guint64 pc, guint64 *next,
                               gboolean *indirect);

/* An instruction that loads the number of a system call which is made right after. */
typedef struct {
    guint64 address;
    guint32 number;
} CuaSyscallPlace;

/* Appends the places in `code`, which lies at `address`, that make system call `number`.
 * It goes by bytes alone, so a place may be the middle of some other instruction. */
void cua_opcodes_find_syscalls(const guint8 *code, gsize size, guint64 address, guint32 number,
                               GArray *places);
/* Does what the instruction at such a place does. */
void cua_registers_load_number(CuaRegisters *registers, guint64 address, guint32 number);
