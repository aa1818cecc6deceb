#include "analyzer/timeline/hotspots.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "analyzer/timeline/runtime.h"

/* A child that execs this soon after the fork did so only to become that program. */
#define SPAWN_NS (50 * CUA_MS)

/* Its strings are interned or NULL, so keys compare as bytes. */
typedef struct {
    const char *target;
    const char *site;
    const char *library;
    const char *program;
    const char *origin;
    guint32 function;
    guint16 category;
    guint16 phase;
} Key;
_Static_assert(sizeof(Key) == 5 * sizeof(char *) + 8, "a key has no padding");

typedef struct {
    CuaHotspot hotspot; /* first, so that freeing it frees the entry */
    Key key;
    guint index;
    double short_waits;
    const CuaWait *last_wait;
    const CuaTimelineThread *last_thread;
    guint64 piece_start_ns; /* the wait, or the time in one thread, that is being added up */
    guint64 piece_ns;
} Entry;

struct CuaHotspots {
    const CuaTimeline *timeline;
    guint32 categories;
    gboolean critical;
    GHashTable *entries;
    GHashTable *visits; /* pairs of an entry and a process, so that each process counts once */
    GPtrArray *list;
};

static guint hash_key(const void *key)
{
    return (guint)XXH3_64bits(key, sizeof(Key));
}

static gboolean equal_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Key)) == 0;
}

/* A visit is the indexes of an entry and a process, in one word. */
static guint hash_visit(const void *visit)
{
    return (guint)XXH3_64bits(&visit, sizeof visit);
}

CuaHotspots *cua_hotspots_new(const CuaTimeline *timeline, guint32 categories, gboolean critical)
{
    CuaHotspots *hotspots = g_new(CuaHotspots, 1);
    *hotspots = (CuaHotspots){
        .timeline = timeline,
        .categories = categories ? categories : G_MAXUINT32,
        .critical = critical,
        .entries = g_hash_table_new(hash_key, equal_keys),
        .visits = g_hash_table_new(hash_visit, NULL),
        .list = g_ptr_array_new_with_free_func(g_free),
    };
    return hotspots;
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

static const CuaProgram *program_of(const CuaTimelineProcess *process, guint64 time_ns)
{
    const CuaProgram *program = cua_process_program_at(process, time_ns);
    if (program->inherited && program != cua_process_program(process) &&
        program[1].start_ns < process->start_ns + SPAWN_NS)
        return program + 1;
    return program;
}

/* What is left of a wait for a child, once the child's own time is taken out, is its exit. */
static const char *target_of(const CuaHotspots *hotspots, const CuaWait *wait)
{
    const CuaTimelineProcess *peer = cua_timeline_process(hotspots->timeline, wait->peer_process);
    if (peer && (wait->category == CUA_CHILD || g_str_has_prefix(wait->target, "pipe:")))
        return cua_process_program(peer)->name;
    return wait->category == CUA_SLEEP ? NULL : or_null(wait->target);
}

/* Unless the command is waiting for it, a thread that waits like this has nothing to do. */
static gboolean waits_for_work(const CuaWait *wait, CuaCategory category)
{
    if (category == CUA_CHILD || category == CUA_SLEEP || category == CUA_PIPE ||
        category == CUA_OTHER)
        return TRUE;
    if (!wait)
        return category == CUA_LOCK;
    if (category == CUA_LOCK)
        return wait->flags & CUA_WAIT_CONDITION || wait->peer_thread || strstr(wait->call, "futex");
    return strstr(wait->call, "accept") || strstr(wait->call, "epoll");
}

static Entry *add_entry(CuaHotspots *hotspots, const Key *key, const CuaProgram *program)
{
    Entry *entry = g_new0(Entry, 1);
    entry->key = *key;
    entry->index = hotspots->list->len;
    entry->hotspot = (CuaHotspot){
        .category = key->category,
        .phase = key->phase,
        .command = program->command,
        .function = key->function,
        .library = key->library ? key->library : "",
        .critical = hotspots->critical,
    };
    g_hash_table_insert(hotspots->entries, &entry->key, entry);
    g_ptr_array_add(hotspots->list, entry);
    return entry;
}

static void visit(CuaHotspots *hotspots, Entry *entry, const CuaTimelineProcess *process)
{
    if (!entry->last_thread || process != entry->last_thread->process)
        entry->hotspot.processes += g_hash_table_add(
            hotspots->visits, GSIZE_TO_POINTER((gsize)entry->index << 32 | process->index));
}

static void add_piece(Entry *entry, const CuaTimelineThread *thread, const CuaWait *wait,
                      CuaWindow part, guint64 amount_ns)
{
    CuaHotspot *hotspot = &entry->hotspot;
    if (wait != entry->last_wait || thread != entry->last_thread) {
        entry->piece_start_ns = part.from_ns;
        entry->piece_ns = 0;
        hotspot->count += wait && !(wait->flags & CUA_WAIT_CONTINUED);
        hotspot->timeouts += wait && wait->flags & CUA_WAIT_TIMED_OUT;
    }
    entry->last_wait = wait;
    entry->last_thread = thread;
    entry->piece_ns += amount_ns;
    hotspot->total_ns += amount_ns;
    if (entry->piece_ns > hotspot->max_ns) {
        hotspot->max_ns = entry->piece_ns;
        hotspot->thread = thread;
        hotspot->wait = wait;
        hotspot->start_ns = MIN(entry->piece_start_ns, part.from_ns);
        hotspot->end_ns = part.to_ns;
    }
}

static void add_category(CuaHotspots *hotspots, const CuaTimelineThread *thread,
                         const CuaSpan *span, CuaWindow part, CuaCategory category,
                         guint64 amount_ns)
{
    const CuaProgram *program = program_of(thread->process, part.from_ns);
    const CuaWait *wait = category == span->category ? span->wait : NULL;
    Key key = {
        .library = or_null(cua_names_module(hotspots->timeline->names, span->module)->name),
        /* The argument of sleep(1) is its point. */
        .program = category == CUA_SLEEP ? program->command : program->name,
        .origin = or_null(thread->process->origin->site),
        .category = category,
        .phase = span->phase,
    };
    if (wait) {
        key.target = target_of(hotspots, wait);
        key.site = or_null(wait->site);
        key.function = wait->functions.count ? wait->functions.items[wait->functions.count - 1] : 0;
    }
    Entry *entry = g_hash_table_lookup(hotspots->entries, &key);
    if (!entry)
        entry = add_entry(hotspots, &key, program);

    CuaHotspot *hotspot = &entry->hotspot;
    if (hotspot->command != program->command)
        hotspot->command = program->name;
    visit(hotspots, entry, thread->process);
    add_piece(entry, thread, wait, part, amount_ns);
    hotspot->queued_ns += (guint64)(span->queued * (double)amount_ns);
    hotspot->estimated_ns += span->estimated ? amount_ns : 0;
    hotspot->sampled |= wait ? (wait->flags & CUA_WAIT_SAMPLED) != 0
                             : span->mix && span->mix->sampled && category > CUA_LOAD;
    if (span->mix)
        entry->short_waits +=
            span->mix->waits_per_ns[category] * (double)(part.to_ns - part.from_ns);
}

void cua_hotspots_add(CuaHotspots *hotspots, const CuaTimelineThread *thread, const CuaSpan *span,
                      CuaWindow part, const CuaBreakdown *measured)
{
    for (CuaCategory i = 0; i < CUA_CATEGORY_COUNT; i++)
        if (measured->ns[i] && hotspots->categories & 1U << i)
            add_category(hotspots, thread, span, part, i, measured->ns[i]);
}

static void complete(Entry *entry)
{
    CuaHotspot *hotspot = &entry->hotspot;
    const Key *key = &entry->key;
    hotspot->origin = hotspot->thread->process->origin;
    hotspot->call = hotspot->wait ? hotspot->wait->call : "";
    hotspot->idle = waits_for_work(hotspot->wait, hotspot->category);

    hotspot->target = key->target ? key->target : key->library;
    hotspot->on_command = !hotspot->target;
    if (hotspot->on_command)
        hotspot->target = hotspot->command;
    gboolean own_site = key->site && (cua_site_has_line(key->site) || !key->origin);
    hotspot->site = own_site ? key->site : hotspot->origin->site;

    guint64 short_waits = (guint64)llround(MIN(entry->short_waits, (double)hotspot->total_ns));
    if (short_waits && !hotspot->wait)
        hotspot->max_ns = hotspot->total_ns / short_waits; /* only their mean is known */
    hotspot->count += short_waits;
    if (!hotspot->count)
        hotspot->count = hotspot->processes;
}

static int by_weight(const void *a, const void *b)
{
    const CuaHotspot *first = *(CuaHotspot *const *)a, *second = *(CuaHotspot *const *)b;
    if (cua_hotspot_is_idle(first) != cua_hotspot_is_idle(second))
        return cua_hotspot_is_idle(first) ? 1 : -1;
    return CUA_COMPARE(second->total_ns, first->total_ns);
}

void cua_hotspots_sort(GPtrArray *hotspots)
{
    g_ptr_array_sort(hotspots, by_weight);
}

GPtrArray *cua_hotspots_finish(CuaHotspots *hotspots)
{
    GPtrArray *list = hotspots->list;
    for (guint i = 0; i < list->len; i++)
        complete(list->pdata[i]);
    cua_hotspots_sort(list);
    g_hash_table_unref(hotspots->entries);
    g_hash_table_unref(hotspots->visits);
    g_free(hotspots);
    return list;
}
