/* The guest's constructor. Linked with -z initfirst, it runs once all libraries are relocated and
 * before any other constructor, libc's included, so `environ` is still NULL. */
#include "preload/environment.h"
#include "preload/exec.h"
#include "preload/image.h"
#include "preload/stub.h"
#include "preload/symbols.h"
#include "preload/waits.h"

typedef int RegisterAtFork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                           void *library);

/* Left until its first call, this might fall to a vfork child, which would give the wrong pid. */
static void announce_fork(void)
{
    cua_thread_ring();
}

/* gcc's AddressSanitizer would refuse to start behind a preloaded library. */
static const char *asan_options(void)
{
    return "verify_asan_link_order=0";
}

// NOLINTNEXTLINE(bugprone-reserved-identifier)
CUA_EXPORT const char *__asan_default_options(void) __attribute__((alias("asan_options")));

/* Where the program's own options hide ours, we go by a name that the sanitizer's check skips, as
 * it does the vDSO's. */
static void stand_aside_for_asan(void)
{
    if (cua_first_symbol("__asan_default_options") != (void *)asan_options)
        cua_rename_guest("linux-libcua.so");
}

__attribute__((constructor)) static void start(int argc, char **argv, char **envp)
{
    (void)argc;
    stand_aside_for_asan();
    const char *variable = cua_environment_find(envp, CUA_SESSION_VARIABLE "=");
    if (!variable || !cua_image_start(variable) || !cua_thread_ring()) {
        cua_guest.flags = 0;
        cua_environment_hide(envp);
        return;
    }
    cua_exec_start(argv, envp);
    RegisterAtFork *at_fork = (RegisterAtFork *)cua_libc_symbol("__register_atfork", NULL);
    if (at_fork)
        at_fork(NULL, NULL, announce_fork, NULL);
    cua_waits_start(envp, cua_image.ticks);
    if (cua_guest.flags & CUA_GUEST_CALLS)
        cua_probes_start();
    cua_waits_started();
}
