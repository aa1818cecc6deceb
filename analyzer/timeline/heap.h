/* Huge pages for a large model, which would otherwise spend a sixth of its time on page faults. */
#pragma once

/* Affects the next megabytes that the whole process allocates. */
void cua_heap_expect_growth(void);
