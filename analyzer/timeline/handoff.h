/* Which thread worked for one that a runtime had parked.
 *
 * Nothing records who wakes whom. But a thread that delivers a result was running, or came out of
 * a wait of its own, just before the parked one woke; an idle helper was not. */
#pragma once
#include "analyzer/timeline/path.h"

/* Finds the sibling of `parked` that was at work up to `to_ns`, and for how long it had been,
 * going back no further than `from_ns`. `busy` marks threads, by index, that are ruled out. The
 * stretch has no thread if there is no such sibling. */
CuaPathStretch cua_handoff_find(const CuaTimelineThread *parked, const CuaWait *wait,
                                guint64 from_ns, guint64 to_ns, const bool *busy);

/* Whether the span is a wait for something to do. */
gboolean cua_span_is_idle(const CuaSpan *span);

/* The name look-up that a sibling was in during `wait`; without a thread if there is none. curl
 * and its like resolve in a thread of their own, and poll with growing time-outs meanwhile. */
CuaPathStretch cua_handoff_find_lookup(const CuaTimelineThread *poller, const CuaWait *wait);
