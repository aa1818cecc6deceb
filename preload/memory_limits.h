/* Our mappings are large and nearly empty, and would use up a limit on address space or data that
 * the program sets for itself. So the kernel is given that much more, and the program reads back
 * what it asked for. */
#pragma once
#include <stdbool.h>
#include <sys/resource.h>

/* Turns a limit as the kernel gave it into the one that the program asked for. */
void cua_memory_limits_show(int resource, struct rlimit *limit);

/* The padding comes off before an exec, and before a seccomp filter forbids that. It goes on again
 * if either fails, unless the hard limit is in the way. */
void cua_memory_limits_pad(bool padded);
