#include "analyzer/calls/in_order.h"

#include "format/compare.h"
#include "format/step_groups.h"

enum { MAX_HELD_STEPS = 1 << 16 };

/* A step with its details, or else one event. */
typedef struct {
    guint64 time_ns;
    guint32 thread;
    guint32 first; /* in `steps`, or in `events` if `count` is 0 */
    guint32 count;
} Item;

struct CuaInOrder {
    CuaSink sink;
    CuaSink *out;
    guint threads_started;
    guint64 steps_since_flush;
    gboolean is_flooded; /* until a whole time between flushes is calm */
    GArray *items;
    GArray *steps;
    GArray *events;
    GArray *latest_ns; /* by thread: the time of its last held step */
};

static int compare_items(const void *left, const void *right)
{
    const Item *a = left, *b = right;
    return CUA_COMPARE(a->time_ns, b->time_ns);
}

static void release(CuaInOrder *order)
{
    g_array_sort(order->items, compare_items); /* stable, so each thread keeps its own order */
    for (guint i = 0; i < order->items->len; i++) {
        const Item *item = &g_array_index(order->items, Item, i);
        if (item->count)
            CUA_PUT(order->out, CALLS, calls, item->thread, item->count,
                    &g_array_index(order->steps, CuaStep, item->first));
        else
            order->out->put(order->out, &g_array_index(order->events, CuaEvent, item->first));
    }
    g_array_set_size(order->items, 0);
    g_array_set_size(order->steps, 0);
    g_array_set_size(order->events, 0);
}

static void hold_calls(CuaInOrder *order, const CuaCalls *calls)
{
    guint64 *latest_ns = &g_array_index(order->latest_ns, guint64, calls->thread);
    for (guint32 at = 0; at < calls->count;) {
        guint32 length = cua_step_group_length(calls->steps + at, calls->count - at);
        const CuaStep *step = &calls->steps[at];
        if (step->kind == CUA_STEP_DETAIL)
            step += length - 1;
        if (step->kind <= CUA_STEP_COUNT)
            *latest_ns = MAX(*latest_ns, step->value);
        Item item = {*latest_ns, calls->thread, order->steps->len + at, length};
        g_array_append_val(order->items, item);
        at += length;
    }
    g_array_append_vals(order->steps, calls->steps, calls->count);
}

static void hold_event(CuaInOrder *order, guint64 time_ns, const CuaEvent *event)
{
    Item item = {.time_ns = time_ns, .first = order->events->len};
    g_array_append_val(order->items, item);
    g_array_append_vals(order->events, event, 1);
}

/* Returns FALSE for an event that need not wait. */
static gboolean hold(CuaInOrder *order, const CuaEvent *event)
{
    CuaEvent bare = {.kind = event->kind};
    switch (event->kind) {
    case CUA_EVENT_CALLS:
        hold_calls(order, &event->calls);
        return TRUE;
    case CUA_EVENT_THREAD_END:
        bare.thread_end = (CuaThreadEnd){event->thread_end.thread, event->thread_end.end_ns, ""};
        hold_event(order, g_array_index(order->latest_ns, guint64, bare.thread_end.thread), &bare);
        return TRUE;
    case CUA_EVENT_EXEC:
        bare.exec = (CuaExec){event->exec.process, event->exec.time_ns, .path = "", .cwd = ""};
        hold_event(order, bare.exec.time_ns, &bare);
        return TRUE;
    case CUA_EVENT_PROCESS_END:
        hold_event(order, event->process_end.end_ns, event);
        return TRUE;
    default:
        return FALSE;
    }
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaInOrder *order = (CuaInOrder *)sink;
    if (event->kind == CUA_EVENT_THREAD_START) {
        order->threads_started++;
        g_array_set_size(order->latest_ns, MAX(order->latest_ns->len, event->thread_start.id + 1));
    }
    if (event->kind == CUA_EVENT_CALLS)
        order->steps_since_flush += event->calls.count;
    if (!order->is_flooded &&
        (event->kind == CUA_EVENT_END || order->steps_since_flush > MAX_HELD_STEPS)) {
        release(order);
        order->is_flooded = TRUE;
    }
    if (order->is_flooded || order->threads_started < 2 || !hold(order, event))
        order->out->put(order->out, event);
}

static void flush(CuaSink *sink)
{
    CuaInOrder *order = (CuaInOrder *)sink;
    release(order);
    order->is_flooded = order->steps_since_flush > MAX_HELD_STEPS;
    order->steps_since_flush = 0;
    cua_sink_flush(order->out);
}

CuaInOrder *cua_in_order_new(CuaSink *out)
{
    CuaInOrder *order = g_new(CuaInOrder, 1);
    *order = (CuaInOrder){
        .sink = {put, flush},
        .out = out,
        .items = g_array_new(FALSE, FALSE, sizeof(Item)),
        .steps = g_array_new(FALSE, FALSE, sizeof(CuaStep)),
        .events = g_array_new(FALSE, FALSE, sizeof(CuaEvent)),
        .latest_ns = g_array_new(FALSE, TRUE, sizeof(guint64)),
    };
    return order;
}

void cua_in_order_free(CuaInOrder *order)
{
    g_array_unref(order->items);
    g_array_unref(order->steps);
    g_array_unref(order->events);
    g_array_unref(order->latest_ns);
    g_free(order);
}

CuaSink *cua_in_order_sink(CuaInOrder *order)
{
    return &order->sink;
}
