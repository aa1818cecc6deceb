/* A library with an IFUNC whose resolver calls libc, while the loader is still relocating. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int success(void)
{
    return 0;
}

static int failure(void)
{
    return 1;
}

static int (*choose(void))(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char text[8];
    int fd = open("/proc/cpuinfo", O_RDONLY);
    int works = read(fd, text, sizeof text) == sizeof text && close(fd) == 0 &&
                pthread_mutex_lock(&lock) == 0 && pthread_mutex_trylock(&lock) != 0 &&
                syscall(SYS_getpid) == getpid() && prctl(PR_GET_DUMPABLE) == 1;
    return works ? success : failure;
}

static int chosen(void) __attribute__((ifunc("choose")));

int api_chosen(void)
{
    return chosen();
}
