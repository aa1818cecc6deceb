/* The kernel answers a wild pointer with EFAULT, so a wrapper must not be the one to follow it. */
#pragma once
#include <stdbool.h>

/* False also if that cannot be found out. */
bool cua_is_readable(const void *address);
/* Of an argv or envp: the array up to its NULL, and the start of each string. */
bool cua_strings_are_readable(char *const *strings);
