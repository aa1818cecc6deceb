/* Prints what the call log should say of its calls, in which every bit of every register varies. */
#include <stdio.h>

__attribute__((noipa)) unsigned long api_mix(unsigned long a, unsigned long b, unsigned long c,
                                             unsigned long d, unsigned long e, unsigned long f)
{
    return a ^ b ^ c ^ d ^ e ^ f;
}

int main(void)
{
    unsigned long state = 1, r[6];
    for (int call = 0; call < 30000; call++) {
        for (int i = 0; i < 6; i++) {
            state = state * 6364136223846793005 + 1442695040888963407;
            r[i] = state ^ state >> 32;
        }
        printf("api_mix(%#lx, %#lx, %#lx, %#lx, %#lx, %#lx) = %#lx\n", r[0], r[1], r[2], r[3], r[4],
               r[5], api_mix(r[0], r[1], r[2], r[3], r[4], r[5]));
    }
}
