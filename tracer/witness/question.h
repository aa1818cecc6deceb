/* What cua asks the witness. The answer is one byte: whether it got the same. */
#pragma once
#include <sys/types.h>

typedef struct {
    int signal;
    pid_t sender;
} CuaWitnessQuestion;
