/* usage: threads COUNT [PERIOD_MS]
 *
 * Starts COUNT threads, and prints a line once all of them run. Without a period they then end;
 * with one they wake that often, for ever. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_barrier_t all_started;
static int period_ms;

static void *work(void *unused)
{
    pthread_barrier_wait(&all_started);
    while (period_ms)
        poll(NULL, 0, period_ms);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    int count = atoi(argv[1]);
    period_ms = argc > 2 ? atoi(argv[2]) : 0;
    pthread_barrier_init(&all_started, NULL, count + 1);
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, NULL))
            return 1;
    pthread_barrier_wait(&all_started);
    puts("started");
    fflush(stdout);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}
