#include "format/merger.h"

#include "format/binary/fields.h"
#include "format/joiner.h"
#include "format/merge_plan.h"
#include "format/schema.h"

/* The records that have one content. Those of one input stay apart, like two static functions of
 * the same name; the nth of a later input is the nth of an earlier one. */
typedef struct {
    GArray *ids;
    guint input;
    guint used; /* by that input */
} Equals;

struct CuaMerger {
    CuaSink sink;
    CuaSink *target;
    const GArray *inputs;
    guint index;
    guint64 shift_ns;
    CuaEnd end;
    CuaJoiner *joiner;

    GArray *ids[CUA_SPACE_COUNT]; /* the current input's ids, as the merged stream has them */
    guint32 counts[CUA_SPACE_COUNT];
    GHashTable *equals; /* by encoded record */
    GArray *steps;
    GArray *functions;
};

static void put_run(CuaMerger *merger)
{
    const CuaMergeInput *first = cua_merge_input(merger->inputs, 0);
    CuaEvent event = {CUA_EVENT_RUN, .run = *first->run};
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < merger->inputs->len; i++) {
        const CuaRun *run = cua_merge_input(merger->inputs, i)->run;
        event.run.flags |= run->flags & (CUA_RUN_WAITS | CUA_RUN_CALLS);
        event.run.threshold_ns = MAX(event.run.threshold_ns, run->threshold_ns);
        cua_merge_add_parts(parts, run);
    }
    event.run.start_ns += first->shift_ns;
    event.run.parts = (CuaStrings){(const char *const *)parts->pdata, parts->len};
    merger->target->put(merger->target, &event);
}

/* When the next input starts, if it is a segment of the same recording. */
static guint64 next_cut_ns(const CuaMerger *merger)
{
    if (merger->index + 1 == merger->inputs->len)
        return CUA_NO_CUT;
    const CuaMergeInput *current = cua_merge_input(merger->inputs, merger->index);
    const CuaMergeInput *next = current + 1;
    if (!g_str_equal(current->run->id, next->run->id))
        return CUA_NO_CUT;
    return next->run->start_ns + next->shift_ns;
}

static void start_input(CuaMerger *merger)
{
    if (merger->index == 0)
        put_run(merger);
    merger->shift_ns = cua_merge_input(merger->inputs, merger->index)->shift_ns;
    for (guint i = 0; i < CUA_SPACE_COUNT; i++)
        g_array_set_size(merger->ids[i], 1);
    cua_joiner_start_segment(merger->joiner, next_cut_ns(merger));
}

static void end_input(CuaMerger *merger, const CuaEnd *end)
{
    cua_joiner_release(merger->joiner);
    merger->end.end_ns = MAX(merger->end.end_ns, end->end_ns);
    merger->end.lost_events += end->lost_events;
    merger->end.clamped_times += end->clamped_times;
    merger->end.truncated |= end->truncated;
    if (++merger->index == merger->inputs->len)
        merger->target->put(merger->target, &(CuaEvent){CUA_EVENT_END, .end = merger->end});
}

static guint32 merged_id(const CuaMerger *merger, CuaIdSpace space, guint64 id)
{
    return g_array_index(merger->ids[space], guint32, id);
}

static void translate_steps(CuaMerger *merger, CuaCalls *calls)
{
    g_array_set_size(merger->steps, calls->count);
    CuaStep *steps = (CuaStep *)merger->steps->data;
    for (guint32 i = 0; i < calls->count; i++) {
        CuaStep step = calls->steps[i];
        step.site = merged_id(merger, CUA_SPACE_SITE, step.site);
        if (cua_step_schemas[step.kind].has_time)
            step.value += merger->shift_ns;
        else if (step.kind == CUA_STEP_STACK)
            step.value = merged_id(merger, CUA_SPACE_FRAME, step.value);
        steps[i] = step;
    }
    calls->steps = steps;
}

static void translate(CuaMerger *merger, CuaEvent *event)
{
    CUA_FOR_FIELDS (field, event->kind) {
        if (field->type == CUA_FIELD_INSTANT) {
            CUA_FIELD(guint64, event, field) += merger->shift_ns;
        } else if (field->type == CUA_FIELD_REFERENCE) {
            guint32 *id = &CUA_FIELD(guint32, event, field);
            *id = merged_id(merger, field->space, *id);
        } else if (field->type == CUA_FIELD_REFERENCES) {
            CuaIds *ids = &CUA_FIELD(CuaIds, event, field);
            guint32 *items = (guint32 *)g_array_set_size(merger->functions, ids->count)->data;
            for (guint32 i = 0; i < ids->count; i++)
                items[i] = merged_id(merger, field->space, ids->items[i]);
            ids->items = items;
        }
    }
    if (event->kind == CUA_EVENT_CALLS)
        translate_steps(merger, &event->calls);
}

static void free_equals(gpointer data)
{
    g_array_unref(((Equals *)data)->ids);
    g_free(data);
}

/* Returns the id of an earlier input's equal record; or else 0, and enters `new_id` for it. */
static guint32 find_equal(CuaMerger *merger, const CuaEvent *event, guint32 new_id)
{
    GString *encoded = g_string_new(NULL);
    cua_varint_append(encoded, event->kind);
    cua_fields_encode(event, encoded);
    g_autoptr(GBytes) key = g_string_free_to_bytes(encoded);
    Equals *equals = g_hash_table_lookup(merger->equals, key);
    if (!equals) {
        equals = g_new0(Equals, 1);
        equals->ids = g_array_new(FALSE, FALSE, sizeof(guint32));
        g_hash_table_insert(merger->equals, g_steal_pointer(&key), equals);
    }
    if (equals->input != merger->index)
        *equals = (Equals){equals->ids, merger->index, 0};
    if (equals->used++ < equals->ids->len)
        return g_array_index(equals->ids, guint32, equals->used - 1);
    g_array_append_val(equals->ids, new_id);
    return 0;
}

/* Gives the record its merged id, and returns whether that is a new one. */
static gboolean define(CuaMerger *merger, CuaEvent *event, const CuaField *field)
{
    guint32 *id = &CUA_FIELD(guint32, event, field);
    guint32 *count = &merger->counts[field->space];
    *id = 0;
    guint32 known = field->space <= CUA_SPACE_THREAD ? cua_joiner_find(merger->joiner, event)
                                                     : find_equal(merger, event, *count + 1);
    *id = known ? known : ++*count;
    g_array_append_val(merger->ids[field->space], *id);
    return !known;
}

static gboolean is_news(CuaMerger *merger, CuaEvent *event)
{
    if (event->kind == CUA_EVENT_NOTE || event->kind == CUA_EVENT_UNPROBED)
        return !find_equal(merger, event, 1);
    const CuaField *id = cua_schema_id_field(event->kind);
    return !id || define(merger, event, id);
}

static void put(CuaSink *sink, const CuaEvent *original)
{
    CuaMerger *merger = (CuaMerger *)sink;
    if (original->kind == CUA_EVENT_RUN) {
        start_input(merger);
        return;
    }
    CuaEvent event = *original;
    translate(merger, &event);
    if (event.kind == CUA_EVENT_END)
        end_input(merger, &event.end);
    else if (is_news(merger, &event))
        cua_joiner_put(merger->joiner, &event);
}

CuaMerger *cua_merger_new(const GArray *inputs, CuaSink *sink)
{
    CuaMerger *merger = g_new0(CuaMerger, 1);
    merger->sink.put = put;
    merger->target = sink;
    merger->inputs = inputs;
    merger->joiner = cua_joiner_new(sink);
    for (guint i = 0; i < CUA_SPACE_COUNT; i++)
        merger->ids[i] = g_array_new(FALSE, TRUE, sizeof(guint32));
    merger->equals = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                           (GDestroyNotify)g_bytes_unref, free_equals);
    merger->steps = g_array_new(FALSE, FALSE, sizeof(CuaStep));
    merger->functions = g_array_new(FALSE, FALSE, sizeof(guint32));
    return merger;
}

CuaSink *cua_merger_sink(CuaMerger *merger)
{
    return &merger->sink;
}

void cua_merger_free(CuaMerger *merger)
{
    cua_joiner_free(merger->joiner);
    for (guint i = 0; i < CUA_SPACE_COUNT; i++)
        g_array_unref(merger->ids[i]);
    g_hash_table_unref(merger->equals);
    g_array_unref(merger->steps);
    g_array_unref(merger->functions);
    g_free(merger);
}
