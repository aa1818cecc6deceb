/* Where a longjmp goes, as both the guest and the breakpoint recorder read it from a jmp_buf. */
#pragma once
#include <stdint.h>

enum {
    CUA_JUMP_STACK_OFFSET = 48, /* in a jmp_buf, of glibc and of musl */
    CUA_JUMP_GUARD_OFFSET = 48, /* from the thread pointer */
};

/* glibc scrambles the saved stack pointer with the thread's guard, and musl does not. */
static inline uint64_t cua_jump_stack(uint64_t saved, uint64_t guard)
{
    return saved >> 47 ? (saved >> 17 | saved << 47) ^ guard : saved;
}
