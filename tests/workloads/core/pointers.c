/* Gives the kernel pointers that it refuses, and sets that are smaller than their count says. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <unistd.h>

static int faults(int result)
{
    return result == -1 && errno == EFAULT;
}

/* argv[1] is a static program. */
int main(int argc, char **argv)
{
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *wild = page + 4096, *with_wild[] = {"A=b", wild, NULL};
    assert(argc == 2 && mprotect(wild, 4096, PROT_NONE) == 0);

    struct timeval at_once = {0};
    assert(faults(select(1, (fd_set *)wild, NULL, NULL, &at_once)));
    assert(faults(select(1, NULL, (fd_set *)wild, NULL, &at_once)));

    /* The kernel looks at no more of a set than its table of descriptors needs. */
    fd_set *last = (fd_set *)wild - 1, writing = {0};
    FD_SET(open("/dev/null", O_WRONLY), &writing);
    for (int i = 0; i < 100; i++)
        assert(select(INT_MAX, last, &writing, NULL, NULL) == 1);

    assert(faults(execve("/bin/false", argv, (char **)wild)));
    assert(faults(execve("/bin/false", argv, with_wild)));
    assert(faults(execve(argv[1], with_wild, environ)));
    assert(faults(execveat(0, wild, argv, environ, AT_EMPTY_PATH)));
    return 0;
}
