/* A library whose constructor burns 300 ms of CPU. */
#include <time.h>

__attribute__((constructor)) static void warm_up(void)
{
    clock_t start = clock();
    while (clock() - start < CLOCKS_PER_SEC * 3 / 10)
        ;
}
