/* Turns the steps of a stream back into calls.
 *
 * This is the one place that says how long a call took. Its duration is the time between its two
 * timestamps, less the calibrated cost of its own probe and of those inside it, less stalls; and
 * never less than the durations of the calls that it made. So self times are never negative, and
 * add up to the durations of the calls at depth 0.
 *
 * A call that a coroutine switch interrupts comes in pieces: one that is UNFINISHED, later one that
 * is RESUMED, perhaps on another thread. The pieces of a thread nest. */
#pragma once
#include "analyzer/filter.h"

typedef enum {
    CUA_CALL_UNFINISHED = 1 << 0, /* it was left, and did not return */
    CUA_CALL_RESUMED = 1 << 1,    /* goes on from an unfinished piece, so is not another call */
    CUA_CALL_UNTIMED = 1 << 2,    /* only its entry was seen */
    CUA_CALL_RECURSIVE = 1 << 3,  /* not the outermost open call of its function */
    CUA_CALL_HAS_RESULT = 1 << 4,
    CUA_CALL_HAS_DETAILS = 1 << 5, /* arguments, a stack, or an earlier piece */
} CuaCallFlags;

typedef struct {
    guint32 thread;
    guint32 site;
    guint32 function;
    guint32 flags;
    guint32 depth;      /* how many calls are open around it */
    guint32 stack;      /* the innermost frame, or 0 */
    guint32 parent_tag; /* the tag of the call around it; 0 at depth 0 */
    guint64 start_ns;
    const guint64 *arguments; /* CUA_ARGUMENT_COUNT of them, or NULL */

    /* Known once it is closed. */
    guint32 tag; /* what `opened` returned for it */
    guint64 end_ns;
    guint64 duration_ns; /* of this piece, inside the window */
    guint64 self_ns;
    guint64 overhead_ns;   /* what was taken off */
    guint64 away_ns;       /* how long a resumed call was suspended before this piece */
    guint64 latency_ns;    /* since its entry: with earlier pieces, and what the window cuts off */
    guint64 start_debt_ps; /* what probes and stalls had cost the thread by its start */
    guint64 end_debt_ps;
    guint64 result;
} CuaCall;

/* When a closed call was entered. That is before `start_ns` if it was resumed. */
static inline guint64 cua_call_entry_ns(const CuaCall *call)
{
    return call->end_ns - call->overhead_ns - call->latency_ns;
}

/* Each is optional. An untimed call is opened and closed at once. */
typedef struct {
    /* Returns any number, as the call's tag. Also sees calls outside the window. */
    guint32 (*opened)(void *data, const CuaCall *call);
    void (*closed)(void *data, const CuaCall *call);
    /* The call tagged `parent_tag` (0 for none) spent `ns` in calls that were folded. */
    void (*folded)(void *data, guint32 thread, guint32 parent_tag, guint64 ns);
} CuaReplayHandlers;

typedef struct CuaReplay CuaReplay;

/* Copies `handlers` and `filter`, which may be NULL. Threads outside the filter are passed over,
 * and only calls that touch its window are closed. */
CuaReplay *cua_replay_new(const CuaReplayHandlers *handlers, void *data, const CuaFilter *filter);
void cua_replay_free(CuaReplay *replay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaReplay, cua_replay_free)

/* Give it every event of the stream. */
CuaSink *cua_replay_sink(CuaReplay *replay);
/* What probes and stalls have added so far, summed over threads. */
guint64 cua_replay_overhead_ns(const CuaReplay *replay);
