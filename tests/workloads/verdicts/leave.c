/* The main thread leaves at once, and another one sleeps for 600 ms. */
#include <pthread.h>
#include <unistd.h>

static void *nap(void *unused)
{
    usleep(600000);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, nap, NULL);
    pthread_exit(NULL);
}
