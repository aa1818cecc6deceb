#include "format/validator.h"

#include "format/schema.h"

/* The ids of a file. Those up to `identical` keep their numbers, which in most files is all. */
typedef struct {
    guint32 count;
    guint32 identical;
    GHashTable *renumbered;
} Ids;

/* The life of a process or a thread, so far. */
typedef struct {
    guint64 start_ns;
    guint64 latest_ns;
    gboolean has_ended;
    guint32 process;     /* of a thread */
    guint32 next_thread; /* a list of a process's threads, from the process on */
    gint64 depth;
    guint64 step_ns;
    guint64 wait_ns; /* where the last span of each kind ended */
    guint64 load_ns;
    guint64 slice_ns;
    guint64 exec_ns;
    guint64 phase_ns;
} Life;

/* A thread cannot nest deeper than this on any real stack, and analyzers keep every open frame. */
enum { MAX_DEPTH = 1 << 24 };

struct CuaValidator {
    CuaSink *sink;
    const CuaBatchSummary *summary;
    guint64 shift_ns;
    Ids ids[CUA_SPACE_COUNT];
    GArray *lives[CUA_SPACE_THREAD + 1];
    gboolean has_started;
    gboolean has_ended;
    gboolean truncated;
    Life run;
    guint64 clamped_times;
};

CuaValidator *cua_validator_new(CuaSink *sink, const CuaBatchSummary *summary, guint64 shift_ns)
{
    CuaValidator *validator = g_new0(CuaValidator, 1);
    validator->sink = sink;
    validator->summary = summary;
    validator->shift_ns = shift_ns;
    for (guint i = 0; i < CUA_SPACE_COUNT; i++)
        validator->ids[i].renumbered = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < G_N_ELEMENTS(validator->lives); i++) {
        validator->lives[i] = g_array_new(FALSE, TRUE, sizeof(Life));
        g_array_set_size(validator->lives[i], 1);
    }
    return validator;
}

void cua_validator_free(CuaValidator *validator)
{
    for (guint i = 0; i < CUA_SPACE_COUNT; i++)
        g_hash_table_unref(validator->ids[i].renumbered);
    for (guint i = 0; i < G_N_ELEMENTS(validator->lives); i++)
        g_array_unref(validator->lives[i]);
    g_free(validator);
}

static Life *life_of(const CuaValidator *validator, CuaIdSpace space, guint32 id)
{
    return &g_array_index(validator->lives[space], Life, id);
}

/* Returns the new number of `id`, or 0 if it was never defined. */
static guint32 find_id(const Ids *ids, guint64 id)
{
    if (id <= ids->identical)
        return id;
    return GPOINTER_TO_UINT(g_hash_table_lookup(ids->renumbered, GSIZE_TO_POINTER(id)));
}

static gboolean define_id(Ids *ids, guint32 *id)
{
    if (*id == 0 || find_id(ids, *id))
        return FALSE;
    if (ids->identical == ids->count++ && *id == ids->count)
        ids->identical++;
    else
        g_hash_table_insert(ids->renumbered, GUINT_TO_POINTER(*id), GUINT_TO_POINTER(ids->count));
    *id = ids->count;
    return TRUE;
}

/* The checks below return what is wrong, or NULL. */

static const char *check_reference(CuaValidator *validator, const CuaField *field, guint32 *id)
{
    if (*id == 0)
        return field->rule == CUA_REFERENCE_OPTIONAL ? NULL : "is missing";
    *id = find_id(&validator->ids[field->space], *id);
    if (*id == 0)
        return "was never defined";
    if (field->rule == CUA_REFERENCE_OWNER && life_of(validator, field->space, *id)->has_ended)
        return "has already ended";
    return NULL;
}

static const char *check_times(const guint64 *times_ns, guint count)
{
    for (guint i = 0; i < count; i++)
        if (times_ns[i] >= CUA_TIME_LIMIT_NS)
            return "is out of range";
    return NULL;
}

static const char *check_field(CuaValidator *validator, CuaEvent *event, const CuaField *field)
{
    switch (field->type) {
    case CUA_FIELD_BOOLEAN:
        CUA_FIELD(guint32, event, field) = CUA_FIELD(guint32, event, field) != 0;
        return NULL;
    case CUA_FIELD_CHOICE:
        if (CUA_FIELD(guint32, event, field) >= g_strv_length((char **)field->choices))
            return "is out of range";
        return NULL;
    case CUA_FIELD_REFERENCE:
        return check_reference(validator, field, &CUA_FIELD(guint32, event, field));
    case CUA_FIELD_REFERENCES: {
        const CuaIds *ids = &CUA_FIELD(CuaIds, event, field);
        const char *fault = NULL;
        for (guint32 i = 0; i < ids->count && !fault; i++)
            fault = check_reference(validator, field, (guint32 *)&ids->items[i]);
        return fault;
    }
    case CUA_FIELD_INSTANT:
    case CUA_FIELD_DURATION:
        return check_times(&CUA_FIELD(guint64, event, field), 1);
    case CUA_FIELD_CATEGORIES:
        return check_times(&CUA_FIELD(guint64, event, field), CUA_CATEGORY_COUNT);
    default:
        return NULL;
    }
}

static gboolean bad_field(const CuaEvent *event, const char *name, const char *fault,
                          GError **error)
{
    return cua_trace_damaged(error, "in a record of type %s, '%s' %s",
                             cua_record_schemas[event->kind].name, name, fault);
}

static gboolean check_fields(CuaValidator *validator, CuaEvent *event, GError **error)
{
    CUA_FOR_FIELDS (field, event->kind) {
        const char *fault = check_field(validator, event, field);
        if (fault)
            return bad_field(event, field->name, fault, error);
    }
    /* Last, so that a record cannot refer to itself. */
    const CuaField *id = cua_schema_id_field(event->kind);
    if (id && !define_id(&validator->ids[id->space], &CUA_FIELD(guint32, event, id)))
        return bad_field(event, id->name, "is missing or was defined before", error);
    return TRUE;
}

/* Moves `time_ns` to no earlier than `floor_ns`, and notes that `life` lasted that long. */
static void place(CuaValidator *validator, Life *life, guint64 *time_ns, guint64 floor_ns)
{
    floor_ns = MAX(floor_ns, life->start_ns);
    if (*time_ns < floor_ns) {
        *time_ns = floor_ns;
        validator->clamped_times++;
    }
    life->latest_ns = MAX(life->latest_ns, *time_ns);
    validator->run.latest_ns = MAX(validator->run.latest_ns, *time_ns);
}

static void place_after(CuaValidator *validator, Life *life, guint64 *time_ns, guint64 *last_ns)
{
    place(validator, life, time_ns, *last_ns);
    *last_ns = *time_ns;
}

static const char *place_span(CuaValidator *validator, Life *life, guint64 *start_ns,
                              guint64 *duration_ns, guint64 *last_ns)
{
    guint64 end_ns = *start_ns + *duration_ns;
    place_after(validator, life, start_ns, last_ns);
    place_after(validator, life, &end_ns, last_ns);
    *duration_ns = end_ns - *start_ns;
    return check_times(&end_ns, 1);
}

/* Takes a batch whole, if the decoder's summary shows that it needs no change. */
static gboolean accept_plain_batch(const CuaValidator *validator, Life *thread,
                                   const CuaCalls *calls)
{
    const CuaBatchSummary *summary = validator->summary;
    if (!summary || !summary->is_plain || calls->count == 0 ||
        summary->highest_site > validator->ids[CUA_SPACE_SITE].identical ||
        thread->depth + summary->lowest_depth < 0 || calls->steps[0].value < thread->step_ns ||
        calls->steps[0].value >= CUA_TIME_LIMIT_NS)
        return FALSE;
    thread->depth += summary->depth_change;
    thread->step_ns = calls->steps[calls->count - 1].value;
    return TRUE;
}

static gboolean are_details(const CuaStep *step, const CuaStep *end, guint count)
{
    for (guint i = 0; i < count; i++)
        if (step + i >= end || step[i].kind != CUA_STEP_DETAIL)
            return FALSE;
    return TRUE;
}

static gboolean follows_entry(const CuaStep *step, const CuaStep *first)
{
    return step > first && (step[-1].kind == CUA_STEP_ENTER || step[-1].kind == CUA_STEP_COUNT);
}

/* Checks a step and those that belong to it, and moves `*at` past them. */
static const char *check_step(CuaValidator *validator, Life *thread, const CuaCalls *calls,
                              CuaStep **at)
{
    const CuaStep *end = calls->steps + calls->count;
    CuaStep *step = (*at)++;
    const CuaStepSchema *schema = &cua_step_schemas[step->kind];
    step->site = schema->has_site ? find_id(&validator->ids[CUA_SPACE_SITE], step->site) : 0;
    if (schema->has_site && step->site == 0)
        return "name a site that was never defined";
    if (schema->has_time)
        place_after(validator, thread, &step->value, &thread->step_ns);

    switch ((CuaStepKind)step->kind) {
    case CUA_STEP_ENTER:
        thread->depth++;
        return NULL;
    case CUA_STEP_RETURN:
    case CUA_STEP_LEAVE:
        return --thread->depth < 0 ? "end a call that is not open" : NULL;
    case CUA_STEP_RESUME:
        if (!are_details(step + 1, end, 2))
            return "resume a call without its details";
        step[1].value = MIN(step[1].value, MIN(step->value, step->value + validator->shift_ns));
        step[2].value = MIN(step[2].value, step[1].value);
        thread->depth++;
        *at += 2;
        return NULL;
    case CUA_STEP_COUNT:
        return NULL;
    case CUA_STEP_STALL:
        return check_times(&step->value, 1) ? "hold a stall that is out of range" : NULL;
    case CUA_STEP_FOLDED:
        if (!are_details(step + 1, end, 1) || check_times(&step->value, 1))
            return "hold folded calls that are malformed";
        ++*at;
        return NULL;
    case CUA_STEP_DETAIL:
        if (!follows_entry(step, calls->steps) || !are_details(step, end, CUA_ARGUMENT_COUNT))
            return *at < end && (*at)->kind == CUA_STEP_RETURN ? NULL : "hold a stray detail";
        *at = step + CUA_ARGUMENT_COUNT;
        if (*at == end || (*at)->kind != CUA_STEP_STACK)
            return NULL;
        step = (*at)++;
        break;
    case CUA_STEP_STACK:
        if (!follows_entry(step, calls->steps))
            return "hold a stray stack";
        break;
    }
    guint32 frame = find_id(&validator->ids[CUA_SPACE_FRAME], step->value);
    if (step->value != 0 && frame == 0)
        return "name a frame that was never defined";
    step->value = frame;
    return NULL;
}

static const char *check_steps(CuaValidator *validator, const CuaCalls *calls)
{
    Life *thread = life_of(validator, CUA_SPACE_THREAD, calls->thread);
    const CuaStep *end = calls->steps + calls->count;
    CuaStep *step = (CuaStep *)calls->steps;
    if (accept_plain_batch(validator, thread, calls))
        end = step;
    while (step < end) {
        const char *fault = check_step(validator, thread, calls, &step);
        if (fault)
            return fault;
    }
    if (check_times(&thread->step_ns, 1))
        return "hold a time that is out of range";
    place(validator, thread, &thread->step_ns, 0);
    return thread->depth > MAX_DEPTH ? "nest deeper than any stack" : NULL;
}

static const char *check_folded(CuaValidator *validator, Life *thread, CuaFolded *folded)
{
    if (folded->histogram.count % 2 != 0)
        return "does not consist of pairs";
    for (guint32 i = 0; i < folded->histogram.count; i += 2)
        if (folded->histogram.items[i] >= CUA_BUCKET_COUNT)
            return "has a bucket that is out of range";
    place(validator, thread, &folded->start_ns, 0);
    place(validator, thread, &folded->time_ns, folded->start_ns);
    /* It is 0 if no call returned, which is no fault of a clock. */
    folded->max_start_ns = CLAMP(folded->max_start_ns, thread->start_ns, folded->time_ns);
    return NULL;
}

static void start_life(CuaValidator *validator, CuaIdSpace space, guint64 start_ns)
{
    Life life = {.start_ns = start_ns, .latest_ns = start_ns, .step_ns = start_ns};
    g_array_append_val(validator->lives[space], life);
}

static void start_process(CuaValidator *validator, CuaProcessStart *start)
{
    guint64 parent_ns = life_of(validator, CUA_SPACE_PROCESS, start->parent)->start_ns;
    place(validator, &validator->run, &start->start_ns, parent_ns);
    start_life(validator, CUA_SPACE_PROCESS, start->start_ns);
}

static void start_thread(CuaValidator *validator, CuaThreadStart *start)
{
    Life *process = life_of(validator, CUA_SPACE_PROCESS, start->process);
    place(validator, process, &start->start_ns, 0);
    start_life(validator, CUA_SPACE_THREAD, start->start_ns);
    Life *thread = life_of(validator, CUA_SPACE_THREAD, start->id);
    thread->process = start->process;
    thread->next_thread = process->next_thread;
    process->next_thread = start->id;
}

static void end_thread(CuaValidator *validator, CuaThreadEnd *end)
{
    Life *thread = life_of(validator, CUA_SPACE_THREAD, end->thread);
    place(validator, thread, &end->end_ns, thread->latest_ns);
    place(validator, life_of(validator, CUA_SPACE_PROCESS, thread->process), &end->end_ns, 0);
    CuaStep leave = {.value = end->end_ns, .kind = CUA_STEP_LEAVE};
    for (; thread->depth > 0; thread->depth--)
        CUA_PUT(validator->sink, CALLS, calls, end->thread, 1, &leave);
    thread->has_ended = TRUE;
}

static void end_process(CuaValidator *validator, CuaProcessEnd *end)
{
    Life *process = life_of(validator, CUA_SPACE_PROCESS, end->process);
    for (guint32 id = process->next_thread; id != 0;) {
        const Life *thread = life_of(validator, CUA_SPACE_THREAD, id);
        if (!thread->has_ended) {
            CuaEvent event = {CUA_EVENT_THREAD_END,
                              .thread_end = {id, MAX(end->end_ns, thread->latest_ns), ""}};
            end_thread(validator, &event.thread_end);
            validator->sink->put(validator->sink, &event);
        }
        id = thread->next_thread;
    }
    place(validator, process, &end->end_ns, process->latest_ns);
    process->has_ended = TRUE;
}

static void end_run(CuaValidator *validator, CuaEnd *end)
{
    place(validator, &validator->run, &end->end_ns, validator->run.latest_ns);
    for (guint32 id = validator->ids[CUA_SPACE_PROCESS].count; id > 0; id--) {
        if (life_of(validator, CUA_SPACE_PROCESS, id)->has_ended)
            continue;
        CuaEvent event = {
            CUA_EVENT_PROCESS_END,
            .process_end = {.process = id, .flags = CUA_EXIT_RELEASED, .end_ns = end->end_ns}};
        end_process(validator, &event.process_end);
        validator->sink->put(validator->sink, &event);
    }
    end->clamped_times += validator->clamped_times;
    validator->truncated = (gboolean)end->truncated;
    validator->has_ended = TRUE;
}

/* The thread or process that a record belongs to, or else the run. */
static Life *owner_of(CuaValidator *validator, const CuaEvent *event)
{
    const CuaField *first = cua_record_schemas[event->kind].fields;
    if (first->rule != CUA_REFERENCE_OWNER)
        return &validator->run;
    return life_of(validator, first->space, CUA_FIELD(guint32, event, first));
}

/* Applies the rules that are particular to a kind, and returns whether they could be kept. */
static gboolean follow(CuaValidator *validator, CuaEvent *event, GError **error)
{
    Life *owner = owner_of(validator, event);
    const char *fault = NULL;
    switch (event->kind) {
    case CUA_EVENT_RUN:
        owner->start_ns = owner->latest_ns = event->run.start_ns;
        validator->has_started = TRUE;
        return TRUE;
    case CUA_EVENT_END:
        end_run(validator, &event->end);
        return TRUE;
    case CUA_EVENT_PROCESS_START:
        start_process(validator, &event->process_start);
        return TRUE;
    case CUA_EVENT_PROCESS_END:
        end_process(validator, &event->process_end);
        return TRUE;
    case CUA_EVENT_THREAD_START:
        start_thread(validator, &event->thread_start);
        return TRUE;
    case CUA_EVENT_THREAD_END:
        end_thread(validator, &event->thread_end);
        return TRUE;
    case CUA_EVENT_EXEC:
        place_after(validator, owner, &event->exec.time_ns, &owner->exec_ns);
        return TRUE;
    case CUA_EVENT_PHASE:
        place_after(validator, owner, &event->phase.time_ns, &owner->phase_ns);
        return TRUE;
    case CUA_EVENT_SLICE:
        place_after(validator, owner, &event->slice.start_ns, &owner->slice_ns);
        place_after(validator, owner, &event->slice.end_ns, &owner->slice_ns);
        return TRUE;
    case CUA_EVENT_LOAD:
        fault = place_span(validator, owner, &event->load.start_ns, &event->load.duration_ns,
                           &owner->load_ns);
        return !fault || bad_field(event, "duration_ns", fault, error);
    case CUA_EVENT_WAIT:
        fault = place_span(validator, owner, &event->wait.start_ns, &event->wait.duration_ns,
                           &owner->wait_ns);
        event->wait.cpu_ns = MIN(event->wait.cpu_ns, event->wait.duration_ns);
        return !fault || bad_field(event, "duration_ns", fault, error);
    case CUA_EVENT_CALLS:
        fault = check_steps(validator, &event->calls);
        return !fault || bad_field(event, "steps", fault, error);
    case CUA_EVENT_FOLDED:
        fault = check_folded(validator, owner, &event->folded);
        return !fault || bad_field(event, "histogram", fault, error);
    default:
        break;
    }
    CUA_FOR_FIELDS (field, event->kind)
        if (field->type == CUA_FIELD_INSTANT)
            place(validator, owner, &CUA_FIELD(guint64, event, field), 0);
    return TRUE;
}

gboolean cua_validator_put(CuaValidator *validator, CuaEvent *event, GError **error)
{
    if (validator->has_ended)
        return cua_trace_damaged(error, "records follow its end");
    if (validator->has_started == (event->kind == CUA_EVENT_RUN))
        return cua_trace_damaged(error, "it does not start with its one record of type run");
    if (!check_fields(validator, event, error) || !follow(validator, event, error))
        return FALSE;
    if (validator->run.latest_ns + validator->shift_ns >= CUA_TIME_LIMIT_NS)
        return cua_trace_damaged(error, "its times are too far from those of the other traces");
    if (event->kind != CUA_EVENT_CALLS || event->calls.count > 0)
        validator->sink->put(validator->sink, event);
    return TRUE;
}

gboolean cua_validator_finish(CuaValidator *validator)
{
    if (!validator->has_ended) {
        CuaEvent event = {CUA_EVENT_END, .end = {validator->run.latest_ns, .truncated = TRUE}};
        cua_validator_put(validator, &event, NULL);
    }
    return validator->truncated;
}
