/* A process is slow to do its part in setting probes, as it is when it has been stopped. */
#include <time.h>

static int twice(int x)
{
    return x * 2 + 1000;
}

static int (*choose(void))(int)
{
    static int has_slept;
    if (!has_slept++)
        nanosleep(&(struct timespec){.tv_nsec = 700000000}, NULL);
    return twice;
}

int api_picked(int x) __attribute__((ifunc("choose")));

int api_plain(int x)
{
    return x * 3 + 1000;
}
