/* Waits for about 300 ms in the way that its argument names. It checks its own results, and prints
 * where cua should say that it waited. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_US = 300000, FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(99)))
#define HERE(condition) (CHECK(condition), printf("waits.c:%d\n", __LINE__))

static volatile size_t one = 1; /* not a constant, so that _FORTIFY_SOURCE calls __read_chk */
static char byte[1];

/* A child that writes a byte to `fd` after the pause. */
static void write_later(int fd)
{
    if (fork() == 0) {
        usleep(PAUSE_US);
        _exit(write(fd, "\n", 1) != 1);
    }
}

/* A descriptor with a byte to come.  */
static int slow_connection(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(listener, (void *)&address, size) && !listen(listener, 1));
    CHECK(!getsockname(listener, (void *)&address, &size));
    CHECK(!connect(client, (void *)&address, size));
    write_later(accept(listener, NULL, NULL));
    return client;
}

static void by_read(void)
{
    int fd = slow_connection();
    HERE(read(fd, byte, one) == 1);
}

static void by_stdio(void)
{
    FILE *stream = fdopen(slow_connection(), "r");
    HERE(fgetc(stream) == '\n');
}

static void by_syscall(void)
{
    int fd = slow_connection();
    HERE(syscall(SYS_read, fd, byte, 1) == 1);
}

static void by_poll(void)
{
    struct pollfd polled = {slow_connection(), POLLIN, 0};
    HERE(poll(&polled, one, -1) == 1);
}

static void by_select(void)
{
    int fd = slow_connection();
    fd_set set;
    FD_ZERO(&set);
    FD_SET(fd, &set);
    HERE(select(fd + 1, &set, NULL, NULL, NULL) == 1);
}

static void by_epoll(void)
{
    int epoll = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {.ptr = &epoll}};
    CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, slow_connection(), &event));
    HERE(epoll_wait(epoll, &event, 1, -1) == 1);
}

static void by_epoll_timeout(void)
{
    int epoll = epoll_create1(0);
    int fd = slow_connection();
    struct epoll_event event = {EPOLLPRI, {.ptr = &epoll}};
    CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
    HERE(epoll_wait(epoll, &event, 1, PAUSE_US / 1000) == 0);
}

/* As libuv does: it asks for an io_uring, and its registrations then pass libc by. */
static void by_unseen(void)
{
    syscall(SYS_io_uring_setup, 0, NULL);
    int epoll = epoll_create1(0);
    struct epoll_event event = {EPOLLPRI, {.fd = slow_connection()}};
    CHECK(!syscall(SYS_epoll_ctl, epoll, EPOLL_CTL_ADD, event.data.fd, &event));
    HERE(epoll_wait(epoll, &event, 1, PAUSE_US / 1000) == 0);
}

static void by_nested(void)
{
    int outer = epoll_create1(0), inner = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {.ptr = &inner}};
    CHECK(!epoll_ctl(inner, EPOLL_CTL_ADD, slow_connection(), &event));
    event.data.ptr = &outer;
    CHECK(!epoll_ctl(outer, EPOLL_CTL_ADD, inner, &event));
    HERE(epoll_wait(outer, &event, 1, -1) == 1);
}

static void by_idle_poll(void)
{
    int ends[2];
    CHECK(!pipe(ends));
    struct pollfd polled = {ends[0], POLLIN, 0};
    HERE(poll(&polled, one, PAUSE_US / 1000) == 0);
}

static void by_open(void)
{
    CHECK(!mkfifo("jobs.fifo", 0600));
    if (fork() == 0) {
        usleep(PAUSE_US);
        _exit(open("jobs.fifo", O_WRONLY) < 0);
    }
    HERE(open("jobs.fifo", O_RDONLY) >= 0);
}

static void by_fcntl(void)
{
    struct flock whole = {.l_type = F_WRLCK};
    int held = open("data.lock", O_CREAT | O_RDWR, 0600);
    CHECK(!fcntl(held, F_OFD_SETLK, &whole));
    write_later(held);
    close(held);
    int fd = open("data.lock", O_RDWR);
    HERE(!fcntl(fd, F_OFD_SETLKW, &whole));
}

static void by_terminal(void)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(master >= 0 && !unlockpt(master));
    int slave = open(ptsname(master), O_RDWR | O_NOCTTY);
    write_later(master);
    HERE(read(slave, byte, one) == 1);
}

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t started;
static int futex_word;

static void *hold_lock(void *unused)
{
    pthread_setname_np(pthread_self(), "holder");
    pthread_mutex_lock(&table_lock);
    pthread_barrier_wait(&started);
    usleep(PAUSE_US);
    pthread_mutex_unlock(&table_lock);
    __atomic_store_n(&futex_word, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &futex_word, FUTEX_WAKE_PRIVATE, 1);
    return unused;
}

static pthread_t start_holder(void)
{
    pthread_t thread;
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, PTHREAD_STACK_MIN);
    pthread_barrier_init(&started, NULL, 2);
    CHECK(!pthread_create(&thread, &small_stack, hold_lock, NULL));
    pthread_barrier_wait(&started);
    return thread;
}

static void by_mutex(void)
{
    start_holder();
    HERE(!pthread_mutex_lock(&table_lock));
}

static void by_futex(void)
{
    start_holder();
    HERE(!syscall(SYS_futex, &futex_word, FUTEX_WAIT_PRIVATE, 0, NULL) || errno == EAGAIN);
}

static void by_join(void)
{
    CHECK(!pthread_join(start_holder(), NULL));
}

static void by_system(void)
{
    HERE(system("sleep 0.3; exit 3") == 3 << 8);
}

static void by_popen(void)
{
    FILE *stream;
    HERE(stream = popen("sleep 0.3; echo; exit 3", "r"));
    CHECK(fgetc(stream) == '\n' && pclose(stream) == 3 << 8);
}

static void by_spawn(void)
{
    char *argv[] = {"sh", "-c", "sleep 0.3; exit 3", NULL};
    pid_t pid;
    HERE(!posix_spawnp(&pid, "sh", NULL, NULL, argv, environ));
    CHECK(wait(NULL) == pid);
}

static void by_fork(void)
{
    pid_t pid;
    HERE((pid = fork()) >= 0);
    if (pid == 0)
        _exit(execlp("sh", "sh", "-c", "sleep 0.3; exit 3", NULL));
    siginfo_t info;
    CHECK(!waitid(P_PID, pid, &info, WEXITED) && info.si_status == 3);
}

static void by_vfork(void)
{
    pid_t pid;
    HERE((pid = vfork()) > 0 || execlp("sh", "sh", "-c", "sleep 0.3; exit 3", NULL) == 0);
    CHECK(waitpid(pid, NULL, 0) == pid);
}

static sigjmp_buf escape;

static void jump_out(int signal)
{
    siglongjmp(escape, signal);
}

/* The sleep after the jump must not be taken for a call inside the read. */
static void by_longjmp(void)
{
    int ends[2];
    CHECK(!pipe(ends));
    signal(SIGALRM, jump_out);
    if (!sigsetjmp(escape, 1)) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
        CHECK(read(ends[0], byte, one) == -2);
    }
    HERE(!usleep(PAUSE_US));
}

static void by_errno(void)
{
    errno = EDOM;
    HERE(!usleep(PAUSE_US) && errno == EDOM);
    CHECK(read(-1, byte, one) == -1 && errno == EBADF);
    CHECK(open((const char *)one, O_RDONLY) == -1 && errno == EFAULT);
}

static void by_dlopen(void)
{
    CHECK(dlopen("./libslow.so", RTLD_NOW));
}

__attribute__((noinline)) void api_backoff(void)
{
    for (int i = 0; i < 500; i++)
        usleep(200);
}

__attribute__((noinline)) void api_fetch(int fd)
{
    HERE(read(fd, byte, one) == 1);
}

static void by_api(void)
{
    api_fetch(slow_connection());
    api_backoff();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {
#define WAY(name) {#name, by_##name}
        WAY(read),  WAY(stdio),    WAY(syscall),   WAY(poll),   WAY(select),
        WAY(epoll), WAY(open),     WAY(idle_poll), WAY(fcntl),  WAY(epoll_timeout),
        WAY(mutex), WAY(terminal), WAY(futex),     WAY(join),   WAY(system),
        WAY(popen), WAY(spawn),    WAY(fork),      WAY(vfork),  WAY(longjmp),
        WAY(errno), WAY(dlopen),   WAY(api),       WAY(unseen), WAY(nested),
    };
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++) {
        if (!strcmp(argv[1], ways[i].name)) {
            ways[i].run();
            return 0;
        }
    }
    return 2;
}
