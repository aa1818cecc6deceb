/* Which DETAIL and STACK steps of a valid batch belong to which step. */
#pragma once
#include "format/event.h"

/* How many of `count` steps belong together, from the first on. */
static inline guint32 cua_step_group_length(const CuaStep *steps, guint32 count)
{
    if (steps[0].kind == CUA_STEP_DETAIL)
        return MIN(count, 2); /* a result and its return */
    guint32 details = 0;
    while (1 + details < count && steps[1 + details].kind == CUA_STEP_DETAIL)
        details++;
    /* A step's own details come in even numbers, but for FOLDED. One more is the next result. */
    details = steps[0].kind == CUA_STEP_FOLDED ? MIN(details, 1) : details - details % 2;
    return 1 + details + (1 + details < count && steps[1 + details].kind == CUA_STEP_STACK);
}

/* Passes the steps on without arguments and results. */
void cua_steps_put_without_registers(CuaSink *out, const CuaCalls *calls);
