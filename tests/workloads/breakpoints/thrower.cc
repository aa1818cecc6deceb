// Exceptions end two probed calls at a time, and the program then rests outside any.
#include <unistd.h>

extern "C" __attribute__((noipa)) int api_inner(int x)
{
    if (x % 2)
        throw x;
    return x;
}

extern "C" __attribute__((noipa)) int api_outer(int x)
{
    return api_inner(x) + 1;
}

int main()
{
    int caught = 0;
    for (int i = 1; i <= 100; i++) {
        try {
            api_outer(i);
        } catch (int) {
            caught++;
        }
    }
    return caught != 50;
}
