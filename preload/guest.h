/* The guest's link to the tracer, for the rest of libcua.so.
 *
 * Everything here is safe in a signal handler, after any kind of fork and before the constructor.
 * Nothing calls libc, since any of it may be probed, and nothing touches errno.
 *
 * The loader relocates the guest after the program's libraries, whose IFUNC resolvers may call a
 * wrapper. So until `flags` are set, a wrapper uses no thread-local variable and no import. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "format/messages.h"
#include "format/shm.h"

#define CUA_EXPORT __attribute__((visibility("default")))
/* Each page that a process touches costs it microseconds, so preload/guest.ld keeps large arrays
 * away from the small variables. What is wiped reads as zero in the child of any kind of fork. */
#define CUA_SPARSE __attribute__((section(".bss.sparse")))
#define CUA_WIPED __attribute__((section(".bss.wiped")))
#define CUA_WIPED_SPARSE __attribute__((section(".bss.wiped_sparse")))

typedef struct {
    CuaShm *shm;
    uint32_t flags; /* CuaGuestFlags; 0 before the constructor and once the guest is inert */
    bool sandboxed; /* the program has set a seccomp filter: any system call of ours may kill it */
} CuaGuest;

extern CuaGuest cua_guest;

/* From the linker. */
#pragma GCC visibility push(hidden)
extern const char __ehdr_start[], _end[]; // NOLINT(bugprone-reserved-identifier)
extern const char cua_wiped_start[], cua_wiped_end[];
#pragma GCC visibility pop

/* While a wrapper calls the real function: the wrapper's own return address, so that a probe on
 * that function names the program as its caller. */
extern __thread void *cua_wrapper_caller;

static inline void cua_note_wrapper_caller(void *caller)
{
    if (cua_guest.flags)
        cua_wrapper_caller = caller;
}

/* The calling thread's ring, claimed if need be. NULL once the guest is inert. The first call in a
 * forked child, which gets a ring of its own, makes the new process known. */
CuaRing *cua_thread_ring(void);

typedef struct {
    const void *bytes;
    size_t size;
} CuaPart;

/* Sends the parts as one message. Waits while the ring is full. */
void cua_send(uint32_t kind, const CuaPart *parts, size_t count);

/* `address`, unless a probe has put it in the place of a return address: then the real one. */
uintptr_t cua_real_return(uintptr_t address);

/* The default version of `name` in the first library after the guest that has it, or NULL; an
 * IFUNC is resolved. It is dlsym(RTLD_NEXT) without malloc, locks or an effect on dlerror(). */
void *cua_next_symbol(const char *name);
/* The same, from the program itself on. */
void *cua_first_symbol(const char *name);

/* cua_next_symbol(), asked only while `*slot` is NULL. */
static inline void *cua_next_symbol_in(void **slot, const char *name)
{
    if (__builtin_expect(!*slot, 0))
        *slot = cua_next_symbol(name);
    return *slot;
}
