/* The TRACE operands of the commands that read traces. */
#pragma once
#include "format/trace.h"

#define CUA_DEFAULT_TRACE "cua.trace"

/* The operands, or the default trace if there are none. From now on, this thread's reads of traces
 * show their progress. */
const char *const *cua_traces_paths(char **operands);

/* Says on stderr that a trace was cut off, if so; for output that has no place to say it. */
void cua_traces_warn(const CuaTraceInfo *info);
