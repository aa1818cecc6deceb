/* prctl and syscall: the ways in which a program restricts what the guest may do. */
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdarg.h>

#include "preload/clock.h"
#include "preload/exec.h"
#include "preload/memory_limits.h"
#include "preload/waits.h"

typedef long SyscallFunc(long number, ...);

/* With flags here, or without a filter below, it is libseccomp trying out the call. */
static bool is_strict_seccomp(long number, const long *words)
{
    if (number == SYS_seccomp)
        return (unsigned)words[0] == SECCOMP_SET_MODE_STRICT && !(unsigned)words[1];
    return number == SYS_prctl && words[0] == PR_SET_SECCOMP && words[1] == SECCOMP_MODE_STRICT;
}

static bool is_seccomp(long number, const long *words)
{
    bool takes_filter = (number == SYS_prctl && words[0] == PR_SET_SECCOMP) ||
                        (number == SYS_seccomp && (unsigned)words[0] == SECCOMP_SET_MODE_FILTER);
    return is_strict_seccomp(number, words) || (takes_filter && words[2]);
}

static bool forbids_counter(long number, const long *words)
{
    return is_strict_seccomp(number, words) ||
           (number == SYS_prctl && words[0] == PR_SET_TSC && words[1] == PR_TSC_SIGSEGV);
}

/* Calls `real` with `first` and `rest`; `words` are the arguments of system call `number`. */
static long pass_on(SyscallFunc *real, long first, const long *rest, long number, const long *words)
{
    bool was_sandboxed = cua_guest.sandboxed, restricts = is_seccomp(number, words);
    if (restricts) {
        cua_memory_limits_pad(false);
        cua_guest.sandboxed = true;
    }
    if (forbids_counter(number, words) && cua_thread_ring())
        cua_clock_stop();
    long result = real(first, rest[0], rest[1], rest[2], rest[3], rest[4], rest[5]);
    if (restricts && (int)result < 0) {
        cua_guest.sandboxed = was_sandboxed;
        cua_memory_limits_pad(true);
    }
    return result;
}

CUA_EXPORT int prctl(int option, ...)
{
    static void *slot;
    long words[7] = {option};
    va_list list;
    va_start(list, option);
    for (int i = 1; i <= 4; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    cua_note_wrapper_caller(__builtin_return_address(0));
    return (int)pass_on(cua_next_symbol_in(&slot, "prctl"), option, words + 1, SYS_prctl, words);
}

CUA_EXPORT long syscall(long number, ...)
{
    static void *slot;
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    cua_note_wrapper_caller(__builtin_return_address(0));
    SyscallFunc *real = cua_next_symbol_in(&slot, "syscall");
    if (number == SYS_execve)
        return cua_exec((CuaExecCall){AT_FDCWD,
                                      (char *)words[0],
                                      (char **)words[1],
                                      0,
                                      real,
                                      {number, words[0], words[1]},
                                      .leading_count = 3},
                        (char **)words[2]);
    if (number == SYS_execveat)
        return cua_exec((CuaExecCall){(int)words[0],
                                      (char *)words[1],
                                      (char **)words[2],
                                      (int)words[4],
                                      real,
                                      {number, words[0], words[1], words[2]},
                                      .leading_count = 4},
                        (char **)words[3]);
    if ((cua_guest.flags & CUA_GUEST_WAITS) && number != SYS_prctl && number != SYS_seccomp)
        return cua_waits_syscall(number, words, real);
    return pass_on(real, number, words, number, words);
}
