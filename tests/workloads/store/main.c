/* usage: store [GETS]
 *
 * Calls store_get GETS times (100) from `read_all`, and store_put for the keys 20, 20 and 30 from
 * `write_all` on a second thread. Then it exits with status 3. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

long store_get(long key);
long store_put(long key);

static long read_all(long count)
{
    long sum = 0;
    for (long key = 0; key < count; key++)
        sum += store_get(key);
    return sum;
}

static void *write_all(void *unused)
{
    store_put(20);
    store_put(20);
    store_put(30);
    return unused;
}

int main(int argc, char **argv)
{
    long sum = read_all(argc > 1 ? strtol(argv[1], NULL, 10) : 100);
    pthread_t writer;
    pthread_create(&writer, NULL, write_all, NULL);
    pthread_join(writer, NULL);
    printf("sum %ld\n", sum);
    exit(3);
}
