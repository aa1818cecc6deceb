/* Functions that compilers turn into awkward first instructions, or that depend on state which a
 * probe could disturb. */
#pragma once

typedef struct Node {
    struct Node *next;
    int value;
} Node;

typedef double Pair __attribute__((vector_size(16)));

typedef struct {
    long words[5];
} Large;

void api_empty(void);
int api_zero(void);
int api_value(const Node *node);
const Node *api_last(const Node *node);
long api_length(const char *text);
long api_interpret(const char *program, long value);
int api_checked(int value);
int api_tail(int value);
int api_global(void);
int api_thread_local(void);
int api_picked(int value);
double api_sum(int count, ...);
long double api_extended(long double value);
Pair api_pair(Pair a, Pair b);
Large api_large(long a, long b, long c, long d, long e, long f, long g);
int api_is_aligned(void);
int api_swap_errno(int value);
void *api_caller(void);
