/* Whose a new ring is: a thread of a known image, a forked child, or a process after exec. */
#include "tracer/collector/private.h"

#include <unistd.h>

#include "tracer/proc.h"

static CuaGuestImage *image_by_id(CuaCollector *collector, guint32 id)
{
    return g_hash_table_lookup(collector->images, GUINT_TO_POINTER(id));
}

static void free_if_unused(CuaCollector *collector, CuaGuestImage *image)
{
    if (image->feeds->len || image->process->image == image)
        return;
    g_hash_table_remove(collector->images, GUINT_TO_POINTER(image->id));
    g_ptr_array_unref(image->feeds);
    g_array_unref(image->entries);
    g_array_unref(image->sites);
    g_free(image);
}

void cua_collector_release_image(CuaCollector *collector, CuaProcess *process)
{
    if (process->image)
        free_if_unused(collector, g_steal_pointer(&process->image));
}

static gboolean lacks_guest(pid_t pid, void *tasks)
{
    const CuaProcess *process = cua_tasks_process(tasks, pid);
    return !process || !process->has_guest;
}

pid_t cua_collector_find_pid(CuaCollector *collector, const CuaProcess *parent, pid_t own_pid)
{
    CuaTasks *tasks = collector->session->tasks;
    pid_t pid =
        parent && parent->pid ? cua_proc_find_process(parent->pid, own_pid, lacks_guest, tasks) : 0;
    /* An orphan has come to us, or to the first process of its namespace. */
    return pid ? pid : cua_proc_find_process(getpid(), own_pid, lacks_guest, tasks);
}

/* The feed of the thread that forked or called exec, if it is still there. */
static CuaFeed *origin_of(CuaCollector *collector, const CuaHello *hello)
{
    CuaFeed *feed =
        hello->from_ring - 1 < CUA_RING_COUNT ? collector->feeds[hello->from_ring - 1] : NULL;
    if (!feed || !feed->thread || (hello->forked_from && feed->image->id != hello->forked_from))
        return NULL;
    return feed;
}

static CuaProcess *add_process(CuaCollector *collector, const CuaHello *hello, CuaProcess *parent,
                               CuaThread *parent_thread, guint64 time_ns)
{
    CuaTasks *tasks = collector->session->tasks;
    if (!parent && !hello->inner_pids)
        parent = cua_tasks_process(tasks, hello->parent_pid);
    if (!parent)
        parent = cua_tasks_process(tasks, collector->session->command_pid);
    pid_t pid =
        hello->inner_pids ? cua_collector_find_pid(collector, parent, hello->pid) : hello->pid;
    /* ptrace or the sampler may have come upon it first, and under another parent. */
    CuaProcess *process = cua_tasks_process(tasks, pid);
    if (!process || process->has_guest || (process->gone && process->gone_ns < time_ns))
        process = cua_tasks_add_process(tasks, pid, hello->pid, parent, parent_thread, time_ns);
    process->own_pid = cua_process_main_thread(process)->own_tid = hello->pid;
    return process;
}

static CuaProcess *greet_fork(CuaCollector *collector, const CuaHello *hello, guint64 time_ns)
{
    const CuaGuestImage *from = image_by_id(collector, hello->forked_from);
    CuaFeed *origin = origin_of(collector, hello);
    /* The child inherits what the parent has told of itself, mostly through its main thread. */
    if (from)
        cua_feed_drain_greeted(cua_process_main_thread(from->process)->feed, time_ns);
    cua_feed_drain_greeted(origin, time_ns);
    CuaProcess *process = add_process(collector, hello, from ? from->process : NULL,
                                      origin ? origin->thread : NULL, time_ns);
    const CuaSpace *inherited = from ? from->process->space : NULL;
    if (hello->layout && collector->layouts[hello->layout % CUA_LAYOUT_COUNT].id == hello->layout)
        inherited = collector->layouts[hello->layout % CUA_LAYOUT_COUNT].space;
    if (inherited && !process->space)
        process->space = cua_space_fork(inherited, process->pid);
    return process;
}

static CuaProcess *greet_exec(CuaCollector *collector, const CuaHello *hello, guint64 time_ns)
{
    CuaTasks *tasks = collector->session->tasks;
    CuaFeed *origin = origin_of(collector, hello);
    /* It tells of the exec, and after vfork of the process itself. */
    cua_feed_drain_greeted(origin, time_ns);
    CuaProcess *process = NULL;
    if (origin && origin->thread)
        process = cua_tasks_process_seen_by(tasks, origin->thread->process, hello->pid);
    if (!hello->inner_pids)
        process = cua_tasks_process(tasks, hello->pid);
    else if (!process || process->own_pid != hello->pid)
        process = cua_tasks_process(tasks, cua_collector_find_pid(collector, NULL, hello->pid));
    if (!process || (process->gone && process->gone_ns < time_ns))
        return add_process(collector, hello, NULL, NULL, time_ns);
    if (process->has_guest)
        cua_tasks_replace_image(tasks, process, process->exec_ns ? process->exec_ns : time_ns);
    return process;
}

static CuaGuestImage *add_image(CuaCollector *collector, const CuaHello *hello, guint64 time_ns)
{
    CuaProcess *process = hello->forked_from ? greet_fork(collector, hello, time_ns)
                                             : greet_exec(collector, hello, time_ns);
    process->has_guest = TRUE;
    process->exec_ns = 0;
    CuaGuestImage *image = g_new(CuaGuestImage, 1);
    *image = (CuaGuestImage){.id = hello->image,
                             .process = process,
                             .feeds = g_ptr_array_new(),
                             .entries = g_array_new(FALSE, TRUE, sizeof(CuaSiteEntry)),
                             .sites = g_array_new(FALSE, TRUE, sizeof(guint32))};
    g_hash_table_insert(collector->images, GUINT_TO_POINTER(image->id), image);
    cua_collector_release_image(collector, process);
    process->image = image;
    return image;
}

void cua_feed_greet(CuaFeed *feed, const CuaHello *hello)
{
    CuaCollector *collector = feed->collector;
    guint64 time_ns = MIN(cua_clock_ns(&collector->session->clock, hello->ticks), cua_now_ns());
    CuaGuestImage *image = image_by_id(collector, hello->image);
    if (!image)
        image = add_image(collector, hello, time_ns);
    CuaProcess *process = image->process;
    pid_t tid = hello->tid;
    if (hello->inner_pids)
        tid = tid == process->own_pid ? process->pid : cua_proc_find_thread(process->pid, tid);
    feed->thread =
        cua_tasks_add_thread(collector->session->tasks, process, tid, hello->tid, time_ns);
    feed->thread->own_tid = hello->tid;
    feed->image = image;
    feed->put_offs = 0;
    g_ptr_array_add(image->feeds, feed);
}

void cua_feed_leave_image(CuaFeed *feed)
{
    g_ptr_array_remove_fast(feed->image->feeds, feed);
    free_if_unused(feed->collector, feed->image);
}
