/* Which functions need their real return address?
 *
 * One that reads it does, and so does one that may hand it on by a tail call. Within the file the
 * code decides; what lies behind an import is known by its name only. */
#pragma once
#include "tracer/plan/walk.h"

typedef struct CuaReturns CuaReturns;

CuaReturns *cua_returns_new(CuaCode *code);
void cua_returns_free(CuaReturns *returns);

/* For the function at `address`, of which `walk` was made. */
gboolean cua_returns_needed(CuaReturns *returns, guint64 address, const CuaWalk *walk);
gboolean cua_returns_needed_by_name(const char *name);
