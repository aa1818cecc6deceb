#include <errno.h>
#include <stdarg.h>
#include <stdint.h>

#include "api.h"

#define NOINLINE __attribute__((noinline))

/* Constants among the code, under a symbol that claims to be a function. */
__asm__(".pushsection .text\n.p2align 2\n.globl api_table\n.type api_table, @function\n"
        "api_table: .long 17, 23\n.size api_table, 8\n.popsection");

static int global = 5;
static __thread int thread_local_count;
static volatile int complaints;

int api_zero(void)
{
    return 0;
}

int api_value(const Node *node)
{
    return node->value;
}

const Node *api_last(const Node *node)
{
    const Node *last;
    do {
        last = node;
        node = node->next;
    } while (node);
    return last;
}

long api_length(const char *text)
{
    long length = 0;
    while (((const volatile char *)text)[length])
        length++;
    return length;
}

long api_interpret(const char *program, long value)
{
    for (;;) {
        switch (*program++) {
        case 'a':
            value += 3;
            break;
        case 'b':
            value *= 5;
            break;
        case 'c':
            value ^= 9;
            break;
        case 'd':
            value -= 2;
            break;
        case 'e':
            value <<= 1;
            break;
        case 'f':
            value = -value;
            break;
        default:
            return value;
        }
    }
}

__attribute__((cold)) NOINLINE static void complain(void)
{
    complaints++;
}

int api_checked(int value)
{
    while (value < 0) {
        complain();
        value += 10;
    }
    return value;
}

NOINLINE int api_inner(int value)
{
    return value + 1;
}

int api_tail(int value)
{
    return api_inner(2 * value);
}

int api_global(void)
{
    return global++;
}

int api_thread_local(void)
{
    return thread_local_count++;
}

static int triple(int value)
{
    return 3 * value;
}

__attribute__((used)) static int (*pick(void))(int)
{
    return triple;
}

int api_picked(int value) __attribute__((ifunc("pick")));

double api_sum(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    double sum = 0;
    while (count--)
        sum += va_arg(arguments, double);
    va_end(arguments);
    return sum;
}

long double api_extended(long double value)
{
    return value / 4;
}

Pair api_pair(Pair a, Pair b)
{
    return a * b;
}

Large api_large(long a, long b, long c, long d, long e, long f, long g)
{
    return (Large){{a + b, c + d, e, f, g}};
}

int api_is_aligned(void)
{
    _Alignas(16) char local[16];
    char *volatile address = local;
    return (uintptr_t)address % 16 == 0;
}

int api_swap_errno(int value)
{
    int before = errno;
    errno = value;
    return before;
}

void *api_caller(void)
{
    return __builtin_return_address(0);
}

/* Last, where no padding follows. */
void api_empty(void)
{
}
