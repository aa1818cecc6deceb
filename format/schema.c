#include "format/schema.h"

#include <string.h>

#define X(id, name) name,
static const char *const categories[] = {CUA_CATEGORIES(X) NULL};
#undef X
static const char *const note_kinds[] = {"unseen", "missing", "folded", NULL};
const char *const cua_phase_names[] = {"load", "init", "main", "exit", NULL};
static const char *const probes[] = {"jump", "trap", "breakpoint", NULL};

const CuaStepSchema cua_step_schemas[CUA_STEP_KIND_COUNT] = {
    [CUA_STEP_ENTER] = {.letter = 'E', .has_site = TRUE, .has_time = TRUE},
    [CUA_STEP_RETURN] = {.letter = 'R', .has_time = TRUE},
    [CUA_STEP_LEAVE] = {.letter = 'L', .has_time = TRUE},
    [CUA_STEP_RESUME] = {.letter = 'B', .has_site = TRUE, .has_time = TRUE},
    [CUA_STEP_COUNT] = {.letter = 'C', .has_site = TRUE, .has_time = TRUE},
    [CUA_STEP_STALL] = {.letter = 'H'},
    [CUA_STEP_DETAIL] = {.letter = 'D'},
    [CUA_STEP_STACK] = {.letter = 'S'},
    [CUA_STEP_FOLDED] = {.letter = 'F'},
};

/* The order of a record's rows is the order in the file, and their names are the JSON keys. So
 * that old traces stay readable, a new row goes last, and no row is ever removed or renamed. */
/* clang-format off */
#define ROW(record, member, kind, ...)                                                             \
    {.name = #member, .offset = offsetof(CuaEvent, record.member), .type = CUA_FIELD_##kind,       \
     __VA_ARGS__}
#define CHOICE(record, member, names) ROW(record, member, CHOICE, .choices = (names))
#define ID(record, of) ROW(record, id, ID, .space = CUA_SPACE_##of)
#define REFERENCE(record, member, to, how)                                                         \
    ROW(record, member, REFERENCE, .space = CUA_SPACE_##to, .rule = CUA_REFERENCE_##how)
#define FIELDS(record, ...) static const CuaField record##_fields[] = {__VA_ARGS__, {0}}

FIELDS(run,
       ROW(run, flags, U32),
       ROW(run, start_ns, INSTANT),
       ROW(run, realtime_ns, U64),
       ROW(run, threshold_ns, U64),
       ROW(run, cores, U32),
       ROW(run, id, TEXT),
       ROW(run, boot_id, TEXT),
       ROW(run, host, TEXT),
       ROW(run, version, TEXT),
       ROW(run, command, TEXTS),
       ROW(run, parts, TEXTS));
FIELDS(end,
       ROW(end, end_ns, INSTANT),
       ROW(end, lost_events, U64),
       ROW(end, clamped_times, U64),
       ROW(end, truncated, BOOLEAN));
FIELDS(note,
       CHOICE(note, kind, note_kinds),
       REFERENCE(note, process, PROCESS, OPTIONAL),
       ROW(note, text, TEXT));
FIELDS(process_start,
       ID(process_start, PROCESS),
       REFERENCE(process_start, parent, PROCESS, OPTIONAL),
       REFERENCE(process_start, parent_thread, THREAD, OPTIONAL),
       ROW(process_start, pid, U32),
       ROW(process_start, start_ns, INSTANT));
FIELDS(exec,
       REFERENCE(exec, process, PROCESS, OWNER),
       ROW(exec, time_ns, INSTANT),
       ROW(exec, path, TEXT),
       ROW(exec, cwd, TEXT),
       ROW(exec, argv, TEXTS),
       ROW(exec, environment, TEXTS));
FIELDS(origin,
       REFERENCE(origin, process, PROCESS, REQUIRED),
       ROW(origin, guessed, BOOLEAN),
       ROW(origin, site, TEXT));
FIELDS(process_end,
       REFERENCE(process_end, process, PROCESS, OWNER),
       ROW(process_end, flags, U32),
       ROW(process_end, end_ns, INSTANT),
       ROW(process_end, status, U32),
       ROW(process_end, user_ns, DURATION),
       ROW(process_end, system_ns, DURATION),
       ROW(process_end, read_bytes, U64),
       ROW(process_end, written_bytes, U64),
       ROW(process_end, page_faults, U64),
       ROW(process_end, max_rss_bytes, U64));
FIELDS(thread_start,
       ID(thread_start, THREAD),
       REFERENCE(thread_start, process, PROCESS, OWNER),
       ROW(thread_start, tid, U32),
       ROW(thread_start, start_ns, INSTANT));
FIELDS(thread_end,
       REFERENCE(thread_end, thread, THREAD, OWNER),
       ROW(thread_end, end_ns, INSTANT),
       ROW(thread_end, name, TEXT));
FIELDS(phase,
       REFERENCE(phase, process, PROCESS, OWNER),
       CHOICE(phase, phase, cua_phase_names),
       ROW(phase, time_ns, INSTANT));
FIELDS(module,
       ID(module, MODULE),
       ROW(module, name, TEXT),
       ROW(module, path, TEXT),
       ROW(module, build_id, TEXT));
FIELDS(load,
       REFERENCE(load, thread, THREAD, OWNER),
       REFERENCE(load, module, MODULE, OPTIONAL),
       ROW(load, estimated, BOOLEAN),
       ROW(load, start_ns, INSTANT),
       ROW(load, duration_ns, DURATION));
FIELDS(frame,
       ID(frame, FRAME),
       REFERENCE(frame, caller, FRAME, OPTIONAL),
       REFERENCE(frame, module, MODULE, OPTIONAL),
       ROW(frame, offset, U64),
       ROW(frame, function, TEXT),
       ROW(frame, file, TEXT),
       ROW(frame, line, U32));
FIELDS(wait,
       REFERENCE(wait, thread, THREAD, OWNER),
       CHOICE(wait, category, categories),
       ROW(wait, flags, U32),
       ROW(wait, start_ns, INSTANT),
       ROW(wait, duration_ns, DURATION),
       ROW(wait, cpu_ns, DURATION),
       REFERENCE(wait, peer_process, PROCESS, OPTIONAL),
       REFERENCE(wait, peer_thread, THREAD, OPTIONAL),
       REFERENCE(wait, stack, FRAME, OPTIONAL),
       ROW(wait, call, TEXT),
       ROW(wait, target, TEXT),
       ROW(wait, site, TEXT),
       ROW(wait, functions, REFERENCES, .space = CUA_SPACE_FUNCTION,
           .rule = CUA_REFERENCE_REQUIRED));
FIELDS(slice,
       REFERENCE(slice, thread, THREAD, OWNER),
       ROW(slice, sampled, BOOLEAN),
       ROW(slice, start_ns, INSTANT),
       ROW(slice, end_ns, INSTANT),
       ROW(slice, ns, CATEGORIES),
       ROW(slice, counts, CATEGORIES));
FIELDS(short_waits,
       REFERENCE(short_waits, thread, THREAD, OWNER),
       REFERENCE(short_waits, function, FUNCTION, REQUIRED),
       CHOICE(short_waits, category, categories),
       ROW(short_waits, time_ns, INSTANT),
       ROW(short_waits, total_ns, DURATION));
FIELDS(function,
       ID(function, FUNCTION),
       REFERENCE(function, module, MODULE, OPTIONAL),
       ROW(function, symbol, TEXT),
       ROW(function, name, TEXT));
FIELDS(site,
       ID(site, SITE),
       REFERENCE(site, function, FUNCTION, REQUIRED),
       CHOICE(site, probe, probes),
       REFERENCE(site, caller_module, MODULE, OPTIONAL),
       ROW(site, caller_offset, U64),
       ROW(site, caller, TEXT));
FIELDS(cost,
       CHOICE(cost, probe, probes),
       ROW(cost, inside_ps, DURATION),
       ROW(cost, total_ps, DURATION));
FIELDS(unprobed,
       ROW(unprobed, symbol, TEXT),
       ROW(unprobed, library, TEXT),
       ROW(unprobed, reason, TEXT),
       ROW(unprobed, hint, TEXT));
FIELDS(calls,
       REFERENCE(calls, thread, THREAD, OWNER));
FIELDS(folded,
       REFERENCE(folded, thread, THREAD, OWNER),
       REFERENCE(folded, site, SITE, REQUIRED),
       ROW(folded, enclosed, BOOLEAN),
       ROW(folded, start_ns, INSTANT),
       ROW(folded, time_ns, INSTANT),
       ROW(folded, untimed, U64),
       ROW(folded, left, U64),
       ROW(folded, resumed, U64),
       ROW(folded, total_ns, DURATION),
       ROW(folded, self_ns, DURATION),
       ROW(folded, overhead_ns, DURATION),
       ROW(folded, min_ns, U64),
       ROW(folded, max_ns, DURATION),
       ROW(folded, max_start_ns, INSTANT),
       ROW(folded, histogram, NUMBERS));
FIELDS(stop,
       REFERENCE(stop, process, PROCESS, OWNER),
       ROW(stop, start_ns, INSTANT),
       ROW(stop, duration_ns, DURATION));
/* clang-format on */

const CuaRecordSchema cua_record_schemas[CUA_EVENT_KIND_COUNT] = {
#define X(kind, type, member) {#member, member##_fields},
    CUA_EVENTS(X)
#undef X
};

gboolean cua_field_set_number(CuaEvent *event, const CuaField *field, guint64 value)
{
    if (field->type < CUA_FIELD_U64)
        CUA_FIELD(guint32, event, field) = value;
    else
        CUA_FIELD(guint64, event, field) = value;
    return cua_field_number(event, field) == value;
}

const CuaField *cua_schema_id_field(CuaEventKind kind)
{
    const CuaField *first = cua_record_schemas[kind].fields;
    return first->type == CUA_FIELD_ID ? first : NULL;
}

static gboolean is_attached(const CuaStep *step)
{
    return step->kind == CUA_STEP_DETAIL || step->kind == CUA_STEP_STACK;
}

guint32 cua_steps_batch_length(const CuaStep *steps, guint32 count, guint32 limit)
{
    /* The longest group is an entry, its arguments and stack, a result and a return. */
    guint32 most = MIN(count, limit + CUA_ARGUMENT_COUNT + 4);
    guint32 length = MIN(count, limit);
    for (; length < most; length++) {
        gboolean is_result =
            steps[length].kind == CUA_STEP_RETURN && steps[length - 1].kind == CUA_STEP_DETAIL;
        if (!is_attached(&steps[length]) && !is_result)
            break;
    }
    return length;
}

void cua_event_init(CuaEvent *event, CuaEventKind kind)
{
    memset(event, 0, sizeof *event);
    event->kind = kind;
    CUA_FOR_FIELDS (field, kind)
        if (field->type == CUA_FIELD_TEXT)
            CUA_FIELD(const char *, event, field) = "";
}

static const char *const *copy_texts(const CuaStrings *texts)
{
    char **items = g_new0(char *, (gsize)texts->count + 1);
    for (guint32 i = 0; i < texts->count; i++)
        items[i] = g_strdup(texts->items[i]);
    return (const char *const *)items;
}

CuaEvent *cua_event_copy(const CuaEvent *event)
{
    CuaEvent *copy = g_memdup2(event, sizeof *event);
    CUA_FOR_FIELDS (field, event->kind) {
        if (field->type == CUA_FIELD_TEXT) {
            CUA_FIELD(char *, copy, field) = g_strdup(CUA_FIELD(char *, event, field));
        } else if (field->type == CUA_FIELD_TEXTS) {
            CuaStrings *texts = &CUA_FIELD(CuaStrings, copy, field);
            texts->items = copy_texts(texts);
        } else if (field->type == CUA_FIELD_NUMBERS || field->type == CUA_FIELD_REFERENCES) {
            CuaIds *ids = &CUA_FIELD(CuaIds, copy, field);
            ids->items = g_memdup2(ids->items, ids->count * sizeof(guint32));
        }
    }
    if (event->kind == CUA_EVENT_CALLS)
        copy->calls.steps = g_memdup2(event->calls.steps, event->calls.count * sizeof(CuaStep));
    return copy;
}

void cua_event_free(CuaEvent *copy)
{
    if (!copy)
        return;
    CUA_FOR_FIELDS (field, copy->kind) {
        if (field->type == CUA_FIELD_TEXT)
            g_free(CUA_FIELD(char *, copy, field));
        else if (field->type == CUA_FIELD_TEXTS)
            g_strfreev((char **)CUA_FIELD(CuaStrings, copy, field).items);
        else if (field->type == CUA_FIELD_NUMBERS || field->type == CUA_FIELD_REFERENCES)
            g_free((void *)CUA_FIELD(CuaIds, copy, field).items);
    }
    if (copy->kind == CUA_EVENT_CALLS)
        g_free((void *)copy->calls.steps);
    g_free(copy);
}
