/* A library whose functions call each other, some of them quick and some slow. */
#include <unistd.h>

long store_hash(long key)
{
    return key * 31;
}

long store_get(long key)
{
    return store_hash(key) + 1;
}

long store_sync(long milliseconds)
{
    usleep((useconds_t)milliseconds * 1000);
    return 0;
}

long store_put(long key)
{
    return store_hash(key) + store_sync(key);
}
