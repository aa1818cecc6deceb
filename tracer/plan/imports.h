/* The instructions by which a module calls through one of its GOT slots. */
#pragma once
#include "tracer/plan/code.h"
#include "tracer/plan/scan.h"

/* Whether `hit`, a reference to a slot, is one that may be turned to a gate: a jump or call through
 * the slot, or a load into a register that is only called. Sets `site` to the instruction. */
gboolean cua_imports_site(CuaCode *code, const CuaScanHit *hit, CuaInstruction *site);
/* If `site` is a jump, the first address from which nothing but a marker leads up to it; else 0. */
guint64 cua_imports_stub(CuaCode *code, const CuaInstruction *site);
