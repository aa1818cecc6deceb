/* The cheapest read of the time-stamp counter: no fence orders it. */
#pragma once
#define read_counter __builtin_ia32_rdtsc
