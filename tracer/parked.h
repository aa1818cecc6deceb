/* A process's calls that were left open off their thread's stack, by stack address.
 *
 * Those of a coroutine return later. Those that longjmp left never do, and cannot be told from the
 * others, so the oldest are forgotten past a fixed number. They then stay unfinished. */
#pragma once
#include "tracer/calls.h"

typedef struct {
    CuaOpenCall call;
    guint64 left_ns;
} CuaParkedCall;

CuaParked *cua_parked_new(void);
void cua_parked_free(CuaParked *parked);
void cua_parked_put(CuaParked *parked, const CuaParkedCall *call);
/* Takes out the latest call at `stack`, if it is the `tail`th of those that share a return. */
gboolean cua_parked_take(CuaParked *parked, guint64 stack, guint32 tail, CuaParkedCall *call);
