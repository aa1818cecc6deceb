#include "format/segment.h"

typedef enum { ABSENT, PRESENT, ENDED } Presence;

CuaSegment *cua_segment_new(CuaTraceWriter *writer, const CuaDefinitions *definitions,
                            guint64 start_ns)
{
    CuaSegment *segment = g_new(CuaSegment, 1);
    *segment = (CuaSegment){.writer = writer,
                            .file = cua_trace_writer_sink(writer),
                            .definitions = definitions,
                            .start_ns = start_ns,
                            .end_ns = G_MAXUINT64,
                            .latest_ns = start_ns};
    for (guint i = 0; i < CUA_SPACE_COUNT; i++)
        segment->ids[i] = g_hash_table_new(NULL, NULL);
    return segment;
}

gboolean cua_segment_close(CuaSegment *segment, GError **error)
{
    gboolean is_whole = cua_trace_writer_close(segment->writer, error);
    for (guint i = 0; i < CUA_SPACE_COUNT; i++)
        g_hash_table_unref(segment->ids[i]);
    g_free(segment);
    return is_whole;
}

static Presence presence(const CuaSegment *segment, CuaIdSpace space, guint32 id)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(segment->ids[space], GUINT_TO_POINTER(id)));
}

static void set_presence(CuaSegment *segment, CuaIdSpace space, guint32 id, Presence value)
{
    g_hash_table_insert(segment->ids[space], GUINT_TO_POINTER(id), GUINT_TO_POINTER(value));
}

/* Returns whether the segment has `id`, after writing its definition if there is one. */
static gboolean provide(CuaSegment *segment, CuaIdSpace space, guint32 id)
{
    if (presence(segment, space, id) != ABSENT)
        return TRUE;
    const GPtrArray *known = segment->definitions->of[space];
    const CuaEvent *definition = id < known->len ? known->pdata[id] : NULL;
    if (definition)
        cua_segment_put(segment, definition);
    return definition != NULL;
}

static void place(CuaSegment *segment, guint64 *time_ns)
{
    *time_ns = CLAMP(*time_ns, segment->start_ns, segment->end_ns);
    segment->latest_ns = MAX(segment->latest_ns, *time_ns);
}

/* Returns FALSE if the record belongs to a task that the segment does not have. */
static gboolean fit_field(CuaSegment *segment, CuaEvent *event, const CuaField *field)
{
    if (field->type == CUA_FIELD_INSTANT) {
        place(segment, &CUA_FIELD(guint64, event, field));
    } else if (field->type == CUA_FIELD_REFERENCES) {
        const CuaIds *ids = &CUA_FIELD(CuaIds, event, field);
        for (guint32 i = 0; i < ids->count; i++)
            provide(segment, field->space, ids->items[i]);
    } else if (field->type == CUA_FIELD_REFERENCE) {
        guint32 *id = &CUA_FIELD(guint32, event, field);
        if (field->rule == CUA_REFERENCE_OWNER)
            return presence(segment, field->space, *id) == PRESENT;
        if (!provide(segment, field->space, *id))
            *id = 0;
        return *id != 0 || field->rule == CUA_REFERENCE_OPTIONAL;
    }
    return TRUE;
}

static void fit_steps(CuaSegment *segment, CuaStep *steps, guint32 count)
{
    for (CuaStep *step = steps; step < steps + count; step++) {
        if (cua_step_schemas[step->kind].has_site)
            provide(segment, CUA_SPACE_SITE, step->site);
        if (cua_step_schemas[step->kind].has_time)
            place(segment, &step->value);
        if (step->kind == CUA_STEP_STACK)
            provide(segment, CUA_SPACE_FRAME, (guint32)step->value);
    }
}

/* The part of `total`, which is spread over [start_ns, end_ns), that falls into the segment. The
 * parts of adjacent segments add up exactly. */
static guint64 share(const CuaSegment *segment, guint64 total, guint64 start_ns, guint64 end_ns)
{
    if (start_ns == end_ns)
        return total;
    unsigned __int128 from = CLAMP(segment->start_ns, start_ns, end_ns) - start_ns;
    unsigned __int128 to = CLAMP(segment->end_ns, start_ns, end_ns) - start_ns;
    return (guint64)(to * total / (end_ns - start_ns) - from * total / (end_ns - start_ns));
}

static gboolean overlaps(const CuaSegment *segment, guint64 start_ns, guint64 end_ns)
{
    return start_ns < segment->end_ns && end_ns > segment->start_ns;
}

static gboolean cut_wait(CuaSegment *segment, CuaWait *wait)
{
    guint64 start_ns = wait->start_ns, end_ns = start_ns + wait->duration_ns;
    if (!overlaps(segment, start_ns, end_ns))
        return FALSE;
    if (start_ns < segment->start_ns)
        wait->flags |= CUA_WAIT_CONTINUED;
    wait->cpu_ns = share(segment, wait->cpu_ns, start_ns, end_ns);
    place(segment, &end_ns);
    wait->duration_ns = end_ns - MAX(start_ns, segment->start_ns);
    return TRUE;
}

static gboolean cut_slice(const CuaSegment *segment, CuaSlice *slice)
{
    for (guint i = 0; i < CUA_CATEGORY_COUNT; i++) {
        slice->ns[i] = share(segment, slice->ns[i], slice->start_ns, slice->end_ns);
        slice->counts[i] = share(segment, slice->counts[i], slice->start_ns, slice->end_ns);
    }
    return overlaps(segment, slice->start_ns, slice->end_ns);
}

void cua_segment_put(CuaSegment *segment, const CuaEvent *original)
{
    CuaEvent event = *original;
    if ((event.kind == CUA_EVENT_WAIT && !cut_wait(segment, &event.wait)) ||
        (event.kind == CUA_EVENT_SLICE && !cut_slice(segment, &event.slice)))
        return;
    CUA_FOR_FIELDS (field, event.kind) {
        if (!fit_field(segment, &event, field))
            return;
    }
    g_autofree CuaStep *steps = NULL;
    if (event.kind == CUA_EVENT_CALLS) {
        event.calls.steps = steps = g_memdup2(event.calls.steps, event.calls.count * sizeof *steps);
        fit_steps(segment, steps, event.calls.count);
    }

    const CuaField *id = cua_schema_id_field(event.kind);
    if (id)
        set_presence(segment, id->space, CUA_FIELD(guint32, &event, id), PRESENT);
    if (event.kind == CUA_EVENT_THREAD_END)
        set_presence(segment, CUA_SPACE_THREAD, event.thread_end.thread, ENDED);
    if (event.kind == CUA_EVENT_PROCESS_END)
        set_presence(segment, CUA_SPACE_PROCESS, event.process_end.process, ENDED);
    segment->file->put(segment->file, &event);
    if (segment->observer)
        segment->observer->put(segment->observer, &event);
}

void cua_segment_end(CuaSegment *segment)
{
    guint64 end_ns = segment->end_ns;
    g_autoptr(GList) threads = g_hash_table_get_keys(segment->ids[CUA_SPACE_THREAD]);
    for (const GList *id = threads; id; id = id->next)
        cua_segment_put(segment,
                        &(CuaEvent){CUA_EVENT_THREAD_END,
                                    .thread_end = {GPOINTER_TO_UINT(id->data), end_ns, ""}});
    g_autoptr(GList) processes = g_hash_table_get_keys(segment->ids[CUA_SPACE_PROCESS]);
    for (const GList *id = processes; id; id = id->next)
        cua_segment_put(segment, &(CuaEvent){CUA_EVENT_PROCESS_END,
                                             .process_end = {.process = GPOINTER_TO_UINT(id->data),
                                                             .flags = CUA_EXIT_RELEASED,
                                                             .end_ns = end_ns}});
    cua_segment_put(segment, &(CuaEvent){CUA_EVENT_END, .end = {.end_ns = end_ns}});
}
