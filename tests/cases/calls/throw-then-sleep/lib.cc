// A call that an exception ends is not charged what follows, also where no later event shows that
// it is off the stack: the next call lies deeper, or there is none.
#include <unistd.h>

extern "C" void api_before_deeper()
{
    throw 1;
}

extern "C" void api_last()
{
    throw 2;
}

extern "C" int api_pause(int ms)
{
    return usleep(ms * 1000) == 0;
}
