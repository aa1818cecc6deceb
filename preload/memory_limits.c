#include "preload/memory_limits.h"

#include <sys/syscall.h>

#include "preload/image.h"
#include "preload/machine.h"
#include "preload/readable.h"

/* It holds only while the kernel has `given`, so another process may change our limits. */
typedef struct {
    struct rlimit asked;
    struct rlimit given;
} Padding;

/* A vfork child shares our memory, but not our limits. */
typedef enum { OWN, OF_VFORK_CHILD, OWNER_COUNT } Owner;

/* NULL for a resource that needs none. */
static Padding *padding_of(int resource, Owner owner)
{
    static Padding space[OWNER_COUNT], data[OWNER_COUNT];
    return resource == RLIMIT_AS ? &space[owner] : resource == RLIMIT_DATA ? &data[owner] : NULL;
}

static bool are_equal(const struct rlimit *a, const struct rlimit *b)
{
    return a->rlim_cur == b->rlim_cur && a->rlim_max == b->rlim_max;
}

void cua_memory_limits_show(int resource, struct rlimit *limit)
{
    for (Owner owner = OWN; limit && owner < OWNER_COUNT; owner++) {
        const Padding *padding = padding_of(resource, owner);
        if (padding && are_equal(limit, &padding->given)) {
            *limit = padding->asked;
            return;
        }
    }
}

static rlim_t with_ours(int resource, rlim_t limit, rlim_t most)
{
    if (!limit) /* to mmap, a soft limit of no data means the hard one */
        return 0;
    rlim_t ours = _end - (resource == RLIMIT_AS ? __ehdr_start : cua_wiped_start);
    if (resource == RLIMIT_AS && cua_guest.shm)
        ours += cua_buffer_stretch(cua_guest.shm->buffer_count).begin;
    return limit < most && most - limit > ours ? limit + ours : most;
}

/* Returns false if the limit has to go to the kernel as it is. */
static bool plan(int resource, const struct rlimit *asked, Padding *padding)
{
    struct rlimit present = {0};
    if (!cua_is_readable(asked) || asked->rlim_cur > asked->rlim_max ||
        CUA_SYSCALL(SYS_prlimit64, 0, resource, NULL, &present) < 0)
        return false;
    struct rlimit shown = present;
    cua_memory_limits_show(resource, &shown);
    rlim_t most = asked->rlim_max > shown.rlim_max ? RLIM_INFINITY : present.rlim_max;
    padding->asked = *asked;
    padding->given.rlim_max = with_ours(resource, asked->rlim_max, most);
    padding->given.rlim_cur = with_ours(resource, asked->rlim_cur, padding->given.rlim_max);
    return true;
}

static void pad(int resource, const Padding *padding, bool padded)
{
    struct rlimit present = {0};
    if (are_equal(&padding->asked, &padding->given))
        return;
    CUA_SYSCALL(SYS_prlimit64, 0, resource, NULL, &present);
    if (are_equal(&present, padded ? &padding->asked : &padding->given))
        CUA_SYSCALL(SYS_prlimit64, 0, resource, padded ? &padding->given : &padding->asked, NULL);
}

void cua_memory_limits_pad(bool padded)
{
    for (Owner owner = OWN; owner < OWNER_COUNT && !cua_guest.sandboxed; owner++) {
        pad(RLIMIT_AS, padding_of(RLIMIT_AS, owner), padded);
        pad(RLIMIT_DATA, padding_of(RLIMIT_DATA, owner), padded);
    }
}

static int pass_on(pid_t pid, int resource, const struct rlimit *asked, struct rlimit *old,
                   int (*real)(pid_t, int, const struct rlimit *, struct rlimit *))
{
    long self = padding_of(resource, OWN) && !cua_guest.sandboxed ? CUA_SYSCALL(SYS_getpid) : 0;
    if (!self || (pid && pid != self))
        return real(pid, resource, asked, old);
    Padding next;
    bool is_padded = plan(resource, asked, &next);
    int result = real(pid, resource, is_padded ? &next.given : asked, old);
    if (result == 0)
        cua_memory_limits_show(resource, old);
    if (result == 0 && is_padded)
        *padding_of(resource, self == cua_image.pid ? OWN : OF_VFORK_CHILD) = next;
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
    static void *slot;
    int (*real)(int, struct rlimit *) = cua_next_symbol_in(&slot, "getrlimit");
    cua_note_wrapper_caller(__builtin_return_address(0));
    int result = real(resource, limit);
    if (result == 0)
        cua_memory_limits_show(resource, limit);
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
