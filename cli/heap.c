#include "cli/heap.h"

#include <glib.h>
#include <malloc.h>
#include <sys/mman.h>

enum { SMALL_JOB_BYTES = 1 << 20, HUGE_PAGE_BYTES = 2 << 20, RESERVE_BYTES = 24 << 20 };

void cua_heap_prepare(void)
{
    /* A block that is freed at once leaves the heap this long, and the advice with it. */
    mallopt(M_MMAP_THRESHOLD, RESERVE_BYTES + HUGE_PAGE_BYTES);
    mallopt(M_TRIM_THRESHOLD, RESERVE_BYTES + HUGE_PAGE_BYTES);
    char *volatile reserve = g_malloc(RESERVE_BYTES);
    char *start = reserve + SMALL_JOB_BYTES;
    start += -(guintptr)start % HUGE_PAGE_BYTES;
    madvise(start, RESERVE_BYTES - SMALL_JOB_BYTES - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    g_free(reserve);
}
