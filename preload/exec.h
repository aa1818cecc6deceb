/* Taking the guest along into the programs that a process execs.
 *
 * Every exec function, posix_spawn, system and popen end in libc's execve, so one hook there sees
 * the final path and environment. It adds two variables at the end, which the next guest takes out
 * again: the program sees the environment that it would have had without cua. */
#pragma once
#include "preload/guest.h"

/* From the constructor. */
void cua_exec_start(char **argv, char **envp);
/* Sets the hook, if the constructor left it out because no code could reach it. Returns whether it
 * is set. */
bool cua_exec_hook(void);

/* An exec, in the terms of execveat. */
typedef struct {
    int folder;
    const char *path;
    char *const *argv;
    int flags;
    /* The function that the program called, unless that is execve. It may be probed, so it is the
     * one to make the system call: with these arguments, and the environment after them. */
    long (*function)(long, ...);
    long leading[4];
    int leading_count;
    bool will_fail; /* there is no such program, as at most steps of a search along PATH */
} CuaExecCall;

/* Returns only on failure, with -1 and errno set. */
int cua_exec(CuaExecCall exec, char *const *envp);
