#include "preload/readable.h"

#include <errno.h>
#include <sys/syscall.h>

#include "preload/guest.h"
#include "preload/machine.h"

bool cua_is_readable(const void *address)
{
    /* The kernel copies the mask in before it rejects the verb. Every sandbox allows this call. */
    enum { NO_SUCH_VERB = -1, MASK_BYTES = 8 };
    uintptr_t word = (uintptr_t)address & -(uintptr_t)MASK_BYTES;
    return word && !cua_guest.sandboxed &&
           CUA_SYSCALL(SYS_rt_sigprocmask, NO_SUCH_VERB, word, 0, MASK_BYTES) == -EINVAL;
}

/* `last` is the address that was asked about before, or NULL. */
static bool is_readable_after(const void **last, const void *address)
{
    bool same_page = *last && ((uintptr_t)*last ^ (uintptr_t)address) < CUA_PAGE_BYTES;
    *last = address;
    return same_page || cua_is_readable(address);
}

bool cua_strings_are_readable(char *const *strings)
{
    const void *last_entry = NULL, *last_string = NULL;
    for (; strings; strings++) {
        if (!is_readable_after(&last_entry, strings))
            return false;
        if (!*strings)
            break;
        if (!is_readable_after(&last_string, *strings))
            return false;
    }
    return true;
}
