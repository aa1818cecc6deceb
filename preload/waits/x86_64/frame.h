/* The frame that a wrapper's stub builds, and what else the wrappers know of x86-64. */
#pragma once

#define CUA_FRAME_VECTOR_COUNT 48
#define CUA_FRAME_ID 56
#define CUA_FRAME_SAVED 64
#define CUA_FRAME_RETURN 120

/* Set in the id of a call that came through syscall(). */
#define CUA_CALL_RAW 0x10000

#ifndef __ASSEMBLER__
#include <stddef.h>
#include <stdint.h>

/* It lies on the stack so that its last members are the caller's own words. */
typedef struct {
    long arguments[6];
    long vector_count; /* %rax, which variadic functions read */
    uint32_t id;
    uint64_t rbx, rbp, r12, r13, r14, r15;
    uint64_t padding;
    void *return_address;
    long stack_arguments[2];
} CuaWrappedCall;

_Static_assert(offsetof(CuaWrappedCall, vector_count) == CUA_FRAME_VECTOR_COUNT, "see stubs.S");
_Static_assert(offsetof(CuaWrappedCall, id) == CUA_FRAME_ID, "see stubs.S");
_Static_assert(offsetof(CuaWrappedCall, rbx) == CUA_FRAME_SAVED, "see stubs.S");
_Static_assert(offsetof(CuaWrappedCall, return_address) == CUA_FRAME_RETURN, "see stubs.S");

/* The caller's registers as they will be on return, by DWARF number; and its stack pointer. */
static inline uintptr_t cua_call_registers(const CuaWrappedCall *call, uintptr_t pc,
                                           uint64_t *registers)
{
    registers[3] = call->rbx;
    registers[6] = call->rbp;
    registers[7] = (uintptr_t)call->stack_arguments;
    registers[12] = call->r12;
    registers[13] = call->r13;
    registers[14] = call->r14;
    registers[15] = call->r15;
    registers[16] = pc;
    return registers[7];
}

/* The calling thread's pthread_t. */
static inline uintptr_t cua_thread_self(void)
{
    uintptr_t self;
    __asm__("mov %%fs:0x10, %0" : "=r"(self));
    return self;
}

/* Where glibc keeps the tid in a pthread_t. It is private, so check it against a known thread. */
enum { CUA_PTHREAD_TID_OFFSET = 0x2d0 };

enum { CUA_INIT_THUNK_BYTES = 16 };
#endif

#define CUA_INIT_THUNK_COUNT 2048
