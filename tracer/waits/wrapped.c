/* The guest's slices and long calls: what each call waited for, and which category that is. */
#include "tracer/waits/state.h"

#include <string.h>

/* A longer sleep after a poll for "any child" is a daemon's loop, not a wait for one. */
#define LONGEST_POLL_NS (250 * CUA_MS)
/* How soon before the end of a call a signal handler has reaped the child that ended it. */
#define HANDLER_NS (20 * CUA_MS)

const CuaWrapper cua_wrappers[CUA_CALL_COUNT] = {CUA_WRAPPED_CALLS(CUA_WRAPPER_ROW)};

const char *cua_wrapped_name(CuaCallId call)
{
    static const char *const decorations[] = {"_chk", "_2", "64"};
    static char names[CUA_CALL_COUNT][sizeof cua_wrappers->name];
    char *name = names[call];
    if (*name)
        return name;
    g_strlcpy(name, cua_wrappers[call].name + strspn(cua_wrappers[call].name, "_"), sizeof *names);
    for (guint i = 0; i < G_N_ELEMENTS(decorations); i++)
        if (g_str_has_suffix(name, decorations[i]))
            name[strlen(name) - strlen(decorations[i])] = '\0';
    return name;
}

static CuaReading reading_of(const CuaThreadState *state, const CuaSliceMessage *message)
{
    CuaReading reading = {
        .kind = message->cpu_ns ? CUA_READING_GUEST : CUA_READING_BLIND,
        .time_ns = cua_thread_time(state, message->ticks),
        .cpu_ns = message->cpu_ns,
        .blocks = message->blocks,
        .preemptions = message->preemptions,
        .major_faults = message->major_faults,
    };
    cua_ledger_take_sums(state, &message->sums, &reading.shorts);
    return reading;
}

/* The guest starts its sums afresh with each message. */
static gboolean advance(CuaThreadState *state, const CuaReading *reading, CuaWaitDraft *draft)
{
    gboolean is_wait = cua_ledger_advance(state, reading, draft);
    state->ledger.shorts = (CuaShortTime){0};
    return is_wait;
}

void cua_wrapped_slice(CuaThreadState *state, const CuaSliceMessage *message)
{
    CuaReading reading = reading_of(state, message);
    cua_span_yield(state, &reading, reading.time_ns);
    advance(state, &reading, NULL);
}

/* A vfork child speaks only on its way into a program, so one that found none is still unknown. The
 * first process of a new pid namespace gives its number as 1. */
static void add_silent_child(CuaThreadState *state, pid_t pid, guint64 start_ns)
{
    CuaProcess *parent = state->thread->process;
    if (pid > 0 && state->spawned_pid != pid && state->spawned_pid != 1 &&
        parent->pid == parent->own_pid && !cua_children_id(cua_process_state(parent), pid))
        cua_tasks_add_process(state->waits->session->tasks, pid, pid, parent, state->thread,
                              start_ns);
}

static void judge_child(CuaThreadState *state, const CuaWaitMessage *message, CuaWaitDraft *draft)
{
    CuaCallKind kind = cua_wrappers[message->call].kind;
    gboolean spawns = kind == CUA_KIND_SPAWN || message->call == CUA_CALL_system;
    pid_t pid = spawns ? state->spawned_pid : message->child;
    if (kind == CUA_KIND_VFORK)
        add_silent_child(state, pid, draft->start_ns);
    draft->category = CUA_CHILD;
    draft->flags &= ~CUA_WAIT_TIMED_OUT;
    draft->wakeable = kind != CUA_KIND_SPAWN && kind != CUA_KIND_VFORK;
    draft->peer_process = cua_children_id(cua_process_state(state->thread->process), pid);
}

static void judge_sleep(CuaThreadState *state, const CuaWaitMessage *message, CuaWaitDraft *draft)
{
    gboolean interrupted = message->outcome == CUA_OUTCOME_INTERRUPTED;
    gboolean brief = draft->end_ns - draft->start_ns <= LONGEST_POLL_NS;
    draft->wakeable = interrupted;
    if (interrupted && state->reaped_ns >= MAX(draft->start_ns, draft->end_ns - HANDLER_NS)) {
        draft->category = CUA_CHILD;
        draft->peer_process = state->reaped_child;
        draft->wakeable = FALSE;
    } else if (message->child > 0 || (message->child && (interrupted || brief))) {
        judge_child(state, message, draft);
    }
}

static void judge_condition(CuaThreadState *state, const CuaWaitMessage *message,
                            CuaWaitDraft *draft)
{
    CuaProcess *process = state->thread->process;
    CuaRuntime runtime = cua_process_state(process)->runtime;
    /* Python waits for its interpreter lock in timed steps; elsewhere that is how to sleep. */
    gboolean is_gil =
        runtime == CUA_RUNTIME_PYTHON && message->call == CUA_CALL_pthread_cond_timedwait;
    if (message->outcome == CUA_OUTCOME_TIMED_OUT && !is_gil) {
        draft->category = CUA_SLEEP;
        g_clear_pointer(&draft->target, g_free);
        return;
    }
    draft->flags |= CUA_WAIT_CONDITION;
    if (runtime == CUA_RUNTIME_PYTHON || runtime == CUA_RUNTIME_MANAGED)
        draft->peer_thread = cua_thread_id(process, message->thread);
}

static void judge(CuaThreadState *state, const CuaWaitMessage *message, CuaWaitDraft *draft)
{
    CuaProcess *process = state->thread->process;
    CuaCallKind kind = cua_wrappers[message->call].kind;
    CuaCategory usual = cua_wrappers[message->call].category;
    gboolean polls = cua_kind_is_poll(kind);
    gboolean woken_by_sibling =
        polls && message->thread && message->thread != state->thread->own_tid &&
        (!g_strcmp0(draft->target, "pipe") || !g_strcmp0(draft->target, "socketpair"));
    if (kind == CUA_KIND_FILE_LOCK || kind == CUA_KIND_FCNTL || usual == CUA_DNS) {
        draft->category = usual;
    } else if (draft->category == CUA_CHILD) {
        judge_child(state, message, draft);
    } else if (kind == CUA_KIND_CONDITION) {
        judge_condition(state, message, draft);
    } else if (polls && message->outcome == CUA_OUTCOME_DONE && !message->target.kind) {
        draft->category = CUA_OTHER;
    } else if (draft->category == CUA_SLEEP) {
        judge_sleep(state, message, draft);
    } else if (woken_by_sibling) {
        draft->category = CUA_LOCK;
        draft->flags |= CUA_WAIT_CONDITION;
        draft->pipe = draft->peer_process = 0;
        draft->peer_thread = cua_thread_id(process, message->thread);
    } else if (kind == CUA_KIND_JOIN || (draft->flags & CUA_WAIT_CONDITION)) {
        draft->peer_thread = cua_thread_id(process, message->thread);
    }
    /* An event loop hears of SIGCHLD through a pipe or a signalfd. */
    if (polls && message->outcome == CUA_OUTCOME_DONE && draft->category != CUA_SOCKET)
        draft->wakeable = TRUE;
    if (draft->peer_thread == state->thread->id)
        draft->peer_thread = 0;
}

void cua_wrapped_wait(CuaThreadState *state, const CuaWaitMessage *sent, gsize size)
{
    CuaWaitMessage message = {0};
    memcpy(&message, sent, MIN(size, sizeof message));
    if (message.call >= CUA_CALL_COUNT)
        return;

    CuaReading reading = reading_of(state, &message.slice);
    CuaWaitDraft draft = {
        .start_ns = MIN(cua_thread_time(state, message.start_ticks), reading.time_ns),
        .end_ns = reading.time_ns,
        .category = cua_wrappers[message.call].category,
        .flags = message.outcome == CUA_OUTCOME_TIMED_OUT ? CUA_WAIT_TIMED_OUT : 0,
        .call = cua_wrapped_name(message.call),
    };
    if (state->span.open && state->span.token == message.start_ticks)
        draft.flags |= state->span.draft.flags & CUA_WAIT_CONTINUED;
    state->finished_token = message.start_ticks;
    cua_span_yield(state, &reading, draft.start_ns);

    cua_target_apply(cua_process_state(state->thread->process), &message.target, &draft);
    judge(state, &message, &draft);
    draft.functions = cua_ledger_functions(state, draft.start_ns);
    /* Most long calls of a busy program never block, and their stacks are not worth unwinding. */
    if (advance(state, &reading, &draft))
        cua_stack_from_guest(state, &state->held);
    cua_stack_forget(state);
    cua_draft_clear(&draft);
}
