#include <stdio.h>
#include <unistd.h>

extern "C" void api_before_deeper(), api_last();
extern "C" int api_pause(int ms);

static __attribute__((noinline)) int pause_deeper()
{
    volatile char padding[4096] = {0};
    return api_pause(400) + padding[0];
}

int main()
{
    try {
        api_before_deeper();
        puts("no exception");
    } catch (int) {
    }
    printf("%d\n", pause_deeper());
    try {
        api_last();
        puts("no exception");
    } catch (int) {
    }
    return usleep(400000);
}
