/* The first look at every function of a plan. It decodes them whole, which is most of the work for
 * a long list, and no function depends on another, so a long list is shared among threads. */
#pragma once
#include "tracer/plan/draft.h"

/* Fills the entry of each target that is a function, or else gives its probe a reason. */
void cua_study_targets(const CuaDraft *draft, const CuaPlanTarget *targets, gsize count,
                       CuaEntry *entries, CuaPlanProbe *probes);
