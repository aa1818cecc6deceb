#include "analyzer/timeline/heap.h"

#include <glib.h>
#include <malloc.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20, RESERVE_BYTES = 24 << 20 };

void cua_heap_expect_growth(void)
{
    /* A block that is freed at once leaves the heap this much longer, and the advice with it. */
    mallopt(M_MMAP_THRESHOLD, RESERVE_BYTES + HUGE_PAGE_BYTES);
    mallopt(M_TRIM_THRESHOLD, RESERVE_BYTES + HUGE_PAGE_BYTES);
    char *reserve = g_try_malloc(RESERVE_BYTES);
    if (reserve)
        madvise(reserve + -(guintptr)reserve % HUGE_PAGE_BYTES, RESERVE_BYTES - HUGE_PAGE_BYTES,
                MADV_HUGEPAGE);
    g_free(reserve);
}
