#include "preload/exec_hook.h"

#include <sys/syscall.h>
#include <time.h>

#include "preload/exec.h"
#include "preload/machine.h"
#include "preload/sandbox.h"
#include "preload/signals.h"
#include "preload/symbols.h"

static bool tried, hooked;

void cua_exec_hook(void)
{
    static CUA_WIPED bool busy;
    if (__atomic_load_n(&tried, __ATOMIC_ACQUIRE) || cua_guest.sandboxed)
        return;
    uint64_t mask = cua_block_signals();
    while (__atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE))
        CUA_SYSCALL(SYS_nanosleep, &(struct timespec){.tv_nsec = 10000});
    size_t size = 0;
    void *execve = tried ? NULL : cua_libc_symbol("execve", &size);
    if (execve)
        hooked = cua_divert_execve(execve, size, cua_execve);
    __atomic_store_n(&tried, true, __ATOMIC_RELEASE);
    __atomic_store_n(&busy, false, __ATOMIC_RELEASE);
    cua_restore_signals(mask);
}

/* Whether the hook takes depends on libc's code, and on the right to change code. */
static uint64_t hook_fact(void)
{
    size_t size = 0;
    uintptr_t execve = (uintptr_t)cua_libc_symbol("execve", &size);
    const uint64_t words[] = {execve % CUA_PAGE_BYTES, size, CUA_SYSCALL(SYS_prctl, PR_GET_MDWE)};
    return cua_fact_add_bytes(CUA_FACT_LATE_HOOK, words, sizeof words);
}

static bool is_ours(const char *name)
{
    const char *address = cua_first_symbol(name);
    return address >= __ehdr_start && address < _end;
}

bool cua_exec_hook_start(void)
{
    /* Probes are set on libc's code as it is now. libc may also be preloaded ahead of us. */
    bool may_wait = !(cua_guest.flags & CUA_GUEST_CALLS) && !tried && is_ours("dlsym");
    uint64_t fact = may_wait ? hook_fact() : 0;
    if (cua_memo_has(&cua_guest.shm->memo, fact))
        return true;
    cua_exec_hook();
    /* A libc newer than the one that we were built for has one more way. */
    if (fact && hooked && (!cua_libc_symbol("pidfd_spawn", NULL) || is_ours("pidfd_spawn")))
        cua_memo_add(&cua_guest.shm->memo, fact);
    return hooked;
}
