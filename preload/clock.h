/* The guest's clock, in the ticks that the tracer chose. */
#pragma once
#include "preload/guest.h"
#include "preload/machine.h"

/* Set while reading the counter is both wanted and allowed. */
extern bool cua_clock_is_counter;

void cua_clock_start(void);
/* The program forbids itself the counter: from now on all times are 0, which the tracer clamps. */
void cua_clock_stop(void);
uint64_t cua_clock_without_counter(void);

static inline uint64_t cua_ticks(void)
{
    return __builtin_expect(cua_clock_is_counter, 1) ? cua_counter() : cua_clock_without_counter();
}
