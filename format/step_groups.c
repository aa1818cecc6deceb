#include "format/step_groups.h"

void cua_steps_put_without_registers(CuaSink *out, const CuaCalls *calls)
{
    g_autofree CuaStep *kept = g_new(CuaStep, calls->count);
    guint32 count = 0;
    for (const CuaStep *step = calls->steps, *end = step + calls->count; step < end;) {
        gboolean holds_times = step->kind == CUA_STEP_RESUME || step->kind == CUA_STEP_FOLDED;
        for (const CuaStep *next = step + cua_step_group_length(step, end - step); step < next;
             step++)
            if (holds_times || step->kind != CUA_STEP_DETAIL)
                kept[count++] = *step;
    }
    CUA_PUT(out, CALLS, calls, calls->thread, count, kept);
}
