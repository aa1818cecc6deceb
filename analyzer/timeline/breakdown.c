#include "analyzer/timeline/breakdown.h"

void cua_breakdown_add(CuaBreakdown *sum, const CuaBreakdown *part)
{
    for (int i = 0; i < CUA_CATEGORY_COUNT; i++)
        sum->ns[i] += part->ns[i];
}

guint64 cua_breakdown_total(const CuaBreakdown *breakdown)
{
    guint64 total_ns = 0;
    for (int i = 0; i < CUA_CATEGORY_COUNT; i++)
        total_ns += breakdown->ns[i];
    return total_ns;
}

CuaCategory cua_breakdown_largest(const CuaBreakdown *breakdown)
{
    CuaCategory largest = CUA_OTHER;
    for (CuaCategory i = 0; i < CUA_CATEGORY_COUNT; i++)
        if (breakdown->ns[i] > breakdown->ns[largest])
            largest = i;
    return largest;
}

guint cua_breakdown_rank(const CuaBreakdown *breakdown, CuaCategory order[CUA_CATEGORY_COUNT])
{
    guint used = 0;
    for (CuaCategory i = 0; i < CUA_CATEGORY_COUNT; i++) {
        guint place = i;
        for (; place > 0 && breakdown->ns[order[place - 1]] < breakdown->ns[i]; place--)
            order[place] = order[place - 1];
        order[place] = i;
        used += breakdown->ns[i] > 0;
    }
    return used;
}
