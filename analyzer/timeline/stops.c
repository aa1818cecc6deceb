#include "analyzer/timeline/stops.h"

#include "analyzer/filter.h"
#include "analyzer/timeline/runtime.h"

/* A process takes a moment to stop, and to be seen going on. */
enum { STRAY_CPU_FRACTION = 10 };
#define RENEWAL_NS (20 * CUA_MS)

/* Earlier ones were over before the thread began. */
static guint first_stop(const GArray *stops, const CuaTimelineThread *thread)
{
    const CuaWait *all = (const CuaWait *)stops->data;
    return cua_find_latest(&all->start_ns, sizeof *all, stops->len, thread->start_ns);
}

/* Adds to `cpu_ns`, by stop, the CPU time that cannot have lain outside it. */
static void add_cpu_time(const CuaTimelineThread *thread, const GArray *stops, guint64 *cpu_ns)
{
    const GArray *slices = thread->slices;
    for (guint i = 0, j = first_stop(stops, thread); slices && i < slices->len && j < stops->len;) {
        const CuaSlice *slice = &g_array_index(slices, CuaSlice, i);
        const CuaWait *stop = &g_array_index(stops, CuaWait, j);
        CuaWindow stopped = {stop->start_ns, cua_wait_end_ns(stop)};
        guint64 inside_ns = cua_window_overlap_ns(stopped, slice->start_ns, slice->end_ns);
        guint64 outside_ns = slice->end_ns - slice->start_ns - inside_ns;
        if (inside_ns)
            cpu_ns[j] += slice->ns[CUA_CPU] - MIN(outside_ns, slice->ns[CUA_CPU]);
        if (slice->end_ns < cua_wait_end_ns(stop))
            i++;
        else
            j++;
    }
}

/* A program may ignore the signal. */
static void drop_ignored(CuaTimelineProcess *process)
{
    GArray *stops = process->stops;
    g_autofree guint64 *cpu_ns = g_new0(guint64, stops->len);
    for (guint i = 0; i < process->threads->len; i++)
        add_cpu_time(process->threads->pdata[i], stops, cpu_ns);
    CuaWait *all = (CuaWait *)stops->data;
    guint kept = 0;
    for (guint i = 0; i < stops->len; i++)
        if (cpu_ns[i] < all[i].duration_ns / STRAY_CPU_FRACTION)
            all[kept++] = all[i];
    g_array_set_size(stops, kept);
}

/* The same call, made again at once. A wait for an interpreter's lock may come between. */
static const CuaWait *renewal_of(const GArray *waits, guint index)
{
    enum { REACH = 4 };
    const CuaWait *all = (const CuaWait *)waits->data;
    for (guint i = index + 1; i < MIN(waits->len, index + REACH); i++)
        if (all[i].start_ns < cua_wait_end_ns(&all[index]) + RENEWAL_NS &&
            cua_waits_share_call(&all[index], &all[i]))
            return &all[i];
    return NULL;
}

/* epoll_wait fails with EINTR after a stop, and only the next call learns what it was for. */
static void name_interrupted_poll(GArray *waits, guint index)
{
    CuaWait *wait = &g_array_index(waits, CuaWait, index);
    const CuaWait *renewal = renewal_of(waits, index);
    if (!renewal || wait->category != CUA_SLEEP || (wait->flags & CUA_WAIT_TIMED_OUT) ||
        !cua_wait_polls(wait))
        return;
    CuaWait named = *renewal;
    named.start_ns = wait->start_ns;
    named.duration_ns = wait->duration_ns;
    named.cpu_ns = wait->cpu_ns;
    *wait = named;
}

/* Appends what lies of `wait` after the last of `waits`, and between two instants. */
static void append_part(GArray *waits, const CuaWait *wait, guint64 from_ns, guint64 to_ns)
{
    CuaWait part = *wait;
    if (waits->len)
        from_ns = MAX(from_ns, cua_wait_end_ns(&g_array_index(waits, CuaWait, waits->len - 1)));
    part.start_ns = MAX(wait->start_ns, from_ns);
    to_ns = MIN(to_ns, cua_wait_end_ns(wait));
    if (part.start_ns >= to_ns)
        return;
    part.duration_ns = to_ns - part.start_ns;
    part.cpu_ns =
        (guint64)((double)wait->cpu_ns / (double)wait->duration_ns * (double)part.duration_ns);
    g_array_append_val(waits, part);
}

/* Moves what lies of the waits before `time_ns`, from `*next` on. Returns the one that goes on
 * past it, or NULL. */
static const CuaWait *move_waits(GArray *from, guint *next, guint64 time_ns, GArray *to)
{
    for (; from && *next < from->len; ++*next) {
        CuaWait *wait = &g_array_index(from, CuaWait, *next);
        if (wait->start_ns >= time_ns)
            break;
        gboolean goes_on = cua_wait_end_ns(wait) > time_ns;
        if (goes_on)
            name_interrupted_poll(from, *next);
        append_part(to, wait, 0, time_ns);
        if (goes_on) {
            wait->flags = (wait->flags | CUA_WAIT_CONTINUED) & ~CUA_WAIT_TIMED_OUT;
            return wait;
        }
    }
    return NULL;
}

static void insert(CuaTimelineThread *thread, const GArray *stops)
{
    g_autoptr(GArray) before = thread->waits;
    thread->waits = g_array_new(FALSE, FALSE, sizeof(CuaWait));
    guint next = 0;
    for (guint i = first_stop(stops, thread);
         i < stops->len && g_array_index(stops, CuaWait, i).start_ns < thread->end_ns; i++) {
        CuaWait stop = g_array_index(stops, CuaWait, i);
        const CuaWait *interrupted = move_waits(before, &next, stop.start_ns, thread->waits);
        stop.thread = thread->id;
        /* The child may run on in another process group, and then the stop delays nothing. */
        if (interrupted && interrupted->category == CUA_CHILD)
            stop.peer_process = interrupted->peer_process;
        append_part(thread->waits, &stop, thread->start_ns, thread->end_ns);
    }
    move_waits(before, &next, G_MAXUINT64, thread->waits);
}

void cua_stops_insert(CuaTimelineProcess *process)
{
    drop_ignored(process);
    for (guint i = 0; i < process->threads->len; i++)
        insert(process->threads->pdata[i], process->stops);
}

guint64 cua_stops_total_ns(const CuaTimelineProcess *process)
{
    guint64 total_ns = 0;
    for (guint i = 0; process->stops && i < process->stops->len; i++)
        total_ns += g_array_index(process->stops, CuaWait, i).duration_ns;
    return total_ns;
}
