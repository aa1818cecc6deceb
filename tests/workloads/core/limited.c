/* Limits its own address space, does what might undo that, and execs from the edge of its stack. */
#define _GNU_SOURCE
#include <alloca.h>
#include <assert.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct rlimit own = {200 << 20, 200 << 20}, childs = {100 << 20, 100 << 20};
static char *show[] = {"/bin/sh", "-c", "ulimit -v", NULL};

int main(void)
{
    assert(setrlimit(RLIMIT_AS, &own) == 0);
    if (vfork() == 0) {
        setrlimit(RLIMIT_AS, &childs);
        _exit(execv(*show, show));
    }
    wait(NULL);

    struct rlimit read_back;
    assert(getrlimit(RLIMIT_AS, &read_back) == 0 && read_back.rlim_cur == own.rlim_cur);
    assert(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) < 0);
    assert(execv("/no/such/program", show) < 0);
    assert(malloc(50 << 20));

    enum { STACK_BYTES = 300 << 10 };
    explicit_bzero(alloca(STACK_BYTES), STACK_BYTES);
    return execv(*show, show);
}
