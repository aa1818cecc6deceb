/* Makes system calls that come back early by themselves, and checks that they do so as they would
 * untraced. Prints "ready", waits for a line of input, and prints "ok" or what was wrong. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static char block[256 << 10];

static void require(int holds, const char *what)
{
    if (holds)
        return;
    dprintf(STDOUT_FILENO, "wrong: %s (%s)\n", what, strerror(errno));
    _exit(1);
}

/* A second write would raise SIGXFSZ. */
static void file_limit(void)
{
    int file = open("limited", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024, 1024});
    require(write(file, block, 2000) == 1024, "a write up to the limit");
}

/* A second receive would use up the error. */
static void reset(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0), ours = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(server, &address, size) == 0 && listen(server, 1) == 0 &&
                getsockname(server, &address, &size) == 0 && connect(ours, &address, size) == 0,
            "a connection");
    int peer = accept(server, NULL, NULL);
    require(write(peer, block, 10) == 10, "the peer's write");
    poll(&(struct pollfd){ours, POLLIN, 0}, 1, -1);
    setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(peer);
    require(recv(ours, block, 100, MSG_WAITALL) == 10, "the bytes before a reset");
    require(recv(ours, block, 100, MSG_WAITALL) < 0 && errno == ECONNRESET, "the reset");
}

static void own_eintr(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsync, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINTR),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
          &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
    require(fsync(STDOUT_FILENO) < 0 && errno == EINTR, "a call that answers EINTR");
}

static void *hang_up(void *end)
{
    poll(&(struct pollfd){*(int *)end, POLLIN, 0}, 1, -1);
    close(*(int *)end);
    return NULL;
}

/* Each further write would raise another SIGPIPE, which a tracee is sent though it ignores it. */
static void broken_pipe(void)
{
    static int ends[2];
    signal(SIGPIPE, SIG_IGN);
    require(pipe(ends) == 0, "pipe");
    pthread_create(&(pthread_t){0}, NULL, hang_up, ends);
    ssize_t written = write(ends[1], block, sizeof block);
    require(written > 0 && written < (ssize_t)sizeof block, "a write whose reader leaves");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"file-limit", file_limit},
                 {"reset", reset},
                 {"own-eintr", own_eintr},
                 {"broken-pipe", broken_pipe}};
    dprintf(STDOUT_FILENO, "ready\n");
    getchar();
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            dprintf(STDOUT_FILENO, "ok\n");
        }
    }
}
