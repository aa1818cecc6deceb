/* usage: sandbox HOW [PROGRAM ARG...]
 * Makes 1,000 calls, confines itself, makes 200,000 more, and execs PROGRAM if there is one. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api.h"

/* As a runtime with its own system calls would, out of sight of any wrapper. */
static long filter_unseen(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    long result = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ? -1 : SYS_seccomp;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(&filter)
                     : "rcx", "r11", "memory");
    return result;
}

/* Only the child returns. */
static long continue_in_child(long child)
{
    int status = 1;
    if (child > 0)
        _exit(waitpid((pid_t)child, &status, 0) < 0 || status != 0);
    return child;
}

static long confine(const char *how)
{
    if (!strcmp(how, "strict"))
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    if (!strcmp(how, "filter"))
        return filter_unseen();
    if (!strcmp(how, "no-counter"))
        return prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    if (!strcmp(how, "raw-clone"))
        return continue_in_child(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    if (!strcmp(how, "pids"))
        return unshare(CLONE_NEWUSER | CLONE_NEWPID) || continue_in_child(fork());
    if (!strcmp(how, "ipc"))
        return unshare(CLONE_NEWUSER | CLONE_NEWIPC);
    if (!strcmp(how, "chroot"))
        return unshare(CLONE_NEWUSER) || chroot(".");
    if (!strcmp(how, "nobody"))
        return setuid(65534);
    return -1;
}

int main(int argc, char **argv)
{
    if (!steps_are_right(1000) || confine(argv[1]) || !steps_are_right(200000))
        return 1;
    if (argc > 2)
        return execv(argv[2], argv + 2);
    syscall(SYS_exit, write(STDOUT_FILENO, "all right\n", 10) != 10);
}
