/* When libc's execve is hooked.
 *
 * The hook is an eighth of what a process costs us, and most processes of a build never start
 * another. So the guest wraps every function that leads to execve, or can give out its address, and
 * the first call of one sets the hook. */
#pragma once
#include <stdbool.h>

/* From the constructor. Returns whether execs will be seen. */
bool cua_exec_hook_start(void);
/* Before anything that may reach execve, or that may forbid changing libc's code. */
void cua_exec_hook(void);
