#include "analyzer/export/items.h"

#include <sys/wait.h>

#include "analyzer/calls/digits.h"
#include "format/schema.h"

const char *cua_item_kind_name(CuaItemKind kind)
{
    static const char *const names[] = {"process", "thread", "phase", "load", "wait"};
    return names[kind];
}

static void add_text(CuaDetails *details, const char *key, const char *text)
{
    if (*text)
        details->items[details->count++] = (CuaDetail){.key = key, .text = text};
}

static void add_number(CuaDetails *details, const char *key, guint64 number)
{
    details->items[details->count++] = (CuaDetail){.key = key, .number = MIN(number, G_MAXINT64)};
}

static void add_register(CuaDetails *details, guint index, guint64 value)
{
    static const char *const keys[] = {"arg0", "arg1", "arg2", "arg3", "arg4", "arg5", "result"};
    *cua_digits_register(details->text[index], value) = '\0';
    add_text(details, keys[index], details->text[index]);
}

/* "unfinished", "resumed", "untimed", or "" for a call that simply returned. */
static const char *call_state(const CuaCall *call)
{
    if (call->flags & CUA_CALL_UNTIMED)
        return "untimed";
    if (call->flags & CUA_CALL_RESUMED)
        return "resumed";
    return call->flags & CUA_CALL_UNFINISHED ? "unfinished" : "";
}

void cua_call_details(const CuaCall *call, CuaDetails *details)
{
    details->count = 0;
    add_text(details, "state", call_state(call));
    for (guint i = 0; call->arguments && i < CUA_ARGUMENT_COUNT; i++)
        add_register(details, i, call->arguments[i]);
    if (call->flags & CUA_CALL_HAS_RESULT)
        add_register(details, CUA_ARGUMENT_COUNT, call->result);
}

static void put(CuaExportWalk *walk, const CuaItem *item)
{
    walk->format->item(walk, item);
    cua_walk_drain(walk);
}

void cua_items_put_wait(CuaExportWalk *walk, const CuaExportLane *lane, const CuaWait *wait,
                        gboolean aside)
{
    const char *category = cua_category_name(wait->category);
    g_autofree char *name = g_strconcat(*wait->call ? wait->call : category,
                                        *wait->target ? " " : "", wait->target, NULL);
    CuaItem item = {
        .kind = CUA_ITEM_WAIT,
        .process = lane->thread->process,
        .lane = lane,
        .wait = wait,
        .aside = aside,
        .start_ns = wait->start_ns,
        .end_ns = wait->start_ns + wait->duration_ns,
        .name = name,
        .category = category,
    };
    add_text(&item.details, "target", wait->target);
    add_text(&item.details, "site", wait->site);
    if (wait->flags & CUA_WAIT_SAMPLED)
        add_number(&item.details, "sampled", 1);
    if (wait->flags & CUA_WAIT_TIMED_OUT)
        add_number(&item.details, "timed_out", 1);
    if (wait->cpu_ns)
        add_number(&item.details, "cpu_ns", wait->cpu_ns);
    put(walk, &item);
}

static void add_exit(CuaDetails *details, const CuaProcessEnd *end)
{
    int status = (int)end->status;
    if (end->flags & CUA_EXIT_HAS_STATUS) {
        if (WIFSIGNALED(status))
            add_number(details, "signal", WTERMSIG(status));
        else
            add_number(details, "exit_status", WEXITSTATUS(status));
    }
    if (end->flags & CUA_EXIT_HAS_TOTALS) {
        add_number(details, "user_ns", end->user_ns);
        add_number(details, "system_ns", end->system_ns);
        add_number(details, "max_rss_bytes", end->max_rss_bytes);
    }
}

static void put_life(CuaExportWalk *walk, const CuaTimelineProcess *process)
{
    const CuaProgram *program = cua_process_program(process);
    CuaItem item = {
        .kind = CUA_ITEM_PROCESS,
        .process = process,
        .start_ns = process->start_ns,
        .end_ns = process->end_ns,
        .name = program->command,
        .category = "process",
    };
    add_number(&item.details, "pid", process->pid);
    if (process->parent)
        add_number(&item.details, "parent_pid", process->parent->pid);
    add_text(&item.details, "path", program->path);
    add_text(&item.details, "cwd", program->cwd);
    add_text(&item.details, "site", process->site);
    add_exit(&item.details, &process->exit);
    put(walk, &item);
}

static void put_phases(CuaExportWalk *walk, const CuaTimelineProcess *process)
{
    const CuaPhase *phases = (const CuaPhase *)process->phases->data;
    for (guint i = 0; i < process->phases->len; i++) {
        CuaItem item = {
            .kind = CUA_ITEM_PHASE,
            .process = process,
            .start_ns = phases[i].time_ns,
            .end_ns = i + 1 < process->phases->len ? phases[i + 1].time_ns : process->end_ns,
            .name = cua_phase_names[phases[i].phase],
            .category = "phase",
        };
        if (item.end_ns > item.start_ns)
            put(walk, &item);
    }
}

static void put_load(CuaExportWalk *walk, const CuaExportLane *lane, const CuaLoad *load)
{
    const CuaModule *module = cua_names_module(walk->names, load->module);
    CuaItem item = {
        .kind = CUA_ITEM_LOAD,
        .process = lane->thread->process,
        .lane = lane,
        .start_ns = load->start_ns,
        .end_ns = load->start_ns + load->duration_ns,
        .name = *module->name ? module->name : "load",
        .category = cua_category_name(CUA_LOAD),
    };
    add_text(&item.details, "path", module->path);
    if (load->estimated)
        add_number(&item.details, "estimated", 1);
    if (load->duration_ns > 0)
        put(walk, &item);
}

static void put_thread(CuaExportWalk *walk, const CuaTimelineThread *thread)
{
    const CuaExportLane *lane = &g_array_index(walk->lanes, CuaExportLane, thread->id);
    CuaItem item = {
        .kind = CUA_ITEM_THREAD,
        .process = thread->process,
        .lane = lane,
        .start_ns = thread->start_ns,
        .end_ns = thread->end_ns,
        .name = *thread->name ? thread->name : cua_process_program(thread->process)->name,
        .category = "thread",
    };
    add_number(&item.details, "tid", thread->tid);
    put(walk, &item);
    for (guint i = 0; thread->loads && i < thread->loads->len; i++)
        put_load(walk, lane, &g_array_index(thread->loads, CuaLoad, i));
    /* The waits that a stop interrupted have gone out whole. */
    const GArray *stops =
        thread == thread->process->threads->pdata[0] ? thread->process->stops : NULL;
    for (guint i = 0; stops && i < stops->len; i++)
        cua_items_put_wait(walk, lane, &g_array_index(stops, CuaWait, i), TRUE);
}

void cua_items_put_process(CuaExportWalk *walk, const CuaTimelineProcess *process)
{
    put_life(walk, process);
    put_phases(walk, process);
    for (guint i = 0; i < process->threads->len; i++)
        put_thread(walk, process->threads->pdata[i]);
}
