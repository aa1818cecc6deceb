/* Ways round the gates, for calls that a module makes to its own functions.
 *
 * Where only calls from outside count, those from inside are often thousands of times as many, and
 * even a gate that turns them away would distort the timings. So a direct call goes straight to the
 * body. A call through the module's PLT or GOT goes to a *shortcut*, which runs the body if the
 * slot holds the module's own function, and else jumps through the slot. What the loader binds
 * therefore still decides, and the plan stays the same for every process. */
#pragma once
#include "tracer/plan/draft.h"

/* For the placed functions whose flag in `wanted` is set. */
void cua_bypass_add(CuaDraft *draft, CuaEntry *entries, const gboolean *wanted, gsize count);
