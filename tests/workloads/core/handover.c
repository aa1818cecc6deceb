/* One coroutine goes back and forth between two threads, each time from inside a probed call. */
#include <pthread.h>
#include <semaphore.h>
#include <ucontext.h>

#include "api.h"

enum { HANDOVERS = 2000 };

static ucontext_t coroutine, *host;
static sem_t turns[2];

static int yield(int x)
{
    swapcontext(&coroutine, host);
    return x;
}

static void run_coroutine(void)
{
    for (int i = 0; i < HANDOVERS - 1; i++)
        api_apply(yield, i);
    yield(0);
}

static void *take_turns(void *own)
{
    ucontext_t here;
    for (int i = 0; i < HANDOVERS / 2; i++) {
        sem_wait(own);
        host = &here;
        swapcontext(&here, &coroutine);
        sem_post(own == &turns[0] ? &turns[1] : &turns[0]);
    }
    return NULL;
}

int main(void)
{
    static char stack[1 << 16];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, run_coroutine, 0);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_t other;
    pthread_create(&other, NULL, take_turns, &turns[1]);
    take_turns(&turns[0]);
    return pthread_join(other, NULL);
}
