#include "analyzer/timeline/runtime.h"

#include <string.h>

enum { MAX_FRAMES = 10 };

/* Parts of function and module names. */
static const char *const sleeping[] = {"sleep", "Sleep", NULL};
static const char *const contending[] = {"lock_contended", "ObjectMonitor::enter",
                                         "ObjectMonitor::Enter", "take_gil", NULL};
static const char *const parking[] = {
    "libjvm",         "PyThread_",     "_PyParkingLot", "libruby",    "libgomp", "libomp",
    "libtbb",         "park",          "sync::mpmc",    "sync::mpsc", "rayon",   "tokio::",
    "futex_unsigned", "__future_base", "v8::",          "node::",     NULL};

static gboolean stack_has(const CuaNames *names, const CuaWait *wait, const char *const *marks)
{
    guint32 id = wait->stack;
    for (int depth = 0; id && depth < MAX_FRAMES; depth++) {
        const CuaFrame *frame = cua_names_frame(names, id);
        const char *module = cua_names_module(names, frame->module)->name;
        for (const char *const *mark = marks; *mark; mark++)
            if (strstr(frame->function, *mark) || g_str_has_prefix(module, *mark))
                return TRUE;
        id = frame->caller;
    }
    return FALSE;
}

gboolean cua_runtime_sleeps(const CuaNames *names, const CuaWait *wait)
{
    return wait->category == CUA_LOCK && wait->flags & CUA_WAIT_TIMED_OUT &&
           stack_has(names, wait, sleeping);
}

gboolean cua_wait_polls(const CuaWait *wait)
{
    return strstr(wait->call, "poll") || strstr(wait->call, "select");
}

gboolean cua_runtime_parks(const CuaNames *names, const CuaTimelineThread *thread,
                           const CuaWait *wait)
{
    if (thread->process->threads->len < 2)
        return FALSE;
    gboolean woken = !(wait->flags & CUA_WAIT_TIMED_OUT);
    if (cua_wait_polls(wait)) {
        /* An event loop learns of its thread pool's results through a pipe or an eventfd. */
        return woken && !wait->peer_process && wait->target[0] != '/' &&
               (wait->category == CUA_PIPE || wait->category == CUA_LOCK ||
                wait->category == CUA_OTHER);
    }
    if (wait->category != CUA_LOCK || wait->target[0] == '/')
        return FALSE;
    if (g_str_equal(wait->call, "pthread_exit"))
        return TRUE;
    return woken && !strstr(wait->call, "mutex") && stack_has(names, wait, parking) &&
           !stack_has(names, wait, contending);
}
