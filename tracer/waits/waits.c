/* The entry points: the state of each task, and the way of each message to its handler. */
#include "tracer/waits/state.h"

#include <sched.h>
#include <string.h>

/* How long a wait is held back for the thread to reap the child that ended it. */
#define HOLD_NS (20 * CUA_MS)

CuaWaits *cua_waits_new(CuaSession *session)
{
    CuaWaits *waits = g_new0(CuaWaits, 1);
    waits->session = session;
    waits->needed_ns = cua_now_ns();
    waits->pipes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);
    waits->scripts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, cua_script_free);
    waits->variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    waits->library_names = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    waits->nameless_places = g_hash_table_new(NULL, NULL);
    cpu_set_t cores;
    waits->cores = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : G_MAXUINT;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        waits->spare_descriptors = MIN(limit.rlim_cur / 2, 1 << 16);
    return waits;
}

void cua_waits_free(CuaWaits *waits)
{
    g_hash_table_unref(waits->pipes);
    g_hash_table_unref(waits->scripts);
    g_hash_table_unref(waits->variables);
    g_hash_table_unref(waits->library_names);
    g_hash_table_unref(waits->nameless_places);
    g_free(waits->spawn.site);
    g_free(waits);
}

CuaThreadState *cua_thread_state(CuaWaits *waits, CuaThread *thread)
{
    if (!thread->waits) {
        CuaThreadState *state = g_new0(CuaThreadState, 1);
        state->waits = waits;
        state->thread = thread;
        state->ledger.time_ns = state->look.time_ns = state->loaded_ns = thread->start_ns;
        state->last_hint = CUA_OTHER;
        state->holding_link.data = state;
        thread->waits = state;
    }
    return thread->waits;
}

guint64 cua_thread_time(const CuaThreadState *state, guint64 ticks)
{
    guint64 now_ns = cua_now_ns();
    guint64 time_ns = ticks ? cua_clock_ns(&state->waits->session->clock, ticks) : now_ns;
    return MAX(MIN(time_ns, now_ns), state->thread->start_ns);
}

guint32 cua_thread_id(const CuaProcess *process, pid_t tid)
{
    for (guint i = 0; tid && i < process->threads->len; i++) {
        const CuaThread *thread = process->threads->pdata[i];
        if (thread->own_tid == tid)
            return thread->id;
    }
    GHashTable *ended = cua_process_state(process)->ended_threads;
    return ended ? GPOINTER_TO_UINT(g_hash_table_lookup(ended, GINT_TO_POINTER(tid))) : 0;
}

CuaSink *cua_thread_sink(CuaThreadState *state)
{
    cua_ledger_release_held(state);
    cua_steps_flush(state->thread->calls.steps);
    return state->waits->session->sink;
}

static void take_phase(CuaThreadState *state, const CuaPhaseMessage *message)
{
    _Static_assert(CUA_GUEST_PHASE_INIT == (int)CUA_PHASE_INIT &&
                       CUA_GUEST_PHASE_EXIT == (int)CUA_PHASE_EXIT,
                   "the guest numbers phases as the trace does");
    if (message->phase < CUA_PHASE_COUNT)
        CUA_PUT(state->waits->session->sink, PHASE, phase, .process = state->thread->process->id,
                .phase = message->phase, .time_ns = cua_thread_time(state, message->ticks));
}

static void take_thread_end(CuaThreadState *state, const CuaThreadEndMessage *message)
{
    CuaThread *thread = state->thread;
    state->said_goodbye = TRUE;
    if (thread != cua_process_main_thread(thread->process))
        thread->end_ns = cua_thread_time(state, message->ticks);
    if (*message->name)
        memcpy(thread->name, message->name, sizeof thread->name - 1);
}

static void take_script_line(CuaThreadState *state, const char *bytes)
{
    const char *path = bytes + sizeof(guint32);
    const char *slash = strrchr(path, '/');
    cua_stack_forget(state);
    state->script_line =
        g_strdup_printf("%s:%u", slash ? slash + 1 : path, *(const guint32 *)bytes);
}

static void take_short_wait(CuaThreadState *state, const CuaShortWaitMessage *message)
{
    const CuaClock *clock = &state->waits->session->clock;
    if (message->category < CUA_CATEGORY_COUNT)
        cua_ledger_short_wait(state, message->category, cua_clock_ns(clock, message->start_ticks),
                              cua_clock_ns(clock, message->end_ticks));
}

static gsize least_size(guint32 kind)
{
#define SIZE(kind, size) [CUA_MESSAGE_##kind - CUA_MESSAGE_FIRST_OF_WAITS] = (size)
    static const gsize sizes[] = {
        SIZE(SLICE, sizeof(CuaSliceMessage)),
        SIZE(STACK, sizeof(CuaStackMessage)),
        SIZE(SCRIPT_LINE, sizeof(guint32)),
        SIZE(WAIT, offsetof(CuaWaitMessage, target.bytes)),
        SIZE(SHORT_WAIT, sizeof(CuaShortWaitMessage)),
        SIZE(PIPE, sizeof(CuaPipeMessage)),
        SIZE(ORIGIN, sizeof(CuaOriginMessage)),
        SIZE(REAPED, sizeof(CuaReapedMessage)),
        SIZE(PHASE, sizeof(CuaPhaseMessage)),
        SIZE(LIBRARY, sizeof(CuaLibraryMessage)),
        SIZE(MAPPED, sizeof(CuaMappedMessage)),
        SIZE(CONSTRUCTORS, sizeof(CuaConstructorsMessage)),
        SIZE(THREAD_END, sizeof(CuaThreadEndMessage)),
        SIZE(EXIT, sizeof(CuaExitMessage)),
    };
#undef SIZE
    guint32 index = kind - CUA_MESSAGE_FIRST_OF_WAITS;
    return index < G_N_ELEMENTS(sizes) ? sizes[index] : G_MAXSIZE;
}

void cua_waits_message(CuaWaits *waits, CuaThread *thread, guint32 kind, const void *bytes,
                       gsize size)
{
    if (size < least_size(kind))
        return;
    CuaThreadState *state = cua_thread_state(waits, thread);
    CuaProcessState *owner = cua_process_state(thread->process);
    const CuaPipeMessage *pipe = bytes;
    switch ((CuaWaitsMessageKind)kind) {
    case CUA_MESSAGE_SLICE:
        cua_wrapped_slice(state, bytes);
        break;
    case CUA_MESSAGE_STACK:
        cua_stack_forget(state);
        state->snapshot = g_bytes_new(bytes, size);
        break;
    case CUA_MESSAGE_SCRIPT_LINE:
        take_script_line(state, bytes);
        break;
    case CUA_MESSAGE_WAIT:
        cua_wrapped_wait(state, bytes, size);
        break;
    case CUA_MESSAGE_SHORT_WAIT:
        take_short_wait(state, bytes);
        break;
    case CUA_MESSAGE_PIPE:
        cua_pipes_add(owner, pipe->inode, pipe->writing != 0);
        break;
    case CUA_MESSAGE_ORIGIN:
        cua_origins_told(state, bytes);
        break;
    case CUA_MESSAGE_REAPED:
        cua_children_reaped(state, bytes);
        break;
    case CUA_MESSAGE_PHASE:
        take_phase(state, bytes);
        break;
    case CUA_MESSAGE_LIBRARY:
        cua_libraries_add(owner, bytes, (const char *)bytes + sizeof(CuaLibraryMessage));
        break;
    case CUA_MESSAGE_MAPPED:
        cua_libraries_mapped(state, bytes);
        break;
    case CUA_MESSAGE_CONSTRUCTORS:
        cua_libraries_constructors(state, bytes);
        break;
    case CUA_MESSAGE_THREAD_END:
        take_thread_end(state, bytes);
        break;
    case CUA_MESSAGE_EXIT:
        take_thread_end(state, bytes);
        cua_totals_exit(state, bytes);
        break;
    }
}

guint64 cua_waits_sample(CuaWaits *waits, guint64 now_ns)
{
    CuaThreadState *oldest;
    while ((oldest = g_queue_peek_head(&waits->holding)) && oldest->held.end_ns + HOLD_NS < now_ns)
        cua_ledger_release_held(oldest);
    if (now_ns >= waits->next_round_ns)
        cua_sampler_round(waits, now_ns);
    return waits->next_round_ns;
}

void cua_waits_sample_soon(CuaWaits *waits)
{
    /* A pause that the sampler's cost asks for stays. */
    waits->needed_ns = cua_now_ns();
    waits->next_round_ns = MIN(waits->next_round_ns, waits->earliest_round_ns);
}

static void inherit(CuaProcessState *child, CuaProcessState *parent)
{
    child->runtime = parent->runtime;
    g_free(child->cwd);
    child->cwd = g_strdup(parent->cwd);
    child->image_mark = parent->image_mark;
    if (parent->libraries) {
        child->libraries = g_array_ref(parent->libraries);
        child->mapped_libraries = child->libraries->len;
        child->shares_libraries = parent->shares_libraries = TRUE;
    }
    cua_origins_inherit(child, parent);
}

void cua_waits_process_added(CuaWaits *waits, CuaProcess *process, CuaProcess *parent)
{
    CuaProcessState *state = g_new0(CuaProcessState, 1);
    state->waits = waits;
    state->process = process;
    state->image_ns = state->checked_ns = process->start_ns;
    process->waits = state;
    if (!parent)
        return;

    const CuaSpawn *spawn = &waits->spawn;
    gboolean told = spawn->parent == parent->id && spawn->pid == process->own_pid;
    cua_children_add(cua_process_state(parent), process, told && spawn->from_popen);
    inherit(state, cua_process_state(parent));
    if (told && spawn->site)
        cua_origins_set(state, spawn->site, FALSE);
}

static void forget_image(CuaProcessState *state)
{
    g_clear_pointer(&state->libraries, g_array_unref);
    g_clear_pointer(&state->maps, cua_maps_free);
    state->shares_libraries = state->opened_program = FALSE;
    state->mapped_libraries = 0;
    state->runtime = CUA_RUNTIME_UNKNOWN;
}

void cua_waits_image_replaced(CuaWaits *waits, CuaProcess *process, guint64 time_ns)
{
    CuaProcessState *state = cua_process_state(process);
    CuaThreadState *main_thread = cua_thread_state(waits, cua_process_main_thread(process));
    cua_libraries_end_constructors(main_thread, time_ns);
    main_thread->ledger.shorts = (CuaShortTime){0};
    state->exit_ns = 0;
}

static CuaRuntime runtime_of(const char *program)
{
    g_autofree char *name = g_path_get_basename(program);
    if (g_str_has_prefix(name, "python") || g_str_has_prefix(name, "pypy"))
        return CUA_RUNTIME_PYTHON;
    if (!strcmp(name, "java") || g_str_has_prefix(name, "node") || g_str_has_prefix(name, "ruby"))
        return CUA_RUNTIME_MANAGED;
    return CUA_RUNTIME_UNKNOWN;
}

void cua_waits_described(G_GNUC_UNUSED CuaWaits *waits, CuaProcess *process, guint64 time_ns,
                         const char *const *argv, const char *cwd)
{
    CuaProcessState *state = cua_process_state(process);
    g_free(state->cwd);
    g_free(state->first_argument);
    state->cwd = g_strdup(cwd);
    state->first_argument = g_strdup(argv[0] ?: "");
    forget_image(state);
    state->image_ns = time_ns;
    state->image_mark = 0;
    state->awaits_exec = FALSE;
    state->runtime = runtime_of(state->first_argument);
    if (argv[0])
        cua_origins_described(state, argv, cwd);
}

void cua_waits_thread_ending(CuaWaits *waits, CuaThread *thread, guint64 time_ns)
{
    CuaThreadState *state = cua_thread_state(waits, thread);
    CuaProcessState *owner = cua_process_state(thread->process);
    cua_sampler_finish(state, time_ns);
    cua_libraries_end_constructors(state, time_ns);
    cua_ledger_release_held(state);
    if (thread != cua_process_main_thread(thread->process)) {
        if (!owner->ended_threads)
            owner->ended_threads = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(owner->ended_threads, GINT_TO_POINTER(thread->own_tid),
                            GUINT_TO_POINTER(thread->id));
    }

    cua_stack_forget(state);
    g_clear_pointer(&state->function_shorts, g_array_unref);
    g_clear_pointer(&state->constructing, g_array_unref);
    cua_proc_close(waits, &state->schedstat_file);
    cua_proc_close(waits, &state->syscall_file);
    cua_proc_close(waits, &state->children_file);
    g_clear_pointer(&thread->waits, g_free);
}

void cua_waits_process_ending(CuaWaits *waits, CuaProcess *process)
{
    CuaProcessState *state = cua_process_state(process);
    cua_totals_finish(state);
    cua_pipes_drop(state);
    forget_image(state);
    cua_proc_close(waits, &state->stat_file);
    g_clear_pointer(&state->children, g_hash_table_unref);
    g_clear_pointer(&state->ended_threads, g_hash_table_unref);
    g_free(state->cwd);
    g_free(state->first_argument);
    g_free(state->origin);
    g_clear_pointer(&process->waits, g_free);
}
