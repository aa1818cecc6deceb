/* The counter that the guest reads, and the kernel's name for it as a clock source. */
#pragma once
#include <glib.h>

#define CUA_COUNTER_SOURCE "tsc"

static inline guint64 cua_read_counter(void)
{
    __builtin_ia32_lfence();
    return __builtin_ia32_rdtsc();
}
