/* A call that longjmp leaves ends at the jump, also where no later event would show that it is off
   the stack: the next call lies deeper, or on another stack, or there is none. */
#include <setjmp.h>
#include <unistd.h>

void api_before_deeper(sigjmp_buf back)
{
    siglongjmp(back, 1);
}

void api_in_handler(sigjmp_buf back)
{
    siglongjmp(back, 2);
}

void api_last(sigjmp_buf back)
{
    siglongjmp(back, 3);
}

int api_pause(int ms)
{
    return usleep(ms * 1000) == 0;
}
