/* The functions that were asked for and not probed, summed by reason. */
#pragma once
#include "analyzer/names.h"

typedef struct {
    const char *reason;
    GPtrArray *functions; /* of const CuaUnprobed, in the order of the stream */
} CuaUnprobedReason;

/* Of CuaUnprobedReason, the most frequent first. Borrows from `names`. */
GArray *cua_unprobed_by_reason(const CuaNames *names);
