/* The part of a stream that --pid, --tid, --from and --to ask for. All zeros is all of it. */
#pragma once
#include "analyzer/names.h"

typedef struct {
    guint64 pid;
    guint64 tid;
    guint64 from_ns; /* from the start of the trace */
    guint64 to_ns;   /* from the start of the trace; 0 is its end */
} CuaFilter;

/* Instants of the stream's clock. */
typedef struct {
    guint64 from_ns;
    guint64 to_ns;
} CuaWindow;

static inline gboolean cua_filter_has_window(const CuaFilter *filter)
{
    return filter->from_ns || filter->to_ns;
}

static inline gboolean cua_filter_takes_thread(const CuaFilter *filter, const CuaThreadName *thread)
{
    return (!filter->pid || filter->pid == thread->pid) &&
           (!filter->tid || filter->tid == thread->tid);
}

/* An end that the filter leaves open is 0 or G_MAXUINT64. */
static inline CuaWindow cua_filter_window(const CuaFilter *filter, const CuaRun *run)
{
    return (CuaWindow){filter->from_ns ? run->start_ns + filter->from_ns : 0,
                       filter->to_ns ? run->start_ns + filter->to_ns : G_MAXUINT64};
}

/* How much of a span lies in the window. */
static inline guint64 cua_window_overlap_ns(CuaWindow window, guint64 start_ns, guint64 end_ns)
{
    guint64 from_ns = MAX(start_ns, window.from_ns);
    guint64 to_ns = MIN(end_ns, window.to_ns);
    return to_ns > from_ns ? to_ns - from_ns : 0;
}
