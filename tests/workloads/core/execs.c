/* Goes through each way to exec that passes libc's execve by: once in vain, and once for good. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "api.h"

static long execute(char way, const char *path, char **argv)
{
    switch (way) {
    case 'a':
        return fexecve(open(path, O_RDONLY | O_CLOEXEC), argv, environ);
    case 'b':
        return execveat(AT_FDCWD, path, argv, environ, 0);
    case 'c':
        return syscall(SYS_execve, path, argv, environ);
    default:
        return syscall(SYS_execveat, AT_FDCWD, path, argv, environ, 0);
    }
}

int main(int argc, char **argv)
{
    char way[] = {(char)(argc > 1 ? argv[1][0] + 1 : 'a'), '\0'};
    char *next[] = {argv[0], way, NULL};
    api_step(1);
    if (*way == 'e')
        return 0;
    if (execute(*way, "/dev/null", next) == -1 && errno == EACCES)
        execute(*way, argv[0], next);
    return 1;
}
