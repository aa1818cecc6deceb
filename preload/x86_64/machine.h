/* See preload/machine.h. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { CUA_PAGE_BYTES = 4096 };

static inline long cua_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline uint64_t cua_counter(void)
{
    return __builtin_ia32_rdtsc();
}

static inline void cua_pause(void)
{
    __asm__ volatile("pause" ::: "memory");
}

/* No lock prefix: one instruction is atomic against signals, and no other core writes the word. */
static inline bool cua_replace(volatile uint64_t *word, uint64_t old, uint64_t new)
{
    bool done;
    __asm__ volatile("cmpxchg %3, %1"
                     : "=@ccz"(done), "+m"(*word), "+a"(old)
                     : "r"(new)
                     : "memory");
    return done;
}

/* glibc has kept a thread's id at this offset of its control block since version 2.5. */
static inline int32_t cua_stored_tid(void)
{
    int32_t tid;
    __asm__ volatile("movl %%fs:0x2d0, %0" : "=r"(tid));
    return tid;
}

static inline char *cua_thread_pointer(void)
{
    char *pointer;
    __asm__("movq %%fs:0, %0" : "=r"(pointer));
    return pointer;
}
