/* A busy program that checks everything an attach could disturb, until SIGTERM. It keeps starting
 * threads and children, and has a thread in each of the calls that fail with EINTR when woken.
 * Prints "ready" and then "ok", or the first thing that was wrong. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

unsigned api_steps(unsigned x, int count);

static void require(int holds, const char *what)
{
    if (holds)
        return;
    dprintf(STDOUT_FILENO, "wrong: %s (%s)\n", what, strerror(errno));
    _exit(1);
}

static void *compute_once(void *unused)
{
    unsigned want = 7;
    for (int i = 0; i < 3; i++)
        want = want * 1664525 + 1013904223;
    require(api_steps(7, 3) == want, "a result");
    return unused;
}

static volatile sig_atomic_t traps;

static void on_trap(int number)
{
    (void)number;
    compute_once(NULL);
    traps++;
}

static void compute(void)
{
    int before = traps;
    sigset_t mask;
    compute_once(NULL);
    raise(SIGTRAP);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    require(traps == before + 1 && !sigismember(&mask, SIGTRAP), "our own SIGTRAP");
    usleep(200);
}

static void start_thread(void)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, compute_once, NULL) == 0, "pthread_create");
    pthread_join(thread, NULL);
    usleep(500);
}

static void start_children(void)
{
    int status;
    /* Not posix_spawn or, from glibc 2.41 on, fork: they block SIGCHLD for a moment, which wakes
     * other threads by itself. */
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        compute_once(NULL);
        _exit(3);
    }
    require(waitpid(child, &status, 0) == child && status == 3 << 8, "a forked child");
    child = vfork();
    if (child == 0)
        _exit(execl("/bin/true", "true", NULL));
    require(waitpid(child, &status, 0) == child && status == 0, "a spawned child");
    usleep(2000);
}

static void wait_in_epoll(void)
{
    struct epoll_event event;
    int set = epoll_create1(EPOLL_CLOEXEC);
    require(epoll_wait(set, &event, 1, 30) == 0, "epoll_wait");
    close(set);
}

static void wait_in_sleep(void)
{
    require(nanosleep(&(struct timespec){0, 30000000}, NULL) == 0, "nanosleep");
}

static void wait_for_signal(void)
{
    sigset_t none;
    sigemptyset(&none);
    require(sigtimedwait(&none, NULL, &(struct timespec){0, 30000000}) < 0 && errno == EAGAIN,
            "sigtimedwait");
}

static void wait_on_socket(void)
{
    int ends[2];
    char byte;
    struct timeval limit = {0, 30000};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    require(recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN, "recv with a timeout");
    close(ends[0]);
    close(ends[1]);
}

static int pipe_ends[2];
static char block[256 << 10];

/* The block is larger than the pipe, so a write that is woken would come back short. */
static void write_block(void)
{
    require(write(pipe_ends[1], block, sizeof block) == sizeof block, "a long write");
}

static void read_slowly(void)
{
    static char part[32 << 10];
    require(read(pipe_ends[0], part, sizeof part) > 0, "read");
    usleep(3000);
}

static void *repeat(void *job)
{
    for (;;)
        ((void (*)(void))job)();
    return NULL;
}

int main(void)
{
    static void (*const jobs[])(void) = {compute,        start_thread,  start_children,
                                         wait_in_epoll,  wait_in_sleep, wait_for_signal,
                                         wait_on_socket, write_block,   read_slowly};
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = on_trap}, NULL);
    require(pipe(pipe_ends) == 0, "pipe");
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        pthread_create(&(pthread_t){0}, NULL, repeat, (void *)jobs[i]);
    dprintf(STDOUT_FILENO, "ready\n");
    require(sigwaitinfo(&ending, NULL) == SIGTERM, "sigwaitinfo");
    dprintf(STDOUT_FILENO, "ok\n");
    _exit(0);
}
