/* The common cases of tracer/calls.h, inline, for the loop that drains a ring.
 *
 * A cursor is a thread's call stack and batch in a form that stays in registers. Each function here
 * either does all that its general twin would, or does nothing and returns FALSE. */
#pragma once
#include "tracer/calls.h"

/* Frames further apart than this lie on different stacks, and say nothing of each other. */
#define CUA_SAME_STACK ((guint64)(64 << 20) << CUA_STACK_KEY_SHIFT)

/* A chain of tail calls may be endless, so past this length each ends the one before it. */
enum { CUA_MAX_TAIL = 64 };

typedef struct {
    CuaOpenCall *top;
    CuaStep *out;
    guint64 last_ns;
} CuaCursor;

/* `room` gets how many of the guest's slots may be taken before the cursor is closed. */
CuaCursor cua_cursor_open(CuaThread *thread, gsize *room);
void cua_cursor_close(CuaThread *thread, CuaCursor cursor);

static inline void cua_cursor_push(CuaCursor *cursor, CuaOpenCall call)
{
    *++cursor->top = call;
    *cursor->out++ = (CuaStep){call.start_ns, call.site, CUA_STEP_ENTER};
    cursor->last_ns = call.start_ns;
}

static inline gboolean cua_cursor_enter(CuaCursor *cursor, guint32 site, guint64 key, guint64 ns)
{
    if (G_UNLIKELY(!site || key - cursor->top->stack < CUA_SAME_STACK || ns < cursor->last_ns))
        return FALSE;
    cua_cursor_push(cursor, (CuaOpenCall){key, ns, site, 0});
    return TRUE;
}

static inline gboolean cua_cursor_enter_tail(CuaCursor *cursor, guint32 site, guint64 key,
                                             guint64 ns)
{
    const CuaOpenCall *top = cursor->top;
    if (!site || key != top->stack || top->tail >= CUA_MAX_TAIL || ns < cursor->last_ns)
        return FALSE;
    cua_cursor_push(cursor, (CuaOpenCall){key, ns, site, top->tail + 1});
    return TRUE;
}

/* For the entry just made. */
static inline void cua_cursor_add_arguments(CuaCursor *cursor, const guint64 *arguments)
{
#pragma GCC unroll 6
    for (int i = 0; i < CUA_ARGUMENT_COUNT; i++)
        *cursor->out++ = (CuaStep){arguments[i], 0, CUA_STEP_DETAIL};
}

/* Of a chain of tail calls it may close only some before it gives up; the twin closes the rest. */
static inline gboolean cua_cursor_return(CuaCursor *cursor, guint64 key, guint64 ns,
                                         const guint64 *result)
{
    if (G_UNLIKELY(key != cursor->top->stack || ns < cursor->last_ns))
        return FALSE;
    cursor->last_ns = ns;
    do {
        if (G_UNLIKELY(!cursor->top->site))
            return FALSE;
        if (result)
            *cursor->out++ = (CuaStep){*result, 0, CUA_STEP_DETAIL};
        *cursor->out++ = (CuaStep){ns, 0, CUA_STEP_RETURN};
    } while (G_UNLIKELY((cursor->top--)->tail));
    return TRUE;
}
