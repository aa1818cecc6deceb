/* What the guest needs of the processor. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* cua_syscall(number, a, b, c, d, e, f): a raw system call, which returns -errno.
 * cua_counter(): the time-stamp counter.
 * cua_pause(): one turn of a spin loop.
 * cua_replace(word, old, new): compare-and-swap, atomic against this thread's signal handlers.
 * cua_stored_tid(): the thread's id as libc knows it, without a system call.
 * cua_thread_pointer(): what thread-local variables are addressed from. */
#include "preload/x86_64/machine.h"

#define CUA_SYSCALL(...) CUA_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define CUA_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                          \
    cua_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Makes libc's execve, of `size` bytes, go on in `hook`. Its first instruction stays, for a probe.
 */
bool cua_divert_execve(void *execve, size_t size, void *hook);
