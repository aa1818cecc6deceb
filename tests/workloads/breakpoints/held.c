/* A program whose plug-in needs a breakpoint even with jump probes, so that it comes under ptrace
 * late: with a thread in epoll_wait, a handler for SIGTRAP, and that signal blocked.
 *
 * Built with -DPLUGIN, this is the plug-in. */
#ifdef PLUGIN
/* One byte long, and it falls into the next function. */
__asm__(".text\n"
        ".globl api_tiny\n.type api_tiny, @function\napi_tiny: nop\n.size api_tiny, 1\n"
        ".globl successor\n.type successor, @function\n"
        "successor: lea 1(%rdi), %eax\n ret\n.size successor, . - successor\n");
#else
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t traps;

static void on_trap(int number)
{
    traps += number == SIGTRAP;
}

static void *wait_for_pipe(void *ends)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, ((int *)ends)[0], &event);
    return epoll_wait(set, &event, 1, -1) == 1 ? NULL : ends;
}

static int calls_are_right(int (*tiny)(int), long count)
{
    int sum = 0;
    for (long i = 0; i < count; i++)
        sum = tiny(sum);
    return sum == count;
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    int ends[2], status;
    pthread_t waiter;
    void *interrupted;
    sigset_t trap, mask;
    if (pipe(ends) != 0 || pthread_create(&waiter, NULL, wait_for_pipe, ends) != 0)
        return 1;
    usleep(50000);
    signal(SIGTRAP, on_trap);
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    pthread_sigmask(SIG_BLOCK, &trap, NULL);

    int (*tiny)(int) = (int (*)(int))dlsym(dlopen("./plugin.so", RTLD_NOW), "api_tiny");
    if (!calls_are_right(tiny, count))
        return 2;
    if (fork() == 0)
        _exit(!calls_are_right(tiny, count));
    if (wait(&status) < 0 || status != 0)
        return 3;
    /* What it execs holds no breakpoint, so it is free for a debugger. */
    /* NOLINTNEXTLINE(cert-env33-c) */
    if (system("grep -q '^TracerPid:.0$' /proc/self/status") != 0)
        return 4;
    pthread_sigmask(SIG_UNBLOCK, &trap, &mask);
    raise(SIGTRAP);
    if (!sigismember(&mask, SIGTRAP) || traps != 1)
        return 5;
    return write(ends[1], "", 1) != 1 || pthread_join(waiter, &interrupted) || interrupted ? 6 : 0;
}
#endif
