#include "preload/clock.h"

#include <sys/syscall.h>
#include <time.h>

#include "preload/image.h"
#include "preload/symbols.h"

bool cua_clock_is_counter;

static bool running;
/* The vDSO is built like the kernel, so it touches no vector register. */
static int (*kernel_gettime)(clockid_t, struct timespec *);

void cua_clock_start(void)
{
    running = true;
    cua_clock_is_counter = cua_guest.shm->flags & CUA_GUEST_COUNTER;
    if (!cua_clock_is_counter)
        kernel_gettime = cua_kernel_symbol("__vdso_clock_gettime");
}

void cua_clock_stop(void)
{
    running = cua_clock_is_counter = false;
    cua_image_new_epoch();
}

uint64_t cua_clock_without_counter(void)
{
    struct timespec now = {0};
    if (running && kernel_gettime)
        kernel_gettime(CLOCK_MONOTONIC, &now);
    else if (running && !cua_guest.sandboxed)
        CUA_SYSCALL(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
