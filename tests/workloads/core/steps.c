/* usage: steps CALLS [THREADS [GATE]]
 * Each thread makes CALLS calls. With GATE, it then creates the file GATE.reached, waits inside a
 * probed call for the file GATE, and makes as many again. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api.h"

static long calls;
static const char *gate;
static pthread_barrier_t all_alive;

static int await_gate(int unused)
{
    char name[4096];
    snprintf(name, sizeof name, "%s.reached", gate);
    dprintf(open(name, O_WRONLY | O_CREAT, 0600), "%d\n", getpid());
    while (access(gate, F_OK) != 0)
        usleep(2000);
    return unused;
}

static void *work(void *unused)
{
    int right = steps_are_right(calls);
    if (gate)
        right &= api_apply(await_gate, 0) && steps_are_right(calls);
    pthread_barrier_wait(&all_alive);
    if (!right)
        exit(1);
    return unused;
}

int main(int argc, char **argv)
{
    calls = strtol(argv[1], NULL, 10);
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    gate = argc > 3 ? argv[3] : NULL;
    pthread_t threads[count];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&all_alive, NULL, count);
    for (long i = 1; i < count; i++)
        if (pthread_create(&threads[i], &small, work, NULL))
            return 2;
    work(NULL);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    puts("all right");
}
