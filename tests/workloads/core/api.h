/* The library that the programs in this folder call. */
#pragma once

unsigned api_step(unsigned x);
unsigned api_twice(unsigned x);
int api_apply(int (*callback)(int), int x);
int api_sleep_ms(int ms);

/* Makes `count` calls of api_step, and says whether each gave the right result. */
static inline int steps_are_right(long count)
{
    unsigned value = 1, wanted = 1;
    for (long i = 0; i < count; i++) {
        value = api_step(value);
        wanted = wanted * 1664525 + 1013904223;
    }
    return value == wanted;
}
