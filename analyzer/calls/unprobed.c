#include "analyzer/calls/unprobed.h"

#include "format/compare.h"

static void clear_reason(void *data)
{
    g_ptr_array_unref(((CuaUnprobedReason *)data)->functions);
}

static int compare_reasons(const void *left, const void *right)
{
    guint a = ((const CuaUnprobedReason *)left)->functions->len;
    guint b = ((const CuaUnprobedReason *)right)->functions->len;
    return CUA_COMPARE(b, a);
}

GArray *cua_unprobed_by_reason(const CuaNames *names)
{
    GArray *reasons = g_array_new(FALSE, FALSE, sizeof(CuaUnprobedReason));
    g_array_set_clear_func(reasons, clear_reason);
    g_autoptr(GHashTable) lists = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < names->unprobed->len; i++) {
        CuaUnprobed *unprobed = &g_array_index(names->unprobed, CuaUnprobed, i);
        CuaUnprobedReason reason = {unprobed->reason, g_hash_table_lookup(lists, unprobed->reason)};
        if (!reason.functions) {
            reason.functions = g_ptr_array_new();
            g_hash_table_insert(lists, (void *)reason.reason, reason.functions);
            g_array_append_val(reasons, reason);
        }
        g_ptr_array_add(reason.functions, unprobed);
    }
    g_array_sort(reasons, compare_reasons);
    return reasons;
}
