/* Taking the guest along into the programs that a process execs.
 *
 * Every exec function, posix_spawn, system and popen end in libc's execve, so one hook there sees
 * the final path and environment. It adds two variables at the end, which the next guest takes out
 * again: the program sees the environment that it would have had without cua. */
#pragma once
#include "preload/guest.h"

/* From the constructor. */
void cua_exec_start(char **argv, char **envp);

/* The execveat system call, or with a `folder` of AT_FDCWD and no flags, execve. Returns -errno. */
long cua_exec(int folder, const char *path, char *const *argv, char *const *envp, int flags);

/* Sets errno if `result` is a raw system call's failure, and returns what libc would. */
long cua_libc_result(long result);
