#include <stdio.h>

int api_work(int x);

const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}

int main(void)
{
    printf("%d\n", api_work(20));
}
