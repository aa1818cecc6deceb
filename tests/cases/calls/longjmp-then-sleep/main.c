#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void api_before_deeper(sigjmp_buf back), api_in_handler(sigjmp_buf back), api_last(sigjmp_buf back);
int api_pause(int ms);

static sigjmp_buf back;
static char other_stack[1 << 16];

static void handler(int signal)
{
    (void)signal;
    api_in_handler(back);
}

static __attribute__((noinline)) int pause_deeper(void)
{
    volatile char padding[4096] = {0};
    return api_pause(400) + padding[0];
}

int main(void)
{
    if (!sigsetjmp(back, 1))
        api_before_deeper(back);
    printf("%d\n", pause_deeper());

    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    if (!sigsetjmp(back, 1))
        raise(SIGUSR1);
    printf("%d\n", api_pause(400));

    if (!sigsetjmp(back, 1))
        api_last(back);
    return usleep(400000);
}
