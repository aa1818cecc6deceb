/* The part of taking in a held process that has to wait until its probes have been written. */
#pragma once
#include "tracer/ptrace/tracee.h"

/* Starts to guard SIGTRAP in the processes that are newly held. */
void cua_seize_finish_holds(CuaPtracer *ptracer);
