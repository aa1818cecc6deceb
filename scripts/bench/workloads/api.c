#include "api.h"

#define DEFINE(name)                                                                               \
    long api_##name(long value)                                                                    \
    {                                                                                              \
        return value + 1;                                                                          \
    }
FUNCTIONS(DEFINE)
