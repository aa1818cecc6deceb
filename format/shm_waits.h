/* What a thread shows the tracer of its waits without an event: the part of its ring's header
 * that the wrappers keep current. It is zero when the ring is claimed. */
#pragma once
#include <stdint.h>

typedef struct {
    uint64_t since_ticks; /* the start of the wrapped call in progress, or 0 */
} CuaRingWaits;
