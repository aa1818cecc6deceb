/* mlockall, without our own mappings. They are large and nearly empty: the kernel would fill them
 * in, or refuse the call for being over the program's limit. */
#include <sys/mman.h>

#include "preload/bytes.h"
#include "preload/guest.h"
#include "preload/machine.h"

typedef enum { MEASURE, LOCK } Pass;

/* Returns the size that counts as the program's. */
static size_t visit(uintptr_t start, uintptr_t end, Pass pass, int flags)
{
    bool is_kernels = (intptr_t)start < 0;
    uintptr_t ours_end = start == (uintptr_t)cua_guest.shm ? end : start;
    /* The kernel may have joined the last of the guest's mappings with the next one. */
    uintptr_t guest_end = ((uintptr_t)_end + 4095) & -4096UL;
    if (start >= (uintptr_t)__ehdr_start && start < guest_end)
        ours_end = end < guest_end ? end : guest_end;
    /* As in mlockall, pages that cannot be filled in are no error. */
    if (pass == LOCK) {
        CUA_SYSCALL(SYS_munlock, start, ours_end - start);
        CUA_SYSCALL(SYS_mlock2, ours_end, end - ours_end, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
    }
    return is_kernels ? 0 : end - ours_end;
}

/* Returns the size of the program's mappings, or 0 if they cannot be listed. */
static size_t visit_mappings(Pass pass, int flags)
{
    long maps = CUA_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    uintptr_t bounds[2] = {0};
    size_t total = 0, field = 0;
    char text[256] = {0};
    for (long size; (size = CUA_SYSCALL(SYS_read, maps, text, sizeof text)) > 0;) {
        for (const char *letter = text; letter < text + size; letter++) {
            if (*letter == '\n')
                bounds[0] = bounds[1] = field = 0;
            else if (*letter == '-' || *letter == ' ')
                total += ++field == 2 ? visit(bounds[0], bounds[1], pass, flags) : 0;
            else if (field < 2)
                bounds[field] = bounds[field] << 4 | cua_hex_digit(*letter);
        }
    }
    CUA_SYSCALL(SYS_close, maps);
    return total;
}

/* libc's function is called once on every path, since it may be probed. */
CUA_EXPORT int mlockall(int flags)
{
    int (*real)(int) = (int (*)(int))cua_next_symbol("mlockall");
    cua_note_wrapper_caller(__builtin_return_address(0));
    size_t size = (flags & ~(MCL_FUTURE | MCL_ONFAULT)) == MCL_CURRENT && !cua_guest.sandboxed
                      ? visit_mappings(MEASURE, flags)
                      : 0;
    if (!size)
        return real(flags);

    /* Over the limit, the kernel says whether the program is privileged. Nothing is filled in. */
    struct rlimit limit = {0};
    CUA_SYSCALL(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    if (real((size > limit.rlim_cur ? MCL_CURRENT : MCL_FUTURE) | MCL_ONFAULT) < 0)
        return -1;
    if (flags & MCL_FUTURE)
        CUA_SYSCALL(SYS_mlockall, flags & ~MCL_CURRENT);
    else
        CUA_SYSCALL(SYS_munlockall);
    visit_mappings(LOCK, flags);
    return 0;
}
