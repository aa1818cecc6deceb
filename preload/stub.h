/* The stub, which every jump probe leads to, and the C code behind its slow paths.
 *
 * It keeps no state for a call. To see the return it has a *thunk* call the function: one of many
 * small pieces of code, each of which stands for one return address and goes on there. So longjmp,
 * coroutines, fork and signals leave nothing to clean up, and no register is borrowed. */
#pragma once
#include "preload/guest.h"

/* A probe together with one return address. The stub finds it by both. */
typedef struct CuaGuestSite {
    uintptr_t return_address;
    uintptr_t body;
    struct CuaGuestSite *next;
    uintptr_t thunk; /* 0 if the return address is left alone */
    uint32_t meta;   /* the site and the kind, as a slot holds them */
    uint32_t epoch;  /* the image's, while the stub may record the call by itself */
    uint32_t announced_epoch;
    uint32_t gate_word;
    uintptr_t caller; /* differs from `return_address` if that lies in the guest */
} CuaGuestSite;

void cua_stub(void);
/* An empty function with a probe on it. */
void cua_probed_nothing(void);
/* From the constructor: waits for the tracer to set the probes. */
void cua_probes_start(void);

/* `stack` points at the return address. Returns the thunk to go on in, or 0 for the body. */
uintptr_t cua_probe_entered(uintptr_t *stack, uintptr_t body,
                            const uint64_t arguments[CUA_ARGUMENT_WORDS]);
void cua_probe_returned(uintptr_t *stack, uint64_t result);
