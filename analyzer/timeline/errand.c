#include "analyzer/timeline/errand.h"

#include <string.h>

#include "analyzer/timeline/handoff.h"
#include "analyzer/timeline/runtime.h"

/* A loop that times out this often after the worker has finished runs for its own sake. */
enum { MOST_LATER_TICKS = 3 };
/* A longer wait is a break in the work, and so is one for this fraction of the time-out. */
#define BREAK_NS (15 * CUA_MS)
enum { BREAK_FRACTION = 4 };

void cua_errand_begin(CuaErrand *errand, const CuaWait *wait, const CuaTimelineThread *worker,
                      guint64 since_ns)
{
    if (!worker || (errand->ticks >= MOST_LATER_TICKS && cua_waits_share_call(wait, errand->tick)))
        return;
    errand->woken = wait;
    errand->worker = worker;
    errand->since_ns = since_ns;
}

/* A server waits for orders in a poll or in accept(), and a child may also get them by a pipe. */
static gboolean awaits_orders(const CuaWait *wait, gboolean in_child)
{
    return strstr(wait->call, "accept") ||
           (in_child && (wait->category == CUA_PIPE || cua_wait_polls(wait)));
}

static gboolean is_break(const CuaSpan *span, gboolean in_child, const CuaWait *timed_out)
{
    return span->wait &&
           span->wait->duration_ns > MIN(BREAK_NS, timed_out->duration_ns / BREAK_FRACTION) &&
           (cua_span_is_idle(span) || awaits_orders(span->wait, in_child));
}

/* A single time-out is a timer, after which the worker was told to stop. */
static gboolean is_repeated(const CuaTimelineThread *thread, const CuaWait *wait)
{
    enum { REACH = 4 };
    const CuaWait *all = (const CuaWait *)thread->waits->data;
    gssize index = wait - all;
    for (gssize i = MAX(index - REACH, 0); i <= index + REACH && i < thread->waits->len; i++)
        if (i != index && all[i].flags & CUA_WAIT_TIMED_OUT && cua_waits_share_call(wait, &all[i]))
            return TRUE;
    return FALSE;
}

static guint64 work_start_ns(const CuaErrand *errand, gboolean in_child, const CuaWait *wait)
{
    const CuaTimelineThread *worker = errand->worker;
    guint count = MIN(cua_thread_find_span(worker, errand->since_ns - 1) + 1, worker->span_count);
    for (guint i = count; i-- > 0 && worker->spans[i].end_ns > wait->start_ns;)
        if (is_break(&worker->spans[i], in_child, wait))
            return MIN(worker->spans[i].end_ns, errand->since_ns);
    return MAX(wait->start_ns, worker->start_ns);
}

CuaPathStretch cua_errand_explain(CuaErrand *errand, const CuaTimelineThread *thread,
                                  const CuaWait *wait)
{
    if (wait->category != CUA_SLEEP || !(wait->flags & CUA_WAIT_TIMED_OUT))
        return (CuaPathStretch){0};
    CuaPathStretch work = {.end_ns = cua_wait_end_ns(wait)};
    if (errand->worker && cua_waits_share_call(wait, errand->woken) && is_repeated(thread, wait)) {
        work.start_ns = errand->since_ns =
            work_start_ns(errand, errand->worker->process != thread->process, wait);
        work.thread = work.start_ns < work.end_ns ? errand->worker : NULL;
        if (work.start_ns > wait->start_ns)
            errand->worker = NULL;
    }
    gboolean goes_on = errand->ticks && cua_waits_share_call(wait, errand->tick);
    errand->ticks = work.thread ? 0 : goes_on ? errand->ticks + 1 : 1;
    errand->tick = wait;
    return work;
}
