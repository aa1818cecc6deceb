/* What the guest's messages mean; see format/messages.h. */
#include "tracer/collector/private.h"

#include <string.h>

#include "tracer/proc.h"
#include "tracer/waits/waits.h"

static void take_site(CuaFeed *feed, const CuaSiteMessage *message)
{
    CuaSession *session = feed->collector->session;
    CuaGuestImage *image = feed->image;
    if (message->site >= CUA_MAX_SITES)
        return;
    if (message->site >= image->entries->len) {
        g_array_set_size(image->entries, message->site + 1);
        g_array_set_size(image->sites, message->site + 1);
    }
    guint32 probe_id = message->gate_word & ((1U << CUA_ROLE_SHIFT) - 1);
    CuaSiteEntry entry = {.probe = cua_catalog_probe(session->catalog, probe_id), .known = TRUE};
    CuaSpace *space = image->process->space;
    if (entry.probe)
        entry.site = space ? cua_space_site(space, entry.probe, message->caller)
                           : cua_catalog_site(session->catalog, entry.probe, NULL, 0);
    g_array_index(image->entries, CuaSiteEntry, message->site) = entry;
    g_array_index(image->sites, guint32, message->site) = entry.site;
    if (message->out_of_thunks)
        cua_session_note(session, CUA_NOTE_MISSING, image->process->id,
                         "A process called probed functions from more than %d places; calls from "
                         "the others were counted but not timed.",
                         CUA_MAX_THUNKS);
}

CuaProcess *cua_feed_process_of(CuaFeed *feed, pid_t pid, guint64 time_ns)
{
    CuaTasks *tasks = feed->collector->session->tasks;
    CuaProcess *owner = feed->thread->process;
    if (pid == owner->own_pid)
        return owner;
    CuaProcess *known = cua_tasks_process_seen_by(tasks, owner, pid);
    if (known && known->parent == owner->id && (!known->gone || known->gone_ns > time_ns))
        return known;
    /* The first process of a new namespace is 1 there. */
    gboolean is_inner = owner->pid != owner->own_pid || pid == 1;
    pid_t our_pid = is_inner ? cua_collector_find_pid(feed->collector, owner, pid) : pid;
    return cua_tasks_add_process(tasks, our_pid, pid, owner, feed->thread, time_ns);
}

static guint64 time_of(const CuaFeed *feed, guint64 ticks)
{
    return MIN(cua_clock_ns(&feed->collector->session->clock, ticks), cua_now_ns());
}

static void take_exec(CuaFeed *feed, const CuaExecMessage *message)
{
    guint64 time_ns = time_of(feed, message->ticks);
    CuaProcess *process = cua_feed_process_of(feed, message->pid, time_ns);
    process->exec_ns = process->began_ns = time_ns;
    process->exec_kind = message->kind;
    if (message->kind != CUA_EXEC_WITH_GUEST && feed->collector->session->waits)
        cua_waits_sample_soon(feed->collector->session->waits);
}

static void take_failed_exec(CuaFeed *feed, pid_t pid)
{
    CuaProcess *process =
        cua_tasks_process_seen_by(feed->collector->session->tasks, feed->thread->process, pid);
    if (process)
        process->exec_ns = process->began_ns = 0;
}

static const CuaEnvironment *take_environment(CuaCollector *collector, guint64 known,
                                              const char *const *variables)
{
    CuaEnvironments *environments = collector->session->environments;
    if (known)
        return cua_environments_find(environments, known);
    const CuaEnvironment *added = cua_environments_add(environments, variables);
    if (added->is_kept)
        cua_collector_publish(collector, added->fact);
    return added;
}

static void take_program(CuaFeed *feed, const CuaProgramMessage *message, gsize size)
{
    g_autoptr(GPtrArray) strings =
        cua_split_strings((const char *)(message + 1), size - sizeof *message);
    if (strings->len < 3 || message->argc > strings->len - 3)
        return;
    guint64 time_ns = time_of(feed, message->ticks);
    CuaProcess *process = cua_feed_process_of(feed, message->pid, time_ns);
    g_ptr_array_insert(strings, 2 + (int)message->argc, NULL);
    const char *const *texts = (const char *const *)strings->pdata;
    /* Loading is the new program's time, so it counts from the exec and not from our constructor.
     */
    cua_tasks_describe(
        feed->collector->session->tasks, process, process->began_ns ? process->began_ns : time_ns,
        texts[0], texts[1], texts + 2,
        take_environment(feed->collector, message->known_environment, texts + 3 + message->argc));
    process->began_ns = 0;
}

void cua_feed_message(CuaFeed *feed, guint32 kind, const void *bytes, gsize size)
{
    CuaSession *session = feed->collector->session;
    if (kind == CUA_MESSAGE_SITE && size == sizeof(CuaSiteMessage)) {
        take_site(feed, bytes);
    } else if (kind == CUA_MESSAGE_EXEC && size == sizeof(CuaExecMessage)) {
        take_exec(feed, bytes);
    } else if (kind == CUA_MESSAGE_EXEC_FAILED && size == sizeof(gint32)) {
        take_failed_exec(feed, *(const gint32 *)bytes);
    } else if (kind == CUA_MESSAGE_PROGRAM && size >= sizeof(CuaProgramMessage)) {
        take_program(feed, bytes, size);
    } else if (kind >= CUA_MESSAGE_FIRST_OF_WAITS && session->waits) {
        cua_tasks_flush(session->tasks);
        cua_waits_message(session->waits, feed->thread, kind, bytes, size);
    }
}
