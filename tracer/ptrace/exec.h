/* A tracee has replaced its image: it is recorded on, with new probes, or let go. */
#pragma once
#include "tracer/ptrace/tracee.h"

/* Takes an exec event, which comes under the process's id whichever thread made the call. Resumes
 * or detaches the tracee. */
void cua_exec_take(CuaPtracer *ptracer, const CuaStop *stop);
