/* A sink that hands its events to another one on a thread of its own, so that two consumers of a
 * stream each get a core. Only a few batches are ever in flight. */
#pragma once
#include "format/event.h"

typedef struct CuaRelay CuaRelay;

CuaRelay *cua_relay_new(CuaSink *target);
CuaSink *cua_relay_sink(CuaRelay *relay);
/* Returns when the target has got every event. */
void cua_relay_finish(CuaRelay *relay);
