/* The library that the attach workloads call. VERSION tells a replaced copy from the first. */
#ifndef VERSION
#define VERSION 1
#endif

__attribute__((noipa)) unsigned api_step(unsigned x)
{
    return x * 1664525 + 1013904223;
}

unsigned api_steps(unsigned x, int count)
{
    while (count--)
        x = api_step(x);
    return x;
}

int api_version(void)
{
    return VERSION;
}
