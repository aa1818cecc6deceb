/* What is hard for breakpoints in particular. The argument picks one; each checks its own results,
 * and prints how often it called api_step. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                                \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

static _Atomic int steps;
static volatile sig_atomic_t traps;

__attribute__((noipa)) int api_step(int x)
{
    steps++;
    return x + 1;
}

/* int api_load(const int *): its first instruction is the one that faults.
 * long spin_after_call(long): the head of its loop is the return address of a call. */
int api_load(const int *address);
long spin_after_call(long rounds);
__asm__(".text\n"
        ".globl api_load\n.type api_load, @function\n"
        "api_load: mov (%rdi), %eax\n ret\n.size api_load, . - api_load\n"
        ".type spin_after_call, @function\n"
        "spin_after_call: push %rbx\n mov %rdi, %rbx\n call api_step\n"
        "1: dec %rbx\n jnz 1b\n mov %rbx, %rax\n pop %rbx\n ret\n"
        ".size spin_after_call, . - spin_after_call\n");

static void on_trap(int number)
{
    traps = api_step(traps) + number - SIGTRAP;
}

static void change_trap_mask(int how)
{
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    pthread_sigmask(how, &trap, NULL);
}

static int blocks_trap(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, SIGTRAP);
}

static void (*trap_handler(void))(int)
{
    struct sigaction action;
    sigaction(SIGTRAP, NULL, &action);
    return action.sa_handler;
}

static void pending_trap(void)
{
    signal(SIGTRAP, on_trap);
    change_trap_mask(SIG_BLOCK);
    api_step(0);
    REQUIRE(blocks_trap() && trap_handler() == on_trap);
    kill(getpid(), SIGTRAP);
    api_step(0);
    REQUIRE(traps == 0);
    change_trap_mask(SIG_UNBLOCK);
    REQUIRE(traps == 1 && !blocks_trap());

    change_trap_mask(SIG_BLOCK);
    pthread_kill(pthread_self(), SIGTRAP);
    api_step(0);
    REQUIRE(traps == 1 && blocks_trap());
    change_trap_mask(SIG_UNBLOCK);
    REQUIRE(traps == 2);
}

static void ignored_trap(void)
{
    signal(SIGTRAP, SIG_IGN);
    api_step(0);
    raise(SIGTRAP);
    REQUIRE(trap_handler() == SIG_IGN);
    /* NOLINTNEXTLINE(cert-env33-c): being ignored has to outlast an exec. */
    REQUIRE(system("kill -TRAP $$") == 0);
}

static void *step_while_blocked(void *unused)
{
    change_trap_mask(SIG_BLOCK);
    for (int i = 0; i < 3000; i++)
        api_step(i);
    REQUIRE(blocks_trap());
    return unused;
}

static void trap_among_threads(void)
{
    pthread_t thread;
    signal(SIGTRAP, on_trap);
    pthread_create(&thread, NULL, step_while_blocked, NULL);
    for (int i = 0; i < 300; i++)
        raise(SIGTRAP);
    pthread_join(thread, NULL);
    REQUIRE(traps == 300);
}

static sigjmp_buf recovery;

static void on_fault(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGSEGV && info->si_addr == NULL);
    REQUIRE(((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] == (greg_t)api_load);
    siglongjmp(recovery, 1);
}

static void faults(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    for (volatile int i = 0; i < 20; i++) {
        if (!sigsetjmp(recovery, 1))
            REQUIRE(api_load(NULL) && 0);
    }
    api_step(0);
}

/* With a trap in each round, this would take hours. */
static void loop_at_return(void)
{
    for (int i = 0; i < 3; i++)
        REQUIRE(spin_after_call(100000000) == 0);
}

/* Only a tracee is woken by signals that it ignores. */
static void ignored_signals(void)
{
    pid_t parent = getpid(), child = fork();
    while (child == 0 && kill(parent, SIGWINCH) == 0)
        usleep(2000);
    if (child == 0)
        _exit(0);
    struct epoll_event event;
    REQUIRE(epoll_wait(epoll_create1(0), &event, 1, 200) == 0);
    kill(child, SIGKILL);
    wait(NULL);
    api_step(0);
}

/* long store_before_syscall(void): the store ends in the bytes of `mov $SYS_rt_sigprocmask, %eax`.
 */
long store_before_syscall(void);
__asm__(".text\n.type store_before_syscall, @function\n"
        "store_before_syscall: push %rbp\n mov %rsp, %rbp\n movq $0, -0x48(%rbp)\n"
        "movl $14, -0x48(%rbp)\n mov $39, %eax\n syscall\n mov -0x48(%rbp), %rax\n pop %rbp\n ret\n"
        ".size store_before_syscall, . - store_before_syscall\n");

static void lookalike(void)
{
    REQUIRE(store_before_syscall() == 14);
    api_step(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } hazards[] = {
        {"pending-trap", pending_trap},
        {"ignored-trap", ignored_trap},
        {"trap-among-threads", trap_among_threads},
        {"faults", faults},
        {"lookalike", lookalike},
        {"loop-at-return", loop_at_return},
        {"ignored-signals", ignored_signals},
    };
    for (size_t i = 0; argc > 1 && i < sizeof hazards / sizeof *hazards; i++) {
        if (strcmp(argv[1], hazards[i].name) == 0)
            hazards[i].run();
    }
    printf("%d\n", steps);
    return steps == 0;
}
