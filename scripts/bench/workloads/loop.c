/* usage: loop CALLS THREADS [read-counter]
 *
 * Each thread makes CALLS calls into the library. With a third argument it reads the time-stamp
 * counter before and after each, which is the least that any tracer must add. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include "api.h"
#include "x86_64/counter.h"

static long calls;
static __thread volatile uint64_t stamp;

#define CALL(name) made = api_##name(made);
#define TIMED_CALL(name) stamp = read_counter(), made = api_##name(made), stamp = read_counter();

static void *call(void *unused)
{
    for (long made = 0; made < calls;) {
        FUNCTIONS(CALL)
    }
    return unused;
}

static void *call_and_read(void *unused)
{
    for (long made = 0; made < calls;) {
        FUNCTIONS(TIMED_CALL)
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    calls = atol(argv[1]);
    int others = atoi(argv[2]) - 1;
    void *(*work)(void *) = argc > 3 ? call_and_read : call;
    pthread_t threads[others + 1];
    for (int i = 0; i < others; i++)
        if (pthread_create(&threads[i], NULL, work, NULL))
            return 1;
    work(NULL);
    for (int i = 0; i < others; i++)
        pthread_join(threads[i], NULL);
}
