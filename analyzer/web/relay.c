#include "analyzer/web/relay.h"

#include "format/schema.h"

/* In steps of calls; any other event counts as EVENT_WEIGHT of them. */
enum { BATCHES = 8, BATCH_WEIGHT = 32768, EVENT_WEIGHT = 32 };

struct CuaRelay {
    CuaSink sink;
    CuaSink *target;
    GThread *thread;
    GAsyncQueue *full; /* GPtrArray of events; an empty one is the end */
    GAsyncQueue *spare;
    GPtrArray *batch;
    gsize weight;
};

static void *deliver(void *data)
{
    CuaRelay *relay = data;
    for (gboolean more = TRUE; more;) {
        GPtrArray *batch = g_async_queue_pop(relay->full);
        more = batch->len > 0;
        for (guint i = 0; i < batch->len; i++)
            relay->target->put(relay->target, batch->pdata[i]);
        g_async_queue_push(relay->spare, batch);
    }
    return NULL;
}

static void send_batch(CuaRelay *relay)
{
    g_async_queue_push(relay->full, relay->batch);
    relay->batch = g_async_queue_pop(relay->spare);
    g_ptr_array_set_size(relay->batch, 0);
    relay->weight = 0;
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaRelay *relay = (CuaRelay *)sink;
    g_ptr_array_add(relay->batch, cua_event_copy(event));
    relay->weight += EVENT_WEIGHT + (event->kind == CUA_EVENT_CALLS ? event->calls.count : 0);
    if (relay->weight >= BATCH_WEIGHT)
        send_batch(relay);
}

CuaRelay *cua_relay_new(CuaSink *target)
{
    CuaRelay *relay = g_new(CuaRelay, 1);
    *relay = (CuaRelay){.sink.put = put,
                        .target = target,
                        .full = g_async_queue_new(),
                        .spare = g_async_queue_new_full((GDestroyNotify)g_ptr_array_unref)};
    for (guint i = 0; i < BATCHES; i++)
        g_async_queue_push(relay->spare,
                           g_ptr_array_new_with_free_func((GDestroyNotify)cua_event_free));
    relay->batch = g_async_queue_pop(relay->spare);
    relay->thread = g_thread_new("relay", deliver, relay);
    return relay;
}

CuaSink *cua_relay_sink(CuaRelay *relay)
{
    return &relay->sink;
}

void cua_relay_finish(CuaRelay *relay)
{
    if (relay->batch->len)
        send_batch(relay);
    g_async_queue_push(relay->full, relay->batch);
    g_thread_join(relay->thread);
    g_async_queue_unref(relay->full);
    g_async_queue_unref(relay->spare);
    g_free(relay);
}
