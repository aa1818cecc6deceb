#include "preload/memory_limits.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "preload/guest.h"
#include "preload/machine.h"
#include "preload/readable.h"

/* It holds only while the kernel has `given`, so a vfork child or another process may set limits.
 */
typedef struct {
    int resource;
    struct rlimit asked;
    struct rlimit given;
} Padding;

static Padding paddings[] = {{.resource = RLIMIT_AS}, {.resource = RLIMIT_DATA}};

static Padding *padding_of(int resource)
{
    return resource == RLIMIT_AS ? &paddings[0] : resource == RLIMIT_DATA ? &paddings[1] : NULL;
}

static bool are_equal(const struct rlimit *a, const struct rlimit *b)
{
    return a->rlim_cur == b->rlim_cur && a->rlim_max == b->rlim_max;
}

static void unpad(const Padding *padding, struct rlimit *limit)
{
    if (padding && limit && are_equal(limit, &padding->given))
        *limit = padding->asked;
}

static rlim_t with_ours(int resource, rlim_t limit, rlim_t most)
{
    rlim_t ours = _end - (resource == RLIMIT_AS ? __ehdr_start : cua_wiped_start);
    if (resource == RLIMIT_AS && cua_guest.shm)
        ours += cua_buffer_stretch(cua_guest.shm->buffer_count).begin;
    return limit < most && most - limit > ours ? limit + ours : most;
}

/* Returns false if the limit has to go to the kernel as it is. */
static bool plan(Padding *padding, const struct rlimit *asked)
{
    struct rlimit present = {0};
    if (!cua_is_readable(asked) || asked->rlim_cur > asked->rlim_max ||
        CUA_SYSCALL(SYS_prlimit64, 0, padding->resource, NULL, &present) < 0)
        return false;
    struct rlimit shown = present;
    unpad(padding, &shown);
    rlim_t most = asked->rlim_max > shown.rlim_max ? RLIM_INFINITY : present.rlim_max;
    padding->asked = *asked;
    padding->given.rlim_max = with_ours(padding->resource, asked->rlim_max, most);
    padding->given.rlim_cur =
        with_ours(padding->resource, asked->rlim_cur, padding->given.rlim_max);
    return true;
}

void cua_memory_limits_pad(bool padded)
{
    for (const Padding *each = paddings; each < paddings + sizeof paddings / sizeof *each; each++) {
        struct rlimit present = {0};
        if (are_equal(&each->asked, &each->given) || cua_guest.sandboxed)
            continue;
        CUA_SYSCALL(SYS_prlimit64, 0, each->resource, NULL, &present);
        if (are_equal(&present, padded ? &each->asked : &each->given))
            CUA_SYSCALL(SYS_prlimit64, 0, each->resource, padded ? &each->given : &each->asked, 0);
    }
}

static int pass_on(pid_t pid, int resource, const struct rlimit *asked, struct rlimit *old,
                   int (*real)(pid_t, int, const struct rlimit *, struct rlimit *))
{
    Padding *padding = padding_of(resource);
    if (!padding || cua_guest.sandboxed || (pid && pid != CUA_SYSCALL(SYS_getpid)))
        return real(pid, resource, asked, old);
    Padding next = *padding;
    int result = real(pid, resource, plan(&next, asked) ? &next.given : asked, old);
    if (result == 0) {
        unpad(padding, old);
        *padding = next;
    }
    return result;
}

static int real_set(pid_t pid, int resource, const struct rlimit *limit, struct rlimit *old)
{
    (void)pid, (void)old;
    return ((int (*)(int, const struct rlimit *))cua_next_symbol("setrlimit"))(resource, limit);
}

static int set_limit(int resource, const struct rlimit *limit)
{
    cua_note_wrapper_caller(__builtin_return_address(0));
    return pass_on(0, resource, limit, NULL, real_set);
}

static int get_limit(int resource, struct rlimit *limit)
{
    static int (*real)(int, struct rlimit *);
    if (!real)
        real = cua_next_symbol("getrlimit");
    cua_note_wrapper_caller(__builtin_return_address(0));
    int result = real(resource, limit);
    if (result == 0)
        unpad(padding_of(resource), limit);
    return result;
}

static int swap_limit(pid_t pid, int resource, const struct rlimit *limit, struct rlimit *old)
{
    cua_note_wrapper_caller(__builtin_return_address(0));
    return pass_on(pid, resource, limit, old, cua_next_symbol("prlimit"));
}

/* libc has each under two names. */
#define EXPORT(function, name)                                                                     \
    CUA_EXPORT __typeof__(function) exported_##name __asm__(#name)                                 \
        __attribute__((alias(#function)));
EXPORT(set_limit, setrlimit)
EXPORT(set_limit, setrlimit64)
EXPORT(get_limit, getrlimit)
EXPORT(get_limit, getrlimit64)
EXPORT(swap_limit, prlimit)
EXPORT(swap_limit, prlimit64)
