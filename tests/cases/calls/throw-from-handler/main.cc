#include <signal.h>
#include <stdio.h>

extern "C" int api_read(const volatile int *address);

static void handler(int signal)
{
    throw signal;
}

static __attribute__((noinline)) int attempt(const volatile int *address)
{
    try {
        return api_read(address);
    } catch (int signal) {
        return signal;
    }
}

int main()
{
    char other_stack[1 << 16];
    stack_t stack = {other_stack, 0, sizeof other_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_ONSTACK | SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    int one = 1;
    printf("%d\n", attempt(nullptr));
    printf("%d\n", attempt(&one));
}
