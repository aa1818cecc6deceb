/* How much of an environment variable a trace may show. A guest sends no more than that. */
#pragma once
#include <stddef.h>
#include <string.h>

#include "format/memo.h"

/* The size of the name in "NAME=value", or of all of it if the value is harmless. */
static inline size_t cua_variable_shown_size(const char *variable)
{
    static const char harmless[][16] = {
        "PATH",      "LD_LIBRARY_PATH", "LD_PRELOAD", "LD_BIND_NOW",
        "LANG",      "LC_ALL",          "TZ",         "TERM",
        "SHELL",     "TMPDIR",          "PYTHONPATH", "NODE_PATH",
        "JAVA_HOME", "OMP_NUM_THREADS", "GOMAXPROCS",
    };
    size_t size = 0;
    while (variable[size] && variable[size] != '=')
        size++;
    for (size_t i = 0; variable[size] && i < sizeof harmless / sizeof *harmless; i++)
        if (*harmless[i] == *variable && !strncmp(harmless[i], variable, size) &&
            !harmless[i][size])
            return strlen(variable);
    return size;
}

/* Equal for environments that show the same. It is a sum, since shells pass variables on in another
 * order. `variables` may be NULL. */
static inline uint64_t cua_variables_fact(const char *const *variables)
{
    uint64_t sum = 0;
    for (; variables && *variables; variables++)
        sum += cua_fact_add_bytes(CUA_FACT_ENVIRONMENT, *variables,
                                  cua_variable_shown_size(*variables));
    return cua_fact_add_word(CUA_FACT_ENVIRONMENT, sum);
}
