/* Keeps the program's signal handlers out of a stretch of the guest's code. */
#pragma once
#include <signal.h>
#include <sys/syscall.h>

#include "preload/machine.h"

/* Returns the mask to restore. An int3 with SIGTRAP blocked would reset that signal's handler. */
static inline uint64_t cua_block_signals(void)
{
    uint64_t blocked = ~(1UL << (SIGTRAP - 1)), before = 0;
    CUA_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof before);
    return before;
}

static inline void cua_restore_signals(uint64_t mask)
{
    CUA_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}
