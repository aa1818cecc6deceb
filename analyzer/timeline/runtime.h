/* What a wait means to the language runtime that made it.
 *
 * Runtimes build sleeps, joins and futures from conditions and futexes. Their frames on the wait's
 * stack tell those from a lock that the program itself asked for. */
#pragma once
#include "analyzer/timeline/timeline.h"

/* Whether a lock wait is really a sleep, as Java's Thread.sleep() is. */
gboolean cua_runtime_sleeps(const CuaNames *names, const CuaWait *wait);

/* Whether a runtime parked the thread until another thread of the process would have a result. */
gboolean cua_runtime_parks(const CuaNames *names, const CuaTimelineThread *thread,
                           const CuaWait *wait);

/* Whether the wait is in poll(), select(), epoll_wait() or one of their kin. */
gboolean cua_wait_polls(const CuaWait *wait);
