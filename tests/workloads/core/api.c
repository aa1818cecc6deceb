#include "api.h"

#include <unistd.h>

__attribute__((noinline)) unsigned api_step(unsigned x)
{
    return x * 1664525 + 1013904223;
}

unsigned api_twice(unsigned x)
{
    return api_step(api_step(x)) + 1;
}

int api_apply(int (*callback)(int), int x)
{
    return callback(x) + 1;
}

int api_sleep_ms(int ms)
{
    return usleep(ms * 1000) + 1;
}
