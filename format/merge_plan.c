#include "format/merge_plan.h"

#include "format/compare.h"
#include "format/trace.h"

void cua_merge_add_parts(GPtrArray *parts, const CuaRun *run)
{
    for (guint32 i = 0; i < run->parts.count; i++)
        g_ptr_array_add(parts, g_strdup(run->parts.items[i]));
    if (run->parts.count == 0)
        g_ptr_array_add(parts, g_strdup_printf("%s@%" G_GUINT64_FORMAT, run->id, run->start_ns));
}

static int by_most_parts(const void *a, const void *b)
{
    guint32 left = ((const CuaMergeInput *)a)->run->parts.count;
    guint32 right = ((const CuaMergeInput *)b)->run->parts.count;
    return CUA_COMPARE(right, left);
}

static gboolean drop_repeats(GArray *inputs, GError **error)
{
    g_autoptr(GHashTable) holders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_array_sort(inputs, by_most_parts);
    guint kept = 0;
    for (guint i = 0; i < inputs->len; i++) {
        const CuaMergeInput *input = cua_merge_input(inputs, i);
        g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
        cua_merge_add_parts(parts, input->run);
        const char *holder = NULL;
        guint repeats = 0;
        for (guint j = 0; j < parts->len; j++) {
            const char *found = g_hash_table_lookup(holders, parts->pdata[j]);
            holder = found ? found : holder;
            repeats += found != NULL;
        }
        if (repeats == parts->len)
            continue;
        if (repeats > 0) {
            g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_LIMIT,
                        "%s and %s were merged from some of the same traces, which would count "
                        "twice; give the original traces instead",
                        holder, input->name);
            return FALSE;
        }
        for (guint j = 0; j < parts->len; j++)
            g_hash_table_insert(holders, g_strdup(parts->pdata[j]), (void *)input->name);
        g_array_index(inputs, CuaMergeInput, kept++) = *input;
    }
    g_array_set_size(inputs, kept);
    return TRUE;
}

static int by_wall_clock(const void *a, const void *b)
{
    guint64 left = ((const CuaMergeInput *)a)->run->realtime_ns;
    guint64 right = ((const CuaMergeInput *)b)->run->realtime_ns;
    return CUA_COMPARE(left, right);
}

static int by_start(const void *a, const void *b)
{
    const CuaMergeInput *left = a, *right = b;
    guint64 left_ns = left->run->start_ns + left->shift_ns;
    guint64 right_ns = right->run->start_ns + right->shift_ns;
    return CUA_COMPARE(left_ns, right_ns);
}

static int by_recording(const void *a, const void *b, void *places)
{
    const CuaMergeInput *left = a, *right = b;
    guint left_place = GPOINTER_TO_UINT(g_hash_table_lookup(places, left->run->id));
    guint right_place = GPOINTER_TO_UINT(g_hash_table_lookup(places, right->run->id));
    return left_place != right_place ? CUA_COMPARE(left_place, right_place) : by_start(a, b);
}

/* Only neighbours can be joined, so each recording's segments follow its first. */
static void sort_inputs(GArray *inputs)
{
    g_array_sort(inputs, by_start);
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = inputs->len; i-- > 0;)
        g_hash_table_insert(places, (void *)cua_merge_input(inputs, i)->run->id,
                            GUINT_TO_POINTER(i));
    g_array_sort_with_data(inputs, by_recording, places);
}

/* The earliest trace gives the timeline. Each other boot is placed by its earliest trace. */
static gboolean align_clocks(GArray *inputs, GError **error)
{
    g_array_sort(inputs, by_wall_clock);
    const CuaMergeInput *first = cua_merge_input(inputs, 0);
    g_autoptr(GHashTable) boots = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < inputs->len; i++) {
        CuaMergeInput *input = &g_array_index(inputs, CuaMergeInput, i);
        const CuaRun *run = input->run;
        const char *boot = *run->boot_id ? run->boot_id : run->id;
        const CuaMergeInput *anchor = g_hash_table_lookup(boots, boot);
        guint64 later_ns = anchor ? 0 : run->realtime_ns - first->run->realtime_ns;
        input->shift_ns =
            anchor ? anchor->shift_ns : first->run->start_ns + later_ns - run->start_ns;
        if (later_ns >= CUA_TIME_LIMIT_NS || run->start_ns + input->shift_ns >= CUA_TIME_LIMIT_NS) {
            g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_LIMIT,
                        "the clocks of %s and %s are too far apart for one timeline; "
                        "read them one at a time",
                        first->name, input->name);
            return FALSE;
        }
        if (!anchor)
            g_hash_table_insert(boots, (void *)boot, input);
    }
    sort_inputs(inputs);
    return TRUE;
}

gboolean cua_merge_plan(GArray *inputs, GError **error)
{
    return drop_repeats(inputs, error) && (inputs->len == 1 || align_clocks(inputs, error));
}
