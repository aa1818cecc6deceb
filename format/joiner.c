#include "format/joiner.h"

#include "format/schema.h"
#include "format/trace.h"

/* The ends that lie at or after a cut. */
typedef struct {
    guint64 time_ns;
    GPtrArray *ends;    /* of CuaEvent, in order; NULL where one was undone */
    GHashTable *places; /* key -> its place in `ends`, counted from 1 */
} Cut;

struct CuaJoiner {
    CuaSink *sink;
    Cut cuts[2];
    Cut *before;
    Cut *after;
    GPtrArray *process_keys; /* by id, less 1 */
    GPtrArray *thread_keys;
    GHashTable *joined; /* process -> its end in the segment before */
};

/* A process is known by its pid, and a thread by its process and tid. */
static gpointer key_of(const CuaEvent *start)
{
    G_STATIC_ASSERT(sizeof(gpointer) == sizeof(guint64));
    if (start->kind == CUA_EVENT_PROCESS_START)
        return GSIZE_TO_POINTER(start->process_start.pid);
    return GSIZE_TO_POINTER((guint64)start->thread_start.process << 32 | start->thread_start.tid);
}

CuaJoiner *cua_joiner_new(CuaSink *sink)
{
    CuaJoiner *joiner = g_new0(CuaJoiner, 1);
    joiner->sink = sink;
    for (guint i = 0; i < G_N_ELEMENTS(joiner->cuts); i++)
        joiner->cuts[i] = (Cut){CUA_NO_CUT, g_ptr_array_new_full(0, (GDestroyNotify)cua_event_free),
                                g_hash_table_new(NULL, NULL)};
    joiner->before = &joiner->cuts[0];
    joiner->after = &joiner->cuts[1];
    joiner->process_keys = g_ptr_array_new();
    joiner->thread_keys = g_ptr_array_new();
    joiner->joined = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)cua_event_free);
    return joiner;
}

void cua_joiner_free(CuaJoiner *joiner)
{
    for (guint i = 0; i < G_N_ELEMENTS(joiner->cuts); i++) {
        g_ptr_array_unref(joiner->cuts[i].ends);
        g_hash_table_unref(joiner->cuts[i].places);
    }
    g_ptr_array_unref(joiner->process_keys);
    g_ptr_array_unref(joiner->thread_keys);
    g_hash_table_unref(joiner->joined);
    g_free(joiner);
}

void cua_joiner_start_segment(CuaJoiner *joiner, guint64 next_cut_ns)
{
    Cut *empty = joiner->before;
    joiner->before = joiner->after;
    joiner->after = empty;
    empty->time_ns = next_cut_ns;
}

void cua_joiner_release(CuaJoiner *joiner)
{
    GPtrArray *ends = joiner->before->ends;
    for (guint i = 0; i < ends->len; i++)
        if (ends->pdata[i])
            joiner->sink->put(joiner->sink, ends->pdata[i]);
    g_ptr_array_set_size(ends, 0);
    g_hash_table_remove_all(joiner->before->places);
}

static gboolean is_joined(const CuaJoiner *joiner, guint32 process)
{
    return g_hash_table_contains(joiner->joined, GUINT_TO_POINTER(process));
}

guint32 cua_joiner_find(CuaJoiner *joiner, const CuaEvent *start)
{
    gboolean is_process = start->kind == CUA_EVENT_PROCESS_START;
    guint64 start_ns = is_process ? start->process_start.start_ns : start->thread_start.start_ns;
    gpointer place;
    if (start_ns != joiner->before->time_ns ||
        !g_hash_table_steal_extended(joiner->before->places, key_of(start), NULL, &place)) {
        g_ptr_array_add(is_process ? joiner->process_keys : joiner->thread_keys, key_of(start));
        return 0;
    }
    g_autoptr(CuaEvent) end =
        g_steal_pointer(&joiner->before->ends->pdata[GPOINTER_TO_UINT(place) - 1]);
    if (!is_process)
        return end->thread_end.thread;
    guint32 process = end->process_end.process;
    g_hash_table_insert(joiner->joined, GUINT_TO_POINTER(process), g_steal_pointer(&end));
    return process;
}

static void add_earlier_totals(CuaJoiner *joiner, CuaProcessEnd *end)
{
    const CuaEvent *event = g_hash_table_lookup(joiner->joined, GUINT_TO_POINTER(end->process));
    if (!event)
        return;
    const CuaProcessEnd *earlier = &event->process_end;
    end->flags |= earlier->flags & CUA_EXIT_HAS_TOTALS;
    end->user_ns = MIN(end->user_ns + earlier->user_ns, CUA_TIME_LIMIT_NS - 1);
    end->system_ns = MIN(end->system_ns + earlier->system_ns, CUA_TIME_LIMIT_NS - 1);
    end->read_bytes += earlier->read_bytes;
    end->written_bytes += earlier->written_bytes;
    end->page_faults += earlier->page_faults;
    end->max_rss_bytes = MAX(end->max_rss_bytes, earlier->max_rss_bytes);
    g_hash_table_remove(joiner->joined, GUINT_TO_POINTER(end->process));
}

static void put_end(CuaJoiner *joiner, const CuaEvent *end, guint64 end_ns, gpointer key)
{
    Cut *cut = joiner->after;
    if (end_ns < cut->time_ns) {
        joiner->sink->put(joiner->sink, end);
        return;
    }
    g_ptr_array_add(cut->ends, cua_event_copy(end));
    if (end_ns == cut->time_ns)
        g_hash_table_insert(cut->places, key, GUINT_TO_POINTER(cut->ends->len));
}

void cua_joiner_put(CuaJoiner *joiner, CuaEvent *event)
{
    switch (event->kind) {
    case CUA_EVENT_THREAD_END:
        put_end(joiner, event, event->thread_end.end_ns,
                joiner->thread_keys->pdata[event->thread_end.thread - 1]);
        return;
    case CUA_EVENT_PROCESS_END:
        /* Its threads that did not carry on have to end first. */
        cua_joiner_release(joiner);
        add_earlier_totals(joiner, &event->process_end);
        put_end(joiner, event, event->process_end.end_ns,
                joiner->process_keys->pdata[event->process_end.process - 1]);
        return;
    case CUA_EVENT_EXEC:
        /* A segment opens by repeating what each process runs. */
        if (event->exec.time_ns == joiner->before->time_ns &&
            is_joined(joiner, event->exec.process))
            return;
        break;
    default:
        break;
    }
    joiner->sink->put(joiner->sink, event);
}
