/* Hands each stop to the part that deals with it, and brings all tracees to a halt on request. */
#pragma once
#include "tracer/ptrace/tracee.h"

void cua_dispatch(CuaPtracer *ptracer, const CuaStop *stop);
/* Takes in new tasks whose parents have not reported them for a long time. */
void cua_dispatch_strangers(CuaPtracer *ptracer);

/* Goes on serving until no tracee can run an instruction. Each is then `frozen` and settled, with
 * no trap on its way; or else it is held up in the kernel, and stops when it comes out. */
void cua_dispatch_freeze(CuaPtracer *ptracer);
void cua_dispatch_thaw(CuaPtracer *ptracer);
