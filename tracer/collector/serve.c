/* Answering a guest that waits for us, and having it act for us meanwhile. */
#include "tracer/collector/private.h"

#include <signal.h>

#include "tracer/ptrace/ptracer.h"

enum {
    /* An order takes microseconds. A guest that is stopped in the midst of one must not hold up
     * all others, so its request is put off until it answers. Each new try waits longer. */
    ORDER_PATIENCE_NS = 500000000,
    SPIN_NS = 20000,
};

typedef struct {
    CuaDriver driver;
    CuaFeed *feed;
    guint32 thread; /* its id: the thread may end while we wait */
} Request;

static gboolean is_asking(const CuaFeed *feed)
{
    return __atomic_load_n(&feed->ring->exchange.asked, __ATOMIC_ACQUIRE) != feed->answered;
}

static void answer(CuaFeed *feed, CuaOrder order, guint64 a, guint64 b)
{
    CuaExchange *box = &feed->ring->exchange;
    box->verb = order;
    box->a = a;
    box->b = b;
    feed->answered = box->asked;
    __atomic_store_n(&box->answered, feed->answered, __ATOMIC_RELEASE);
    cua_futex_wake(&box->answered);
}

static gboolean is_there(const Request *request)
{
    const CuaThread *thread = request->feed->thread;
    return thread && thread->id == request->thread;
}

static guint64 order(CuaDriver *driver, CuaOrder verb, guint64 a, guint64 b)
{
    Request *request = (Request *)driver;
    CuaFeed *feed = request->feed;
    CuaSession *session = feed->collector->session;
    if (driver->is_stopped || !is_there(request))
        return 0;
    answer(feed, verb, a, b);
    guint64 start_ns = cua_now_ns();
    for (;;) {
        guint32 rung = __atomic_load_n(cua_session_doorbell(session), __ATOMIC_ACQUIRE);
        if (is_asking(feed))
            return feed->ring->exchange.a;
        guint64 waited_ns = cua_now_ns() - start_ns;
        if (waited_ns < SPIN_NS)
            continue;
        cua_feed_drain(feed);
        cua_session_reap(session);
        driver->is_stopped = !is_there(request) ||
                             waited_ns / (feed->put_offs + 1) > ORDER_PATIENCE_NS ||
                             feed->thread->process->gone || kill(feed->thread->process->pid, 0) < 0;
        if (driver->is_stopped)
            return 0;
        cua_session_sleep(session, rung, 1000000);
    }
}

static void unmap(CuaDriver *driver, guint64 address, gsize size)
{
    order(driver, CUA_ORDER_UNMAP, address, size);
}

static gboolean map(CuaDriver *driver, guint64 address, gsize size)
{
    return order(driver, CUA_ORDER_MAP, address, size) == address;
}

static guint64 call(CuaDriver *driver, guint64 function)
{
    return order(driver, CUA_ORDER_CALL, function, 0);
}

static gboolean hold(CuaDriver *driver)
{
    Request *request = (Request *)driver;
    return is_there(request) && cua_ptracer_hold(request->feed->collector->session->ptracer,
                                                 request->feed->thread->process, NULL);
}

static guint32 keep_layout(CuaCollector *collector, const CuaSpace *space)
{
    guint32 id = ++collector->last_layout, place = id % CUA_LAYOUT_COUNT;
    g_clear_pointer(&collector->layouts[place].space, cua_space_unref);
    collector->layouts[place].id = id;
    collector->layouts[place].space = cua_space_fork(space, 0);
    return id;
}

static void change_space(Request *request, const CuaExchange *ask)
{
    CuaFeed *feed = request->feed;
    CuaCollector *collector = feed->collector;
    CuaProcess *process = feed->thread->process;
    if (!process->space)
        process->space = cua_space_new(collector->session, process->pid, ask->a);
    CuaSpace *space = cua_space_ref(process->space);
    cua_space_use_task(space, feed->thread->tid);

    /* Return addresses in the rings may lie in a library that has just gone. */
    cua_collector_accept(collector, feed->image);
    for (guint i = 0; i < feed->image->feeds->len; i++)
        cua_feed_drain(feed->image->feeds->pdata[i]);

    /* The first try may have seen a library go. */
    gboolean any_gone = feed->put_offs > 0;
    const CuaProbe *resolver =
        cua_catalog_probe(collector->session->catalog, ask->a & ((1U << CUA_ROLE_SHIFT) - 1));
    if (ask->verb == CUA_ASK_SYNC)
        any_gone |= cua_space_sync(space, &request->driver, ask->b != 0);
    else if (resolver)
        cua_space_resolved(space, &request->driver, resolver, ask->b);
    cua_space_rest(space);
    if (is_there(request) && !request->driver.is_stopped) {
        cua_space_use_task(space, feed->thread->process->pid);
        feed->put_offs = 0;
        answer(feed, CUA_ORDER_DONE, keep_layout(collector, space), any_gone);
    } else if (is_there(request)) {
        feed->put_off = *ask;
        feed->put_offs++;
    }
    cua_space_unref(space);
}

static void adopt(CuaFeed *feed, pid_t pid)
{
    cua_feed_drain(feed);
    CuaProcess *process = cua_feed_process_of(feed, pid, cua_now_ns());
    pid_t task = process == feed->thread->process ? feed->thread->tid : process->pid;
    /* If this fails, the process is named as unseen when it ends. */
    cua_ptracer_adopt(feed->collector->session->ptracer, task, NULL);
}

static void serve(CuaFeed *feed)
{
    CuaExchange ask = feed->put_offs ? feed->put_off : feed->ring->exchange;
    Request request = {{map, unmap, call, hold, FALSE}, feed, feed->thread->id};
    gboolean probing = feed->collector->session->options.selection != NULL;
    if (probing && (ask.verb == CUA_ASK_SYNC ||
                    (ask.verb == CUA_ASK_RESOLVED && feed->thread->process->space))) {
        change_space(&request, &ask);
        return;
    }
    if (probing && ask.verb == CUA_ASK_ADOPT)
        adopt(feed, (pid_t)ask.a);
    if (is_there(&request))
        answer(feed, CUA_ORDER_DONE, 0, 0);
}

gboolean cua_collector_serve(CuaCollector *collector)
{
    /* Serving one may end any other, so the list is not held across it. */
    g_autoptr(GPtrArray) asking = NULL;
    for (GList *link = collector->live.head; link; link = link->next) {
        if (!is_asking(link->data))
            continue;
        asking = asking ? asking : g_ptr_array_new();
        g_ptr_array_add(asking, link->data);
    }
    for (guint i = 0; asking && i < asking->len; i++) {
        CuaFeed *feed = asking->pdata[i];
        if (feed->thread && is_asking(feed))
            serve(feed);
    }
    return asking != NULL;
}
