/* The guest's own copies of a few string functions, since libc's may be probed. */
#pragma once
#include <stdbool.h>
#include <string.h>

/* If `text` starts with `prefix`, what follows it; else NULL. */
const char *cua_after_prefix(const char *text, const char *prefix);

static inline unsigned cua_hex_digit(char letter)
{
    return letter <= '9' ? letter - '0' : letter - 'a' + 10;
}
