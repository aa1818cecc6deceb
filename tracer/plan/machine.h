/* What the planner needs from a machine: instructions taken apart, and new ones put together. */
#pragma once

#if defined(__x86_64__)
#include "tracer/plan/x86_64/emit.h"
#include "tracer/plan/x86_64/instruction.h"
#else
#error "the planner has no back end for this machine"
#endif
