#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int api_work(int x);

static __attribute__((noipa)) void *work(void *unused)
{
    for (int i = 0; i < 100; i++)
        api_work(i);
    return unused;
}

static void start_with_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

static void start_with_spawn(void)
{
    if (system("true"))
        _exit(1);
    work(NULL);
}

static int in_child(void (*start)(void))
{
    if (_Fork() == 0) {
        start();
        usleep(200000);
        work(NULL);
        _exit(0);
    }
    int status;
    wait(&status);
    return status;
}

int main(void)
{
    printf("%d\n", in_child(start_with_thread));
    printf("%d\n", in_child(start_with_spawn));
}
