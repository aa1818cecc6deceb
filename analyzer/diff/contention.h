/* How much of a run's time was due to other users of the machine's cores.
 *
 * The `runqueue` category is only part of it. A thread that waits for a peer in the trace also
 * waits while that peer has no core, and under another category's name. But work and hand-overs on
 * the critical path cannot take longer than all of the run's processes computed, unless they were
 * held up. */
#pragma once
#include "analyzer/timeline/findings.h"

typedef struct {
    const CuaFindings *findings;
    /* Of the time in which threads were able to run, the share that they had no core. */
    double queued_share;
    /* The shares of the path's hand-overs, and of its work, that were really waits for a core. */
    double handover_share;
    double work_share;
    guint64 doubtful_ns; /* more time on the path, of which the same may be true */
} CuaContention;

CuaContention cua_contention_assess(const CuaFindings *findings);
/* The part of a hot spot, other than one of `runqueue`, that went to waiting for a core. */
guint64 cua_contention_ns(const CuaContention *contention, const CuaHotspot *hotspot);
