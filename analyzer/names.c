#include "analyzer/names.h"

#include <string.h>

const char *cua_names_intern(CuaNames *names, const char *text)
{
    return g_string_chunk_insert_const(names->strings, text);
}

static void *define(GPtrArray *table, guint32 id, const void *record, gsize size)
{
    if (id >= table->len)
        g_ptr_array_set_size(table, (int)id + 1);
    if (!table->pdata[id])
        table->pdata[id] = g_malloc(size);
    return memcpy(table->pdata[id], record, size);
}

static void *find(const GPtrArray *table, guint32 id, const void *fallback)
{
    return id < table->len && table->pdata[id] ? table->pdata[id] : (void *)fallback;
}

static CuaStrings intern_all(CuaNames *names, CuaStrings texts)
{
    const char **items = g_new0(const char *, texts.count + 1);
    for (guint i = 0; i < texts.count; i++)
        items[i] = cua_names_intern(names, texts.items[i]);
    return (CuaStrings){items, texts.count};
}

static void clear_run(CuaNames *names)
{
    g_free((void *)names->run.command.items);
    g_free((void *)names->run.parts.items);
}

static void put_run(CuaNames *names, const CuaRun *run)
{
    clear_run(names);
    names->run = *run;
    names->run.command = intern_all(names, run->command);
    names->run.parts = intern_all(names, run->parts);
    names->run.id = cua_names_intern(names, run->id);
    names->run.boot_id = cua_names_intern(names, run->boot_id);
    names->run.host = cua_names_intern(names, run->host);
    names->run.version = cua_names_intern(names, run->version);
}

static void put_unprobed(CuaNames *names, const CuaUnprobed *given)
{
    char *key = g_strjoin("\n", given->symbol, given->library, given->reason, NULL);
    if (!g_hash_table_add(names->unprobed_seen, key))
        return;
    CuaUnprobed unprobed = {
        .symbol = cua_names_intern(names, given->symbol),
        .library = cua_names_intern(names, given->library),
        .reason = cua_names_intern(names, given->reason),
        .hint = cua_names_intern(names, given->hint),
    };
    g_array_append_val(names->unprobed, unprobed);
}

static void put_code(CuaNames *names, const CuaEvent *event)
{
    if (event->kind == CUA_EVENT_MODULE) {
        CuaModule *module =
            define(names->modules, event->module.id, &event->module, sizeof *module);
        module->name = cua_names_intern(names, module->name);
        module->path = cua_names_intern(names, module->path);
        module->build_id = cua_names_intern(names, module->build_id);
    } else if (event->kind == CUA_EVENT_FUNCTION) {
        CuaFunction *function =
            define(names->functions, event->function.id, &event->function, sizeof *function);
        function->symbol = cua_names_intern(names, function->symbol);
        function->name = cua_names_intern(names, function->name);
    } else if (event->kind == CUA_EVENT_SITE) {
        CuaSite *site = define(names->sites, event->site.id, &event->site, sizeof *site);
        site->caller = cua_names_intern(names, site->caller);
    } else {
        CuaFrame *frame = define(names->frames, event->frame.id, &event->frame, sizeof *frame);
        frame->function = cua_names_intern(names, frame->function);
        frame->file = cua_names_intern(names, frame->file);
    }
}

static void put_task(CuaNames *names, const CuaEvent *event)
{
    if (event->kind == CUA_EVENT_PROCESS_START) {
        const CuaProcessStart *start = &event->process_start;
        CuaProcessName process = {start->id, start->parent, start->pid, start->start_ns,
                                  cua_names_process(names, start->parent)->program};
        define(names->processes, process.id, &process, sizeof process);
    } else if (event->kind == CUA_EVENT_EXEC) {
        CuaProcessName *process = find(names->processes, event->exec.process, NULL);
        const char *slash = strrchr(event->exec.path, '/');
        if (process)
            process->program = cua_names_intern(names, slash ? slash + 1 : event->exec.path);
    } else if (event->kind == CUA_EVENT_THREAD_START) {
        const CuaThreadStart *start = &event->thread_start;
        guint32 pid = cua_names_process(names, start->process)->pid;
        CuaThreadName thread = {start->id, start->process, pid, start->tid, start->start_ns, ""};
        define(names->threads, thread.id, &thread, sizeof thread);
    } else {
        CuaThreadName *thread = find(names->threads, event->thread_end.thread, NULL);
        if (thread)
            thread->name = cua_names_intern(names, event->thread_end.name);
    }
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaNames *names = (CuaNames *)sink;
    switch (event->kind) {
    case CUA_EVENT_RUN:
        put_run(names, &event->run);
        break;
    case CUA_EVENT_END:
        names->end = event->end;
        break;
    case CUA_EVENT_NOTE: {
        CuaNote note = event->note;
        note.text = cua_names_intern(names, note.text);
        g_array_append_val(names->notes, note);
        break;
    }
    case CUA_EVENT_COST:
        names->costs[event->cost.probe] = event->cost;
        break;
    case CUA_EVENT_UNPROBED:
        put_unprobed(names, &event->unprobed);
        break;
    case CUA_EVENT_MODULE:
    case CUA_EVENT_FUNCTION:
    case CUA_EVENT_SITE:
    case CUA_EVENT_FRAME:
        put_code(names, event);
        break;
    case CUA_EVENT_PROCESS_START:
    case CUA_EVENT_EXEC:
    case CUA_EVENT_THREAD_START:
    case CUA_EVENT_THREAD_END:
        put_task(names, event);
        break;
    default:
        break;
    }
}

CuaNames *cua_names_new(void)
{
    CuaNames *names = g_new(CuaNames, 1);
    *names = (CuaNames){
        .sink = {.put = put},
        .run = {.id = "", .boot_id = "", .host = "", .version = ""},
        .notes = g_array_new(FALSE, FALSE, sizeof(CuaNote)),
        .unprobed = g_array_new(FALSE, FALSE, sizeof(CuaUnprobed)),
        .modules = g_ptr_array_new_with_free_func(g_free),
        .functions = g_ptr_array_new_with_free_func(g_free),
        .sites = g_ptr_array_new_with_free_func(g_free),
        .frames = g_ptr_array_new_with_free_func(g_free),
        .processes = g_ptr_array_new_with_free_func(g_free),
        .threads = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(16384),
        .unprobed_seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return names;
}

void cua_names_free(CuaNames *names)
{
    clear_run(names);
    g_array_unref(names->notes);
    g_array_unref(names->unprobed);
    g_ptr_array_unref(names->modules);
    g_ptr_array_unref(names->functions);
    g_ptr_array_unref(names->sites);
    g_ptr_array_unref(names->frames);
    g_ptr_array_unref(names->processes);
    g_ptr_array_unref(names->threads);
    g_string_chunk_free(names->strings);
    g_hash_table_unref(names->unprobed_seen);
    g_free(names);
}

const CuaModule *cua_names_module(const CuaNames *names, guint32 id)
{
    static const CuaModule none = {.name = "", .path = "", .build_id = ""};
    return find(names->modules, id, &none);
}

const CuaFunction *cua_names_function(const CuaNames *names, guint32 id)
{
    static const CuaFunction none = {.symbol = "", .name = ""};
    return find(names->functions, id, &none);
}

const CuaSite *cua_names_site(const CuaNames *names, guint32 id)
{
    static const CuaSite none = {.caller = ""};
    return find(names->sites, id, &none);
}

const CuaFrame *cua_names_frame(const CuaNames *names, guint32 id)
{
    static const CuaFrame none = {.function = "", .file = ""};
    return find(names->frames, id, &none);
}

const CuaProcessName *cua_names_process(const CuaNames *names, guint32 id)
{
    static const CuaProcessName none = {.program = ""};
    return find(names->processes, id, &none);
}

const CuaThreadName *cua_names_thread(const CuaNames *names, guint32 id)
{
    static const CuaThreadName none = {.name = ""};
    return find(names->threads, id, &none);
}

const char *cua_names_library(const CuaNames *names, guint32 function)
{
    return cua_names_module(names, cua_names_function(names, function)->module)->name;
}
