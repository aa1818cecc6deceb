// The direct caller of a probed function catches what its callback throws.
#include <cstdio>
#include <stdexcept>

extern "C" {
#include "api.h"
}

static int fail(int)
{
    throw std::runtime_error("thrown");
}

static int nest(int x)
{
    return api_apply(fail, x) + 1;
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 100; i++) {
        try {
            api_apply(i % 2 ? fail : nest, i);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    std::printf("caught %d\n", caught);
}
