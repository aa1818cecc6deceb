#include "tracer/calls.h"

#include <string.h>

#include "tracer/cursor.h"
#include "tracer/parked.h"
#include "tracer/tasks.h"

enum {
    BATCH_STEPS = 1024, /* small enough to stay in the first-level cache through all sinks */
    MAX_DEPTH = 1 << 20,
    /* Less than this comes from tuning the clock, and is not worth counting. */
    NOTABLE_CLAMP_NS = 5000,
};

struct CuaSteps {
    CuaSink *sink;
    guint64 *clamped_times;
    guint32 thread;
    guint32 count;
    /* A cursor's return may close a whole chain of tail calls; see cua_cursor_open(). */
    CuaStep items[5 * BATCH_STEPS];
};

CuaSteps *cua_steps_new(CuaSink *sink, guint64 *clamped_times)
{
    CuaSteps *steps = g_new(CuaSteps, 1);
    steps->sink = sink;
    steps->clamped_times = clamped_times;
    steps->thread = steps->count = 0;
    return steps;
}

void cua_steps_free(CuaSteps *steps)
{
    g_free(steps);
}

void cua_steps_flush(CuaSteps *steps)
{
    if (steps->count)
        CUA_PUT(steps->sink, CALLS, calls, steps->thread, steps->count, steps->items);
    steps->count = 0;
}

/* Leaves room for one step with all that may follow it. */
static CuaSteps *batch_of(CuaThread *thread)
{
    CuaSteps *steps = thread->calls.steps;
    if (steps->thread != thread->id || steps->count > BATCH_STEPS - 16)
        cua_steps_flush(steps);
    steps->thread = thread->id;
    return steps;
}

static void add(CuaSteps *steps, CuaStepKind kind, guint32 site, guint64 value)
{
    steps->items[steps->count++] = (CuaStep){value, site, kind};
}

void cua_calls_init(CuaCallStack *calls, CuaSteps *steps)
{
    *calls = (CuaCallStack){.frames = g_new0(CuaOpenCall, 1), .capacity = 1, .steps = steps};
}

void cua_calls_clear(CuaCallStack *calls)
{
    g_clear_pointer(&calls->frames, g_free);
}

static void reserve_frames(CuaCallStack *calls, guint32 more)
{
    if (calls->depth + more < calls->capacity)
        return;
    guint32 before = calls->capacity;
    calls->capacity = 2 * (calls->depth + more);
    calls->frames = g_renew(CuaOpenCall, calls->frames, calls->capacity);
    memset(calls->frames + before, 0, (calls->capacity - before) * sizeof *calls->frames);
}

CuaCursor cua_cursor_open(CuaThread *thread, gsize *room)
{
    CuaCallStack *calls = &thread->calls;
    CuaSteps *steps = batch_of(thread);
    if (calls->depth < MAX_DEPTH)
        reserve_frames(calls, 128);
    /* A slot makes at most two steps, counting those that close its frame, and each frame that is
     * open already gets at most two. Under a very deep stack, only the length of a chain bounds
     * that. */
    gsize events =
        calls->depth <= BATCH_STEPS ? BATCH_STEPS - steps->count : BATCH_STEPS / (CUA_MAX_TAIL + 1);
    *room = calls->depth < MAX_DEPTH ? MIN(events, calls->capacity - calls->depth - 1) : 0;
    return (CuaCursor){&calls->frames[calls->depth], &steps->items[steps->count], calls->last_ns};
}

void cua_cursor_close(CuaThread *thread, CuaCursor cursor)
{
    CuaCallStack *calls = &thread->calls;
    calls->depth = (guint32)(cursor.top - calls->frames);
    calls->steps->count = (guint32)(cursor.out - calls->steps->items);
    calls->last_ns = cursor.last_ns;
}

static guint64 advance(CuaCallStack *calls, guint64 time_ns)
{
    if (time_ns + NOTABLE_CLAMP_NS < calls->last_ns)
        ++*calls->steps->clamped_times;
    calls->last_ns = MAX(calls->last_ns, time_ns);
    return calls->last_ns;
}

/* At the time of the thread's last event, the last moment at which the call was surely open. */
static void park_innermost(CuaThread *thread)
{
    CuaCallStack *calls = &thread->calls;
    CuaParkedCall parked = {calls->frames[calls->depth--], calls->last_ns};
    if (parked.call.site)
        add(batch_of(thread), CUA_STEP_LEAVE, 0, calls->last_ns);
    if (!thread->process->parked)
        thread->process->parked = cua_parked_new();
    cua_parked_put(thread->process->parked, &parked);
}

/* Returns whether the call below shares this return. */
static gboolean finish_innermost(CuaThread *thread, guint64 time_ns, const guint64 *result)
{
    CuaOpenCall call = thread->calls.frames[thread->calls.depth--];
    if (call.site) {
        CuaSteps *steps = batch_of(thread);
        if (result)
            add(steps, CUA_STEP_DETAIL, 0, *result);
        add(steps, CUA_STEP_RETURN, 0, time_ns);
    }
    return call.tail > 0;
}

static void add_entry(CuaThread *thread, CuaStepKind kind, guint32 site, guint64 time_ns,
                      const guint64 *arguments)
{
    if (!site)
        return;
    CuaSteps *steps = batch_of(thread);
    add(steps, kind, site, time_ns);
    for (int i = 0; arguments && i < CUA_ARGUMENT_COUNT; i++)
        add(steps, CUA_STEP_DETAIL, 0, arguments[i]);
}

static void push(CuaCallStack *calls, CuaOpenCall call)
{
    reserve_frames(calls, 1);
    calls->frames[++calls->depth] = call;
}

void cua_calls_enter(CuaThread *thread, guint32 site, guint64 stack, gboolean tail, guint64 time_ns,
                     const guint64 *arguments)
{
    CuaCallStack *calls = &thread->calls;
    guint64 key = stack << CUA_STACK_KEY_SHIFT;
    while (calls->depth && key - calls->frames[calls->depth].stack < CUA_SAME_STACK &&
           !(tail && key == calls->frames[calls->depth].stack))
        park_innermost(thread);
    time_ns = advance(calls, time_ns);

    const CuaOpenCall *jumper = tail ? cua_calls_open_at(thread, stack) : NULL;
    guint32 place = jumper ? MIN(jumper->tail + 1, (guint32)CUA_MAX_TAIL) : 0;
    if (jumper && jumper->tail == CUA_MAX_TAIL)
        finish_innermost(thread, time_ns, NULL);
    gboolean fits = calls->depth < MAX_DEPTH;
    if (fits)
        push(calls, (CuaOpenCall){key, time_ns, site, place});
    add_entry(thread, fits ? CUA_STEP_ENTER : CUA_STEP_COUNT, site, time_ns, arguments);
}

void cua_calls_count(CuaThread *thread, guint32 site, guint64 time_ns, const guint64 *arguments)
{
    add_entry(thread, CUA_STEP_COUNT, site, advance(&thread->calls, time_ns), arguments);
}

void cua_calls_add_stack(CuaThread *thread, guint32 frame)
{
    CuaSteps *steps = thread->calls.steps;
    if (frame && steps->thread == thread->id && steps->count)
        add(steps, CUA_STEP_STACK, 0, frame);
}

/* 0 if no open call lies there. */
static guint32 depth_of(const CuaCallStack *calls, guint64 key)
{
    guint32 depth = calls->depth;
    while (depth && calls->frames[depth].stack != key)
        depth--;
    return depth;
}

/* A coroutine may move to another thread before its old one shows that it has left. */
static gboolean park_elsewhere(CuaProcess *process, guint64 key)
{
    for (guint i = 0; i < process->threads->len; i++) {
        CuaThread *other = process->threads->pdata[i];
        guint32 depth = depth_of(&other->calls, key);
        if (!depth)
            continue;
        for (depth -= other->calls.frames[depth].tail; other->calls.depth >= depth;)
            park_innermost(other);
        return TRUE;
    }
    return FALSE;
}

/* Puts the parked calls that share the return at `key` back on the stack. */
static gboolean resume(CuaThread *thread, guint64 key, guint64 time_ns)
{
    CuaParked *parked = thread->process->parked;
    CuaParkedCall back;
    guint32 count = 0;
    for (; parked && cua_parked_take(parked, key, count, &back); count++) {
        push(&thread->calls, back.call);
        if (!back.call.site)
            continue;
        CuaSteps *steps = batch_of(thread);
        add(steps, CUA_STEP_RESUME, back.call.site, time_ns);
        add(steps, CUA_STEP_DETAIL, 0, time_ns - MIN(back.call.start_ns, time_ns));
        add(steps, CUA_STEP_DETAIL, 0, time_ns - MIN(back.left_ns, time_ns));
    }
    return count > 0;
}

gboolean cua_calls_return(CuaThread *thread, guint64 stack, guint64 time_ns, const guint64 *result)
{
    CuaCallStack *calls = &thread->calls;
    guint64 key = stack << CUA_STACK_KEY_SHIFT;
    guint32 depth = depth_of(calls, key);
    while (depth && calls->depth > depth)
        park_innermost(thread);
    time_ns = advance(calls, time_ns);
    if (!depth && !resume(thread, key, time_ns) &&
        !(park_elsewhere(thread->process, key) && resume(thread, key, time_ns)))
        return FALSE;
    while (finish_innermost(thread, time_ns, result))
        ;
    return TRUE;
}

void cua_calls_mark(CuaThread *thread, guint64 target, guint64 time_ns)
{
    CuaCallStack *calls = &thread->calls;
    guint64 key = target << CUA_STACK_KEY_SHIFT;
    advance(calls, time_ns);
    while (target && calls->depth && calls->frames[calls->depth].stack - key >= CUA_SAME_STACK)
        park_innermost(thread);
}

void cua_calls_stall(CuaThread *thread, guint64 duration_ns)
{
    if (thread->calls.depth)
        add(batch_of(thread), CUA_STEP_STALL, 0, duration_ns);
}

const CuaOpenCall *cua_calls_open_at(const CuaThread *thread, guint64 stack)
{
    const CuaOpenCall *top = &thread->calls.frames[thread->calls.depth];
    return thread->calls.depth && top->stack == stack << CUA_STACK_KEY_SHIFT ? top : NULL;
}

gboolean cua_calls_is_open(const CuaThread *thread, guint64 stack)
{
    return depth_of(&thread->calls, stack << CUA_STACK_KEY_SHIFT) > 0;
}

void cua_calls_leave_all(CuaThread *thread, guint64 time_ns)
{
    thread->calls.last_ns = MAX(thread->calls.last_ns, time_ns);
    while (thread->calls.depth)
        park_innermost(thread);
    cua_steps_flush(thread->calls.steps);
}
