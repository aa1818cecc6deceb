/* The sentence that leads a diff. */
#include "analyzer/diff/changes.h"
#include "analyzer/report/words.h"
#include "analyzer/text.h"

/* How far a figure moved in a direction, 1 or -1. A wait for work is a poorer explanation than
 * anything else, as it grows whenever another thread is held up. */
static guint64 weight_ns(const CuaChange *change, int direction)
{
    if (direction > 0 ? change->delta_ns <= 0 : change->delta_ns >= 0)
        return 0;
    return cua_change_size_ns(change) / (change->measure->idle ? 2 : 1);
}

/* `category` is CUA_CATEGORY_COUNT for any. */
static const CuaChange *largest(const CuaChanges *changes, CuaMeasureKind kind,
                                CuaCategory category, int direction)
{
    const CuaChange *best = NULL;
    guint64 best_ns = 0;
    for (guint i = 0; i < changes->changes[kind]->len; i++) {
        const CuaChange *change = &g_array_index(changes->changes[kind], CuaChange, i);
        CuaCategory own = change->measure->category;
        if (own == CUA_RUNQUEUE || (category != CUA_CATEGORY_COUNT && own != category) ||
            weight_ns(change, direction) <= best_ns)
            continue;
        best = change;
        best_ns = weight_ns(change, direction);
    }
    return best;
}

/* Of the functions that moved about as far as the largest, the innermost. */
static const CuaChange *moved_function(const CuaChanges *changes, int direction)
{
    const CuaChange *best = largest(changes, CUA_MEASURE_API, CUA_CATEGORY_COUNT, direction);
    if (!best)
        return NULL;
    guint64 least_ns = cua_change_size_ns(best) / 4 * 3;
    const GArray *apis = changes->changes[CUA_MEASURE_API];
    for (guint i = 0; i < apis->len; i++) {
        const CuaChange *api = &g_array_index(apis, CuaChange, i);
        if (weight_ns(api, direction) > least_ns &&
            api->measure->total_ns < best->measure->total_ns)
            best = api;
    }
    return best;
}

static void append_function(GString *cause, const CuaChange *api)
{
    g_autofree char *name = cua_words_function(api->measure->name);
    if (!strstr(cause->str, name))
        g_string_append_printf(cause, "%s%s", cause->len ? ", inside " : "", name);
}

static void explain_wall(const CuaChanges *changes, GString *lead, GString *cause)
{
    const CuaChange *wall = cua_changes_wall(changes);
    int direction = wall->delta_ns > 0 ? 1 : -1;
    guint64 size_ns = cua_change_size_ns(wall);
    g_string_append_printf(lead, "%s %s", cua_text_duration(size_ns).text,
                           direction > 0 ? "slower" : "faster");

    CuaMeasureKind kind =
        changes->flags & CUA_RUN_ATTACHED ? CUA_MEASURE_HOTSPOT : CUA_MEASURE_CATEGORY;
    const CuaChange *part = largest(changes, kind, CUA_CATEGORY_COUNT, direction);
    const CuaChange *api = moved_function(changes, direction);
    if (part) {
        CuaCategory category = part->measure->category;
        size_ns = MIN(size_ns, cua_change_size_ns(part));
        g_string_append_printf(lead, "; %s of that is %s", cua_text_duration(size_ns).text,
                               cua_category_activity(category));
        const CuaChange *hotspot = largest(changes, CUA_MEASURE_HOTSPOT, category, direction);
        if (hotspot)
            g_string_append(cause, hotspot->measure->detail);
        if (api && cua_change_size_ns(api) > size_ns / 2)
            append_function(cause, api);
    } else if (api && api->significant) {
        g_string_append_printf(lead, "; %s of that is in one function",
                               cua_text_duration(MIN(size_ns, cua_change_size_ns(api))).text);
        append_function(cause, api);
    }
}

static const CuaChange *first_regression(const CuaChanges *changes, CuaMeasureKind kind)
{
    const GArray *all = changes->changes[kind];
    const CuaChange *first = all->len ? &g_array_index(all, CuaChange, 0) : NULL;
    return first && first->regressed ? first : NULL;
}

/* Segments of one length, or a loss in one place and a gain in another, leave the wall time be. */
static void explain_parts(const CuaChanges *changes, GString *lead, GString *cause)
{
    const CuaChange *wall = cua_changes_wall(changes);
    const CuaChange *api = first_regression(changes, CUA_MEASURE_API);
    const CuaChange *phase = first_regression(changes, CUA_MEASURE_PHASE);
    const CuaChange *hotspot = largest(changes, CUA_MEASURE_HOTSPOT, CUA_CATEGORY_COUNT, 1);
    guint64 notable_ns = phase || api ? 0 : wall->ns[CUA_DIFF_BASE] / 10;
    if (hotspot && (!hotspot->significant || cua_change_size_ns(hotspot) < notable_ns))
        hotspot = NULL;

    g_string_append_printf(lead, "%s (%s, was %s)",
                           wall->significant ? "Little change in wall time"
                                             : "No change in wall time beyond noise",
                           cua_text_duration(wall->ns[CUA_DIFF_NEW]).text,
                           cua_text_duration(wall->ns[CUA_DIFF_BASE]).text);
    if (phase)
        g_string_append_printf(lead, ", but the %s phase takes %s longer", phase->measure->name,
                               cua_text_duration(cua_change_size_ns(phase)).text);
    if (hotspot) {
        g_string_append_printf(lead, "%s %s more goes to %s", phase ? ";" : ", but",
                               cua_text_duration(cua_change_size_ns(hotspot)).text,
                               cua_category_activity(hotspot->measure->category));
        g_string_append(cause, hotspot->measure->detail);
        if (api)
            append_function(cause, api);
    } else if (api) {
        g_string_append_printf(lead, "%s %s more goes to one function", phase ? ";" : ", but",
                               cua_text_duration(cua_change_size_ns(api)).text);
        append_function(cause, api);
    }
}

/* The length of a service's segment is the recorder's choice, and may say nothing. */
static gboolean wall_leads(const CuaChanges *changes)
{
    const CuaChange *wall = cua_changes_wall(changes);
    const CuaChange *hotspot = largest(changes, CUA_MEASURE_HOTSPOT, CUA_CATEGORY_COUNT, 1);
    if (changes->flags & CUA_RUN_ATTACHED && hotspot && !wall->regressed &&
        cua_change_size_ns(hotspot) / 4 > cua_change_size_ns(wall))
        return FALSE;
    return wall->significant;
}

void cua_changes_explain(CuaChanges *changes)
{
    GString *lead = g_string_new(NULL), *cause = g_string_new(NULL);
    if (wall_leads(changes))
        explain_wall(changes, lead, cause);
    else
        explain_parts(changes, lead, cause);
    changes->lead = g_string_free(lead, FALSE);
    changes->cause = g_string_free(cause, FALSE);
}
