/* Samples threads from outside, without stopping them.
 *
 * A look costs one read of schedstat. If the counters there have not moved, the thread is still in
 * the wait that it was in; if they have, they say how long it ran, which places the ends of its
 * waits between two looks far better than the period would. */
#include "tracer/waits/state.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "tracer/collector.h"
#include "tracer/waits/go.h"

#define SHORTEST_PERIOD_NS (5 * CUA_MS)
#define LONGEST_PERIOD_NS (CUA_SECOND / 2)
/* A round is followed by a pause of this many times its own CPU time. A service that we have
 * attached to is watched for long, and must not miss the core. */
enum { PAUSE_FACTOR = 160, ATTACHED_PAUSE_FACTOR = 320 };
/* So many turns on a core between two looks are put down to preemption, not to other waits. */
enum { FEW_RUNS = 3 };

#define SLICE_NS (50 * CUA_MS)
#define PIECE_NS (3 * CUA_SECOND / 4)
/* A wrapped call this old is looked into, in case its thread is killed in it. */
#define LONG_CALL_NS (20 * CUA_MS)
#define NAME_NS CUA_SECOND
/* ptrace makes any system call take about this long. */
#define EXACT_FLOOR_NS (50 * CUA_US)

static const CuaRing *ring_of(const CuaThreadState *state)
{
    return state->thread->feed ? cua_feed_ring(state->thread->feed) : NULL;
}

static void read_shorts(const CuaThreadState *state, CuaReading *reading)
{
    const CuaRing *ring = ring_of(state);
    reading->shorts = state->exact_shorts;
    if (ring) {
        CuaSums sums = ring->waits.sums;
        cua_ledger_take_sums(state, &sums, &reading->shorts);
    }
}

gboolean cua_sampler_read(CuaThreadState *state, CuaReading *reading)
{
    const CuaThread *thread = state->thread;
    char text[80];
    if (!thread->tid || !cua_proc_reread(state->waits, &state->schedstat_file, thread->process->pid,
                                         thread->tid, "schedstat", text, sizeof text))
        return FALSE;
    char *next = text;
    reading->kind = CUA_READING_SAMPLED;
    reading->time_ns = cua_now_ns();
    reading->cpu_ns = strtoull(next, &next, 10);
    reading->queue_ns = strtoull(next, &next, 10);
    reading->runs = strtoull(next, &next, 10);

    /* What a thread did before we attached is not part of the recording. */
    if (state->look.kind == CUA_READING_BLIND && thread->start_ns <= state->waits->attached_ns) {
        state->ledger.cpu_ns = reading->cpu_ns;
        state->ledger.queue_ns = reading->queue_ns;
        state->ledger.runs = reading->runs;
        state->look = state->ledger;
        state->look.kind = CUA_READING_SAMPLED;
    }
    return TRUE;
}

static void drop_span(CuaThreadState *state)
{
    cua_draft_clear(&state->span.draft);
    state->span = (CuaSpan){0};
}

static void judge_timeout(CuaDraft *draft, gboolean timed_out)
{
    if (!timed_out || draft->peer_thread)
        return;
    draft->flags = (draft->flags & ~CUA_WAIT_CONDITION) | CUA_WAIT_TIMED_OUT;
    draft->wakeable = FALSE;
    if (!draft->watches_connection) {
        draft->category = CUA_SLEEP;
        draft->pipe = 0;
        g_clear_pointer(&draft->target, g_free);
    }
}

static void judge_waker(const CuaThreadState *state, CuaDraft *draft)
{
    CuaProcessState *owner = cua_process_state(state->thread->process);
    guint32 child = draft->wakeable ? cua_children_take_gone(owner, draft->end_ns) : 0;
    if (child && (draft->category != CUA_CHILD || !draft->peer_process)) {
        draft->category = draft->category == CUA_PIPE ? CUA_PIPE : CUA_CHILD;
        draft->peer_process = child;
    }
}

/* Sends the span up to `end_ns`; the rest of it, if any, continues that wait. */
static void send_piece(CuaThreadState *state, guint64 end_ns)
{
    CuaDraft *draft = &state->span.draft;
    draft->end_ns = MAX(end_ns, draft->start_ns);
    if (cua_ledger_advance(state, &state->span.reading, draft))
        draft->flags |= CUA_WAIT_CONTINUED;
    draft->start_ns = draft->end_ns;
}

/* `slack_ns` is how far off the span's start and end may be. A span below the threshold is left to
 * the next slice, unless it `is_last`. */
static void close_span(CuaThreadState *state, guint64 end_ns, guint64 slack_ns, gboolean is_last)
{
    CuaDraft *draft = &state->span.draft;
    draft->end_ns = end_ns;
    judge_timeout(draft, draft->deadline_ns && end_ns + slack_ns >= draft->deadline_ns);
    judge_waker(state, draft);
    if (is_last || (draft->flags & CUA_WAIT_CONTINUED) ||
        cua_less(end_ns, draft->start_ns) >= state->waits->session->options.threshold_ns)
        send_piece(state, end_ns);
    state->last_hint = draft->category;
    state->hints[draft->category]++;
    drop_span(state);
}

void cua_sampler_yield(CuaThreadState *state, const CuaReading *reading, guint64 awake_ns)
{
    const CuaSpan *span = &state->span;
    if (span->open && !span->token) {
        guint64 ran_ns = cua_less(reading->cpu_ns, span->reading.cpu_ns);
        guint64 end_ns = MAX(cua_less(awake_ns, ran_ns), MIN(span->seen_ns, awake_ns));
        close_span(state, end_ns, SHORTEST_PERIOD_NS, FALSE);
    } else if (span->open) {
        drop_span(state);
    }
}

/* The guest's call in progress, as a span that only the guest or the thread's end will close. */
static void open_wrapped_span(CuaThreadState *state, const CuaRingWaits *call, guint64 start_ns)
{
    CuaProcess *process = state->thread->process;
    CuaSpan *span = &state->span;
    CuaDraft *draft = &span->draft;
    CuaCallKind kind = cua_wrappers[call->call].kind;
    CuaCategory category = cua_kind_category(kind);
    CuaTarget name = {0};
    *span = (CuaSpan){.open = TRUE, .token = call->since_ticks, .pc = call->caller};
    draft->start_ns = start_ns;
    draft->category = category;
    if (kind == CUA_KIND_LOOKUP && cua_target_of_string(process, call->subject, &name))
        cua_target_apply(cua_process_state(process), &name, draft);
    else if (category != CUA_DNS && category != CUA_CHILD && kind != CUA_KIND_SLEEP)
        cua_syscall_sight(state, span, start_ns);
    if (category == CUA_CHILD)
        draft->peer_process = cua_children_id(cua_process_state(process), -1);
    span->pc = call->caller;
    draft->call = cua_wrapped_name(call->call);
    draft->functions = cua_ledger_functions(state, G_MAXUINT64);
}

static void open_exact_span(CuaThreadState *state)
{
    CuaSpan *span = &state->span;
    const CuaSyscall *call = &state->syscall;
    *span = (CuaSpan){.open = TRUE, .token = call->start_ns};
    span->stack_pointer = call->stack_pointer;
    span->pc = call->pc;
    span->draft.start_ns = call->start_ns;
    span->draft.category = CUA_OTHER;
    span->draft.functions = cua_ledger_functions(state, G_MAXUINT64);
    cua_syscall_describe(state, call, &span->draft);
}

static void take_stack(CuaThreadState *state)
{
    CuaSpan *span = &state->span;
    if (span->has_stack || !span->pc)
        return;
    span->has_stack = TRUE;
    if (span->token && !state->exact)
        cua_stack_from_caller(state, span->pc, &span->draft);
    else
        cua_stack_from_outside(state, span->stack_pointer, span->pc, &span->draft);
}

static gboolean piece_is_due(const CuaThreadState *state, guint64 now_ns)
{
    const CuaDraft *draft = &state->span.draft;
    guint64 least_ns =
        draft->flags & CUA_WAIT_CONTINUED ? 0 : state->waits->session->options.threshold_ns;
    return now_ns >= draft->start_ns + MAX(least_ns, PIECE_NS);
}

static void continue_call(CuaThreadState *state, guint64 now_ns)
{
    CuaSpan *span = &state->span;
    span->seen_ns = now_ns;
    if (!piece_is_due(state, now_ns) || !cua_sampler_read(state, &span->reading))
        return;
    read_shorts(state, &span->reading);
    take_stack(state);
    send_piece(state, now_ns);
}

/* Returns whether the thread is in a call that a wrapper or ptrace is timing. */
static gboolean follow_timed_call(CuaThreadState *state, guint64 now_ns)
{
    const CuaRing *ring = ring_of(state);
    guint64 token = state->exact ? state->syscall.start_ns
                    : ring       ? __atomic_load_n(&ring->waits.since_ticks, __ATOMIC_ACQUIRE)
                                 : 0;
    /* A call that stayed below the threshold ends without a message. */
    if (ring && state->span.token && state->span.token != token &&
        !cua_feed_is_behind(state->thread->feed))
        drop_span(state);
    if (!token)
        return FALSE;
    if (state->span.open) {
        if (state->span.token == token)
            continue_call(state, now_ns);
        return TRUE;
    }

    guint64 start_ns = state->exact ? token : cua_thread_time(state, token);
    if (token == state->finished_token || start_ns + LONG_CALL_NS > now_ns)
        return TRUE;
    if (state->exact) {
        open_exact_span(state);
    } else {
        CuaRingWaits call = ring->waits;
        if (call.since_ticks == token && call.call < CUA_CALL_COUNT)
            open_wrapped_span(state, &call, start_ns);
    }
    state->span.seen_ns = now_ns;
    return TRUE;
}

/* Whether all that the guest has done is in the ledger, and it is not waiting for us. */
static gboolean guest_is_quiet(const CuaThreadState *state)
{
    const CuaRing *ring = ring_of(state);
    return !ring || (!ring->waits.since_ticks && !ring->stalled &&
                     ring->exchange.asked == ring->exchange.answered &&
                     !cua_feed_is_behind(state->thread->feed));
}

static void refresh_name(CuaThreadState *state, guint64 now_ns)
{
    CuaThread *thread = state->thread;
    char name[sizeof thread->name + 2];
    if (thread == cua_process_main_thread(thread->process) || now_ns < state->named_ns + NAME_NS)
        return;
    /* A young thread may be about to name itself. */
    state->named_ns = now_ns - (now_ns - thread->start_ns < SLICE_NS ? NAME_NS - SLICE_NS : 0);
    if (cua_proc_reread(state->waits, NULL, thread->process->pid, thread->tid, "comm", name,
                        sizeof name))
        g_strlcpy(thread->name, g_strchomp(name), sizeof thread->name);
}

/* The latest of the instants at which the thread is known to have been running, with counters. */
static const CuaReading *last_known(const CuaThreadState *state)
{
    return state->ledger.time_ns > state->look.time_ns && state->thread->feed && !state->span.open
               ? &state->ledger
               : &state->look;
}

static void open_sampled_span(CuaThreadState *state, const CuaSpan *sighted, guint64 start_ns)
{
    const CuaRing *ring = ring_of(state);
    CuaDraft *draft = &state->span.draft;
    state->span = *sighted;
    draft->start_ns = start_ns;
    if (ring && ring->waits.left_ticks)
        draft->start_ns = MAX(start_ns, cua_thread_time(state, ring->waits.left_ticks));
    draft->flags |= CUA_WAIT_SAMPLED;
    draft->functions = cua_ledger_functions(state, G_MAXUINT64);
    state->hints[draft->category]++;
}

/* The thread has run since the last look. Its time off the core is taken to be in equal parts: one
 * for the wait that it was in, one for that which it is in now, and others in between. */
static void look_again(CuaThreadState *state, const CuaReading *reading)
{
    const CuaReading *before = last_known(state);
    guint64 since_ns = before->time_ns;
    CuaSpan next = {.open = TRUE, .seen_ns = reading->time_ns, .reading = *reading};
    gboolean blocked = !state->exact && cua_syscall_sight(state, &next, since_ns);
    if (!guest_is_quiet(state)) {
        cua_draft_clear(&next.draft);
        return;
    }

    guint64 span_ns = cua_less(reading->time_ns, since_ns);
    guint64 busy_ns =
        cua_less(reading->cpu_ns, before->cpu_ns) + cua_less(reading->queue_ns, before->queue_ns);
    guint64 runs = cua_less(reading->runs, before->runs);
    guint64 parts = blocked + (runs <= FEW_RUNS ? (guint64)state->span.open : runs);
    guint64 part_ns = cua_less(span_ns, busy_ns) / MAX(parts, 1);
    /* A thread that is woken looks asleep until it gets a core. */
    if (state->span.open)
        close_span(state,
                   busy_ns > span_ns ? cua_less(reading->time_ns, busy_ns) : since_ns + part_ns,
                   span_ns, FALSE);
    state->ran_ns = cua_less(reading->cpu_ns, state->look.cpu_ns);
    state->look = *reading;
    if (blocked)
        open_sampled_span(state, &next, reading->time_ns - part_ns);
    else
        state->running_looks++;

    /* A thread whose waits are all short would otherwise never get a slice. */
    CuaReading cut = *reading;
    cut.time_ns = blocked ? state->span.draft.start_ns : reading->time_ns;
    if (cut.time_ns > state->ledger.time_ns + SLICE_NS)
        cua_ledger_advance(state, &cut, NULL);
}

static void lose(CuaThreadState *state, guint64 now_ns)
{
    CuaThread *thread = state->thread;
    CuaProcessState *owner = cua_process_state(thread->process);
    if (tgkill(thread->process->pid, thread->tid, 0) == 0 || errno != ESRCH) {
        cua_session_note(state->waits->session, CUA_NOTE_MISSING, 0,
                         "Some threads could not be sampled, as their schedstat files in /proc "
                         "cannot be read. Waits that no wrapper sees count as CPU time there.");
        return;
    }
    guint64 end_ns =
        MAX(state->look.time_ns / 2 + now_ns / 2, cua_less(now_ns, SHORTEST_PERIOD_NS));
    owner->lost_thread = TRUE;
    if (thread == cua_process_main_thread(thread->process))
        cua_totals_died(owner, end_ns);
    else
        thread->end_ns = end_ns;
}

static void look(CuaThreadState *state, guint64 now_ns)
{
    CuaProcessState *owner = cua_process_state(state->thread->process);
    CuaSpan *span = &state->span;
    CuaReading reading = {0};
    if (follow_timed_call(state, now_ns) || (span->open && span->token)) {
        state->ran_ns = 0;
        if (!state->named_ns)
            refresh_name(state, now_ns);
        return;
    }
    if (!cua_sampler_read(state, &reading)) {
        lose(state, now_ns);
        return;
    }
    if (span->open && reading.runs == state->look.runs) {
        /* It may have been on its way to sleep when the counters were last read. */
        span->reading.cpu_ns = state->look.cpu_ns = reading.cpu_ns;
        span->seen_ns = state->look.time_ns = reading.time_ns;
        state->ran_ns = 0;
        take_stack(state);
        if (piece_is_due(state, reading.time_ns))
            send_piece(state, reading.time_ns);
    } else if (guest_is_quiet(state)) {
        read_shorts(state, &reading);
        look_again(state, &reading);
        refresh_name(state, now_ns);
        owner->has_run = state->has_run = TRUE;
    }
    if (span->open)
        owner->alive_ns = MAX(owner->alive_ns, span->seen_ns);
}

static gboolean is_go(CuaProcessState *owner)
{
    if (owner->runtime == CUA_RUNTIME_UNKNOWN) {
        CuaFile *file = cua_libraries_program(owner);
        gboolean found = file && cua_is_go_program(file->elf);
        owner->runtime = found ? CUA_RUNTIME_GO : CUA_RUNTIME_NATIVE;
    }
    return owner->runtime == CUA_RUNTIME_GO;
}

/* How likely it is that a thread of a Go program does the work that the program is waiting for. */
static int go_interest(const CuaThreadState *state)
{
    const CuaDraft *draft = &state->span.draft;
    if (state->ran_ns > SHORTEST_PERIOD_NS / 4)
        return 4;
    if (!state->span.open || !draft->call || !strcmp(draft->call, "futex") ||
        strstr(draft->call, "nanosleep"))
        return 0;
    return draft->category == CUA_CHILD ? 3 : strstr(draft->call, "epoll") ? 1 : 2;
}

/* Go moves its work from thread to thread, and parks the main thread whenever it has none. That
 * thread is then recorded as waiting for whichever one has the work. */
static void follow_goroutines(CuaProcessState *owner, guint64 now_ns)
{
    const GPtrArray *threads = owner->process->threads;
    CuaThreadState *parked = cua_thread_state(owner->waits, threads->pdata[0]);
    CuaDraft *draft = &parked->span.draft;
    if (threads->len < 2 || !parked->span.open || parked->span.token ||
        g_strcmp0(draft->call, "futex") || !is_go(owner))
        return;

    guint32 best = 0;
    int best_score = 1;
    for (guint i = 1; i < threads->len; i++) {
        const CuaThreadState *state = cua_thread_state(owner->waits, threads->pdata[i]);
        int score = 2 * go_interest(state) + (state->thread->id == draft->peer_thread);
        if (score > best_score) {
            best = state->thread->id;
            best_score = score;
        }
    }
    if (best && draft->peer_thread && best != draft->peer_thread) {
        send_piece(parked, MIN(parked->span.seen_ns, now_ns - SHORTEST_PERIOD_NS / 2));
        draft->flags &= ~CUA_WAIT_CONTINUED;
    }
    draft->peer_thread = best ?: draft->peer_thread;
}

static void sample_process(CuaProcessState *owner, guint64 now_ns)
{
    const GPtrArray *threads = owner->process->threads;
    cua_discover(owner, now_ns);
    for (guint i = 0; i < threads->len && !owner->is_dead; i++) {
        CuaThread *thread = threads->pdata[i];
        CuaThreadState *state = cua_thread_state(owner->waits, thread);
        gboolean is_young = thread->feed && thread->start_ns + SHORTEST_PERIOD_NS > now_ns;
        if (thread->tid && !thread->end_ns && !is_young)
            look(state, now_ns);
    }
    follow_goroutines(owner, now_ns);
}

static guint64 own_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * CUA_SECOND + time.tv_nsec;
}

void cua_sampler_round(CuaWaits *waits, guint64 now_ns)
{
    GQueue *processes = cua_tasks_processes(waits->session->tasks);
    if (!waits->attached_ns && !waits->session->command_pid && processes->head)
        waits->attached_ns = now_ns;

    guint64 cpu_before_ns = own_cpu_ns();
    for (GList *link = processes->head; link; link = link->next) {
        CuaProcess *process = link->data;
        gboolean is_young = process->start_ns + SHORTEST_PERIOD_NS / 2 > now_ns;
        if (process->pid && !process->gone && !cua_process_state(process)->is_dead &&
            (!is_young || waits->attached_ns))
            sample_process(cua_process_state(process), now_ns);
    }

    /* One round that opens files or reads debug information must not blind us for long. */
    guint64 cost_ns = own_cpu_ns() - cpu_before_ns;
    cost_ns = MIN(cost_ns, 4 * MAX(waits->round_cost_ns, SHORTEST_PERIOD_NS / PAUSE_FACTOR));
    waits->round_cost_ns = (7 * waits->round_cost_ns + cost_ns) / 8;
    guint64 pause_ns =
        waits->round_cost_ns * (waits->attached_ns ? ATTACHED_PAUSE_FACTOR : PAUSE_FACTOR);
    waits->next_round_ns = now_ns + CLAMP(pause_ns, SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS);
}

void cua_sampler_finish(CuaThreadState *state, guint64 time_ns)
{
    CuaSpan *span = &state->span;
    CuaProcess *process = state->thread->process;
    gboolean is_alive = !state->said_goodbye && !process->gone && state->thread->tid &&
                        !state->thread->end_ns && !cua_process_state(process)->is_dead;
    if (is_alive)
        look(state, cua_now_ns());
    if (!span->open && !state->said_goodbye)
        follow_timed_call(state, MAX(time_ns, cua_now_ns()) + LONG_CALL_NS);

    if (span->open) {
        if (span->token)
            take_stack(state);
        if (span->reading.kind == CUA_READING_BLIND)
            read_shorts(state, &span->reading);
        /* A wait that was cut short by the end was not woken either. */
        if (span->draft.deadline_ns && (is_alive || span->token))
            span->draft.deadline_ns = 1;
        close_span(state, time_ns, SHORTEST_PERIOD_NS, TRUE);
    } else if (state->look.time_ns > state->ledger.time_ns) {
        state->look.time_ns = MIN(state->look.time_ns, time_ns);
        cua_ledger_advance(state, &state->look, NULL);
    }

    CuaReading rest = {.kind = CUA_READING_BLIND, .time_ns = time_ns};
    read_shorts(state, &rest);
    cua_ledger_advance(state, &rest, NULL);
}

void cua_waits_syscall_entered(CuaWaits *waits, CuaThread *thread, guint64 number,
                               const guint64 arguments[6], guint64 stack, guint64 pc,
                               guint64 time_ns)
{
    CuaThreadState *state = cua_thread_state(waits, thread);
    if (state->span.open)
        close_span(state, time_ns, 0, FALSE);
    state->exact = TRUE;
    state->syscall = (CuaSyscall){number, {0}, stack, pc, time_ns};
    memcpy(state->syscall.arguments, arguments, sizeof state->syscall.arguments);
    if (number == SYS_restart_syscall)
        state->syscall.number = state->interrupted_number ?: SYS_nanosleep;
    state->interrupted_number = state->syscall.number;
}

void cua_waits_syscall_left(CuaWaits *waits, CuaThread *thread, gint64 result, guint64 time_ns)
{
    CuaThreadState *state = cua_thread_state(waits, thread);
    CuaSpan *span = &state->span;
    CuaDraft *draft = &span->draft;
    guint64 duration_ns = cua_less(time_ns, state->syscall.start_ns);
    if (state->syscall.start_ns && !span->open && duration_ns >= EXACT_FLOOR_NS)
        open_exact_span(state);
    state->syscall.start_ns = 0;
    if (!span->open)
        return;

    gboolean is_futex = state->syscall.number == SYS_futex;
    judge_timeout(draft, draft->deadline_ns && result == (is_futex ? -ETIMEDOUT : 0));
    draft->deadline_ns = 0;
    if (duration_ns >= waits->session->options.threshold_ns &&
        cua_sampler_read(state, &span->reading)) {
        read_shorts(state, &span->reading);
        take_stack(state);
        draft->end_ns = time_ns;
        judge_waker(state, draft);
        send_piece(state, time_ns);
    } else if (draft->call) {
        state->exact_shorts.ns[draft->category] += duration_ns;
        state->exact_shorts.counts[draft->category]++;
        cua_ledger_short_wait(state, draft->category, draft->start_ns, time_ns);
    }
    drop_span(state);
}
