/* A timer lands anywhere in a loop of calls. Its handler makes more calls than a ring holds, or
 * jumps out and never returns. Prints the least and the most entries of api_step. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include "api.h"

enum { ROUNDS = 3000, BURST = 3000 };

static sigjmp_buf next_round;
static volatile long rounds, finished, in_handlers, jumps;
static volatile sig_atomic_t fired;

static void on_alarm(int signal)
{
    (void)signal;
    if (rounds % 2) {
        jumps++;
        siglongjmp(next_round, 1);
    }
    long count = rounds % 100 ? 3 : BURST;
    if (!steps_are_right(count))
        _exit(1);
    in_handlers += count;
    fired = 1;
}

int main(void)
{
    signal(SIGALRM, on_alarm);
    sigsetjmp(next_round, 1);
    while (++rounds <= ROUNDS) {
        fired = 0;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30}, NULL);
        for (; !fired; finished++)
            if (api_step(1) != 1664525 + 1013904223)
                return 1;
    }
    printf("%ld %ld\n", finished + in_handlers, finished + in_handlers + jumps);
}
