#include "format/rotate.h"

#include <unistd.h>

#include "format/carry.h"

enum {
    /* A segment waits no longer for late records, and no more segments wait at once. */
    LINGER_NS = 2000 * 1000 * 1000,
    LINGERING_MAX = 32,
    NUMBER_DIGITS = 6,
};

struct CuaRotator {
    CuaSink sink;
    CuaRotation rotation;
    char *stem;      /* "svc." */
    char *extension; /* ".trace" */
    guint64 number;  /* of the newest segment */
    CuaCarry *carry;
    CuaTraceWriter *first_writer; /* until the stream begins */
    GQueue open;                  /* CuaSegment, oldest first; calls go to the last */
    GQueue paths;                 /* of the finished segments, then of the open ones */
    GHashTable *counted_sites;
    guint64 calls; /* in the newest segment */
    gboolean has_waits;
    GError *error;
};

static guint64 now_ns(void)
{
    return (guint64)g_get_monotonic_time() * 1000;
}

static void keep_error(CuaRotator *rotator, GError *error)
{
    if (rotator->error)
        g_error_free(error);
    else
        rotator->error = error;
}

static CuaTraceWriter *open_next(CuaRotator *rotator, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s%0*" G_GUINT64_FORMAT "%s", rotator->stem,
                                            NUMBER_DIGITS, rotator->number + 1, rotator->extension);
    CuaTraceWriter *writer = cua_trace_writer_open(path, CUA_TRACE_RECORD, error);
    if (writer) {
        rotator->number++;
        g_queue_push_tail(&rotator->paths, g_steal_pointer(&path));
    }
    return writer;
}

static CuaSegment *begin_segment(CuaRotator *rotator, CuaTraceWriter *writer, guint64 start_ns)
{
    CuaSegment *segment = cua_segment_new(writer, cua_carry_definitions(rotator->carry), start_ns);
    if (rotator->rotation.new_filter)
        segment->file = rotator->rotation.new_filter(segment->file);
    if (rotator->rotation.observe)
        segment->observer = rotator->rotation.observe(rotator->rotation.data);
    g_queue_push_tail(&rotator->open, segment);
    return segment;
}

static void finish_oldest(CuaRotator *rotator)
{
    CuaSegment *segment = g_queue_pop_head(&rotator->open);
    GError *error = NULL;
    if (segment->end_ns != G_MAXUINT64)
        cua_segment_end(segment);
    if (rotator->rotation.new_filter)
        rotator->rotation.free_filter(segment->file);
    if (!cua_segment_close(segment, &error))
        keep_error(rotator, error);
}

/* Leaves `keep` segments on disk, and `more`. */
static void delete_old(CuaRotator *rotator, guint more)
{
    guint64 keep = rotator->rotation.keep;
    while (keep && rotator->paths.length > keep + more) {
        if (rotator->paths.length == rotator->open.length)
            finish_oldest(rotator);
        g_autofree char *path = g_queue_pop_head(&rotator->paths);
        unlink(path);
    }
}

static void finish_complete(CuaRotator *rotator)
{
    while (rotator->open.length > 1) {
        const CuaSegment *oldest = g_queue_peek_head(&rotator->open);
        if (rotator->has_waits && rotator->open.length <= LINGERING_MAX &&
            now_ns() < oldest->end_ns + LINGER_NS &&
            !cua_carry_is_reported(rotator->carry, oldest->end_ns))
            return;
        finish_oldest(rotator);
    }
}

/* If the next file cannot be made, the present segment goes on. */
static void cut(CuaRotator *rotator, guint64 time_ns)
{
    GError *error = NULL;
    rotator->calls = 0;
    CuaTraceWriter *writer = open_next(rotator, &error);
    if (!writer) {
        keep_error(rotator, error);
        return;
    }
    CuaSegment *old = g_queue_peek_tail(&rotator->open);
    old->end_ns = MAX(time_ns, old->latest_ns);
    old->observer = NULL;
    cua_carry_over(rotator->carry, old, begin_segment(rotator, writer, old->end_ns));
    finish_complete(rotator);
    delete_old(rotator, 1);
}

static void pass_on(CuaRotator *rotator, const CuaEvent *event)
{
    if (cua_carry_note(rotator->carry, event))
        return;
    gboolean is_span = event->kind == CUA_EVENT_WAIT || event->kind == CUA_EVENT_SLICE;
    for (GList *link = is_span ? rotator->open.head : rotator->open.tail; link; link = link->next)
        cua_segment_put(link->data, event);
}

static gboolean is_counted(const CuaRotator *rotator, guint32 site)
{
    return g_hash_table_contains(rotator->counted_sites, GUINT_TO_POINTER(site));
}

static void pass_on_steps(CuaRotator *rotator, guint32 thread, const CuaStep *first,
                          const CuaStep *end)
{
    if (first < end)
        pass_on(rotator, &(CuaEvent){CUA_EVENT_CALLS, .calls = {thread, end - first, first}});
}

/* Cuts just before the call that is one too many, so that each segment has its calls whole. */
static void count_calls(CuaRotator *rotator, const CuaCalls *calls)
{
    const CuaStep *first = calls->steps, *end = first + calls->count;
    for (const CuaStep *step = first; step < end; step++) {
        if ((step->kind != CUA_STEP_ENTER && step->kind != CUA_STEP_COUNT) ||
            !is_counted(rotator, step->site))
            continue;
        if (rotator->calls >= rotator->rotation.calls) {
            pass_on_steps(rotator, calls->thread, first, step);
            first = step;
            cut(rotator, step->value);
        }
        rotator->calls++;
    }
    pass_on_steps(rotator, calls->thread, first, end);
}

static void note_site(CuaRotator *rotator, const CuaSite *site)
{
    const GPtrArray *functions = cua_carry_definitions(rotator->carry)->of[CUA_SPACE_FUNCTION];
    const CuaFunction *function = &((const CuaEvent *)functions->pdata[site->function])->function;
    const char *wanted = rotator->rotation.symbol;
    if (g_str_equal(function->symbol, wanted) ||
        (g_str_has_prefix(function->name, wanted) && strchr("(", function->name[strlen(wanted)])))
        g_hash_table_add(rotator->counted_sites, GUINT_TO_POINTER(site->id));
}

/* Totals cover a whole life, so they are true only of a process that began in this segment. */
static void pass_on_process_end(CuaRotator *rotator, const CuaProcessEnd *end)
{
    const CuaSegment *segment = g_queue_peek_tail(&rotator->open);
    CuaEvent event = {CUA_EVENT_PROCESS_END, .process_end = *end};
    if (cua_carry_process_start_ns(rotator->carry, end->process) < segment->start_ns)
        event.process_end = (CuaProcessEnd){.process = end->process,
                                            .flags = end->flags & ~(guint32)CUA_EXIT_HAS_TOTALS,
                                            .end_ns = end->end_ns,
                                            .status = end->status};
    pass_on(rotator, &event);
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaRotator *rotator = (CuaRotator *)sink;
    if (event->kind == CUA_EVENT_RUN) {
        rotator->has_waits = (event->run.flags & CUA_RUN_WAITS) != 0;
        begin_segment(rotator, g_steal_pointer(&rotator->first_writer), event->run.start_ns);
    } else if (event->kind == CUA_EVENT_SITE && rotator->rotation.symbol) {
        note_site(rotator, &event->site);
    }

    if (event->kind == CUA_EVENT_CALLS)
        count_calls(rotator, &event->calls);
    else if (event->kind == CUA_EVENT_PROCESS_END)
        pass_on_process_end(rotator, &event->process_end);
    else
        pass_on(rotator, event);
}

static void flush(CuaSink *sink)
{
    CuaRotator *rotator = (CuaRotator *)sink;
    const CuaRotation *rotation = &rotator->rotation;
    const CuaSegment *newest = g_queue_peek_tail(&rotator->open);
    if (!newest)
        return;
    if ((rotation->duration_ns && now_ns() >= newest->start_ns + rotation->duration_ns) ||
        (rotation->max_size_bytes &&
         cua_trace_writer_size_bytes(newest->writer) >= rotation->max_size_bytes))
        cut(rotator, now_ns());
    finish_complete(rotator);
    for (const GList *link = rotator->open.head; link; link = link->next)
        cua_sink_flush(((CuaSegment *)link->data)->file);
}

static guint64 highest_number(const char *stem, const char *extension)
{
    g_autofree char *folder_path = g_path_get_dirname(stem);
    g_autofree char *prefix = g_path_get_basename(stem);
    g_autoptr(GDir) folder = g_dir_open(folder_path, 0, NULL);
    guint64 highest = 0;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (!g_str_has_prefix(name, prefix) || !g_ascii_isdigit(name[strlen(prefix)]))
            continue;
        char *rest;
        guint64 number = g_ascii_strtoull(name + strlen(prefix), &rest, 10);
        if (g_str_equal(rest, extension) && number < G_MAXINT64)
            highest = MAX(highest, number);
    }
    return highest;
}

CuaRotator *cua_rotator_new(const CuaRotation *rotation, GError **error)
{
    const char *path = rotation->path;
    const char *dot = strrchr(path, '.');
    if (!dot || strchr(dot, '/'))
        dot = path + strlen(path);
    CuaRotator *rotator = g_new(CuaRotator, 1);
    *rotator = (CuaRotator){.sink = {put, flush},
                            .rotation = *rotation,
                            .stem = g_strdup_printf("%.*s.", (int)(dot - path), path),
                            .extension = g_strdup(dot),
                            .carry = cua_carry_new(),
                            .counted_sites = g_hash_table_new(NULL, NULL)};
    rotator->number = highest_number(rotator->stem, rotator->extension);
    rotator->first_writer = open_next(rotator, error);
    if (rotator->first_writer)
        return rotator;
    g_auto(GStrv) none = NULL;
    cua_rotator_close(rotator, &none, NULL);
    return NULL;
}

CuaSink *cua_rotator_sink(CuaRotator *rotator)
{
    return &rotator->sink;
}

gboolean cua_rotator_close(CuaRotator *rotator, GStrv *paths, GError **error)
{
    while (rotator->open.length > 0)
        finish_oldest(rotator);
    delete_old(rotator, 0);
    if (rotator->first_writer) {
        cua_trace_writer_close(rotator->first_writer, NULL);
        g_queue_clear_full(&rotator->paths, g_free);
    }
    *paths = g_new0(char *, rotator->paths.length + 1);
    for (char **path = *paths; rotator->paths.length > 0; path++)
        *path = g_queue_pop_head(&rotator->paths);

    gboolean is_whole = !rotator->error;
    if (!is_whole)
        g_propagate_error(error, rotator->error);
    cua_carry_free(rotator->carry);
    g_hash_table_unref(rotator->counted_sites);
    g_free(rotator->stem);
    g_free(rotator->extension);
    g_free(rotator);
    return is_whole;
}
