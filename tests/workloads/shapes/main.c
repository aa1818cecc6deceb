/* Calls each function of the library, checks the results, and prints how often it called which. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "api.h"

enum { ROUNDS = 7 };

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition))

static void fail(const char *condition)
{
    fprintf(stderr, "wrong: %s\n", condition);
    exit(1);
}

static void check_code(int round)
{
    static Node list[3] = {{&list[1], 1}, {&list[2], 2}, {NULL, 3}};
    api_empty();
    EXPECT(api_zero() == 0);
    EXPECT(api_value(&list[1]) == 2);
    EXPECT(api_last(list) == &list[2]);
    EXPECT(api_length("twelve bytes") == 12);
    EXPECT(api_interpret("abcdef", 1) == -54);
    EXPECT(api_checked(-25) == 5);
    EXPECT(api_tail(round) == 2 * round + 1);
    EXPECT(api_global() == 5 + round);
    EXPECT(api_thread_local() == round);
    EXPECT(api_picked(round) == 3 * round);

    const int *table = dlsym(RTLD_DEFAULT, "api_table");
    EXPECT(table[0] == 17 && table[1] == 23);
}

static int is_in_program(const void *address)
{
    static const char here;
    Dl_info theirs, ours;
    return dladdr(address, &theirs) && dladdr(&here, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

static void check_state(int round, int checks_caller)
{
    EXPECT(api_sum(9, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0) == 45);
    EXPECT(api_extended(0x1.0000000000000002p2L) == 0x1.0000000000000002p0L);
    Pair pair = api_pair((Pair){2, 3}, (Pair){5, round});
    EXPECT(pair[0] == 10 && pair[1] == 3 * round);
    Large large = api_large(1, 2, 3, 4, 5, 6, round);
    EXPECT(large.words[0] == 3 && large.words[3] == 6 && large.words[4] == round);
    EXPECT(api_is_aligned());
    errno = EDOM;
    EXPECT(api_swap_errno(ERANGE) == EDOM && errno == ERANGE);
    EXPECT(is_in_program(api_caller()) || !checks_caller);
}

/* With an argument, it lists only its own calls: what -e sees. */
int main(int argc, char **argv __attribute__((unused)))
{
    static const char *const names[] = {
        "caller",     "checked",    "empty", "extended",     "global", "interpret",
        "is_aligned", "large",      "last",  "length",       "pair",   "picked",
        "sum",        "swap_errno", "tail",  "thread_local", "value",  "zero",
    };
    int lists_all = argc == 1;
    for (int round = 0; round < ROUNDS; round++) {
        check_code(round);
        check_state(round, lists_all);
    }
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        printf("api_%s %d\n", names[i], ROUNDS);
    if (lists_all)
        printf("api_inner %d\n", ROUNDS);
    return 0;
}
