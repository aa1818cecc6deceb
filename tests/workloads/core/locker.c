/* Locks its memory, and says what came of that for pages mapped before and after. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, MOST_LOCKED_KB = 16 << 10 };
static _Alignas(PAGE_BYTES) char untouched[PAGE_BYTES];

static int is_resident(void *page)
{
    unsigned char resident = 0;
    return mincore(page, PAGE_BYTES, &resident) == 0 && resident;
}

static long locked_kb(void)
{
    char line[256];
    long kb = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmLck:", 6) == 0)
            kb = strtol(line + 6, NULL, 10);
    fclose(status);
    return kb;
}

static void attempt(int flags)
{
    int result = mlockall(flags);
    void *later = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long kb = locked_kb();
    printf("flags %d: result %d, old page %d, new page %d, locked %s\n", flags, result,
           is_resident(untouched), is_resident(later),
           !kb                   ? "nothing"
           : kb < MOST_LOCKED_KB ? "little"
                                 : "much");
}

int main(void)
{
    attempt(-1);
    attempt(MCL_CURRENT | MCL_ONFAULT);
    attempt(MCL_CURRENT | MCL_FUTURE);
    attempt(MCL_CURRENT);
}
