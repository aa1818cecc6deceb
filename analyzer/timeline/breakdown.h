/* An amount of time, split by category. */
#pragma once
#include <glib.h>

#include "format/category.h"
#include "format/compare.h"
#include "format/units.h"

typedef struct {
    guint64 ns[CUA_CATEGORY_COUNT];
} CuaBreakdown;

void cua_breakdown_add(CuaBreakdown *sum, const CuaBreakdown *part);
guint64 cua_breakdown_total(const CuaBreakdown *breakdown);
CuaCategory cua_breakdown_largest(const CuaBreakdown *breakdown);
/* Fills `order` with the categories, largest first, and returns how many of them are not 0. */
guint cua_breakdown_rank(const CuaBreakdown *breakdown, CuaCategory order[CUA_CATEGORY_COUNT]);
