#include "analyzer/timeline/pools.h"

#include "analyzer/timeline/runtime.h"

/* The first thread that Go starts runs no goroutine. */
enum { GO_MONITOR = 1 };
/* This bounds the cost of one span. */
enum { MAX_THREADS = 256 };

static gboolean is_futex_sleep(const CuaWait *wait)
{
    return wait->category == CUA_SLEEP && g_str_equal(wait->call, "futex");
}

/* Outside Go, the recorder calls a futex wait a sleep only if it timed out. */
static gboolean is_go(const CuaTimelineProcess *process)
{
    for (guint i = 0; i < process->threads->len; i++) {
        const GArray *waits = ((const CuaTimelineThread *)process->threads->pdata[i])->waits;
        for (guint j = 0; waits && j < waits->len; j++) {
            const CuaWait *wait = &g_array_index(waits, CuaWait, j);
            if (is_futex_sleep(wait) && !(wait->flags & CUA_WAIT_TIMED_OUT))
                return TRUE;
        }
    }
    return FALSE;
}

static gboolean is_node(const CuaTimelineProcess *process)
{
    CuaStrings argv = cua_process_program(process)->argv;
    g_autofree char *name = g_path_get_basename(argv.count ? argv.items[0] : "");
    return g_str_equal(name, "node") || g_str_equal(name, "nodejs");
}

void cua_pools_find(CuaTimelineProcess *process)
{
    CuaTimelineThread **threads = (CuaTimelineThread **)process->threads->pdata;
    if (process->threads->len < 2)
        return;
    if (is_node(process))
        threads[0]->role = CUA_THREAD_NODE;
    else if (is_go(process))
        for (guint i = 0; i < process->threads->len; i++)
            threads[i]->role = i == GO_MONITOR ? CUA_THREAD_GO_MONITOR : CUA_THREAD_GO;
}

/* As a mask. In Go, only an idle thread waits for the network, on behalf of all goroutines.
 * JavaScript has no mutex, so the short lock waits of Node are on the eventfd of its pool. */
static guint idle_categories(const CuaTimelineThread *thread, const CuaWait *wait)
{
    if (thread->role == CUA_THREAD_GO && (!wait || is_futex_sleep(wait) || cua_wait_polls(wait)))
        return 1U << CUA_SLEEP | 1U << CUA_SOCKET | 1U << CUA_DNS;
    return thread->role == CUA_THREAD_NODE && !wait ? 1U << CUA_LOCK : 0;
}

/* Stops once they have run for `enough_ns`. */
static CuaBreakdown measure_others(const CuaTimelineThread *thread, CuaWindow part,
                                   guint64 enough_ns)
{
    const GPtrArray *threads = thread->process->threads;
    CuaBreakdown sum = {0};
    for (guint i = 0; i < MIN(threads->len, MAX_THREADS) && sum.ns[CUA_CPU] < enough_ns; i++) {
        const CuaTimelineThread *other = threads->pdata[i];
        if (other != thread && other->role != CUA_THREAD_GO_MONITOR)
            cua_thread_measure(other, part.from_ns, part.to_ns, &sum);
    }
    return sum;
}

void cua_pools_cover(const CuaTimelineThread *thread, const CuaSpan *span, CuaWindow part,
                     CuaBreakdown *measured)
{
    static const CuaCategory work[] = {CUA_CPU, CUA_FILE, CUA_RUNQUEUE};
    guint mask = idle_categories(thread, span->wait);
    guint64 idle_ns = 0;
    for (CuaCategory idle = 0; mask >> idle; idle++)
        idle_ns += mask >> idle & 1 ? measured->ns[idle] : 0;
    if (!idle_ns)
        return;

    CuaBreakdown others = measure_others(thread, part, idle_ns);
    for (CuaCategory idle = 0; mask >> idle; idle++) {
        for (guint i = 0; mask >> idle & 1 && i < G_N_ELEMENTS(work); i++) {
            guint64 moved_ns = MIN(measured->ns[idle], others.ns[work[i]]);
            measured->ns[idle] -= moved_ns;
            measured->ns[work[i]] += moved_ns;
            others.ns[work[i]] -= moved_ns;
        }
    }
}
