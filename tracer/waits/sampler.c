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

#define LONGEST_PERIOD_NS (CUA_SECOND / 2)
/* A round is followed by a pause of this many times its own CPU time. A service that we have
 * attached to is watched for long, and must not miss the core. */
enum { PAUSE_FACTOR = 320, ATTACHED_PAUSE_FACTOR = 560 };
/* While the guests tell all, the pause also grows, to a fraction of how long they have done so. It
 * grows further while the program keeps every core busy, since a round then takes one from it. */
enum { CALM_FRACTION = 40, CROWDED_FRACTION = 10 };
#define LONGEST_CALM_PERIOD_NS (40 * CUA_MS)
#define LONGEST_CROWDED_PERIOD_NS (200 * CUA_MS)
#define TRUST_NS CUA_SECOND
/* A thread that was off its core for less than this part of the time counts as busy. */
enum { BUSY_FRACTION = 8 };
/* So many turns on a core between two looks are put down to preemption, not to other waits. */
enum { FEW_RUNS = 3 };

#define SLICE_NS (50 * CUA_MS)
#define NAME_NS (5 * CUA_SECOND)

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

/* Whether all that the guest has done is in the ledger, and it is not waiting for us. */
static gboolean guest_is_quiet(const CuaThreadState *state)
{
    const CuaRing *ring = cua_thread_ring_of(state);
    return !ring || (!ring->waits.since_ticks && !ring->stalled &&
                     ring->exchange.asked == ring->exchange.answered &&
                     !cua_feed_is_behind(state->thread->feed));
}

static void refresh_name(CuaThreadState *state, guint64 now_ns)
{
    CuaThread *thread = state->thread;
    char name[sizeof thread->name + 2];
    /* Threads are named while they are young, so the pauses grow with their age. */
    guint64 pause_ns = MIN(cua_less(state->named_ns, thread->start_ns), NAME_NS);
    if (thread == cua_process_main_thread(thread->process) || now_ns < state->named_ns + pause_ns)
        return;
    state->named_ns = now_ns;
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

static void open_sampled_span(CuaThreadState *state, const CuaWaitSpan *sighted, guint64 start_ns)
{
    const CuaRing *ring = cua_thread_ring_of(state);
    CuaWaitDraft *draft = &state->span.draft;
    state->span = *sighted;
    draft->start_ns = start_ns;
    if (ring && ring->waits.left_ticks)
        draft->start_ns = MAX(start_ns, cua_thread_time(state, ring->waits.left_ticks));
    draft->flags |= CUA_WAIT_SAMPLED;
    draft->functions = cua_ledger_functions(state, G_MAXUINT64);
    state->hints[draft->category]++;
    state->waits->needed_ns = state->look.time_ns;
}

/* The thread has run since the last look. Its time off the core is taken to be in equal parts: one
 * for the wait that it was in, one for that which it is in now, and others in between. */
static void look_again(CuaThreadState *state, const CuaReading *reading)
{
    const CuaReading *before = last_known(state);
    guint64 since_ns = before->time_ns;
    CuaWaitSpan next = {.open = TRUE, .seen_ns = reading->time_ns, .reading = *reading};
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
        cua_span_close(state,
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
        MAX(state->look.time_ns / 2 + now_ns / 2, cua_less(now_ns, CUA_SAMPLE_PERIOD_NS));
    owner->lost_thread = TRUE;
    if (thread == cua_process_main_thread(thread->process))
        cua_totals_died(owner, end_ns);
    else
        thread->end_ns = end_ns;
}

static void look(CuaThreadState *state, guint64 now_ns)
{
    CuaProcessState *owner = cua_process_state(state->thread->process);
    CuaWaitSpan *span = &state->span;
    CuaReading reading = {0};
    if (cua_span_follow_timed_call(state, now_ns) || (span->open && span->token)) {
        state->ran_ns = 0;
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
        cua_span_take_stack(state);
        if (cua_span_piece_is_due(state, reading.time_ns))
            cua_span_send_piece(state, reading.time_ns);
    } else if (guest_is_quiet(state)) {
        cua_span_read_shorts(state, &reading);
        look_again(state, &reading);
        owner->has_run = state->has_run = TRUE;
    }
    if (span->open)
        owner->alive_ns = MAX(owner->alive_ns, span->seen_ns);
}

static guint count_running(const CuaProcessState *owner)
{
    const GPtrArray *threads = owner->process->threads;
    guint count = 0;
    for (guint i = 0; i < threads->len; i++) {
        const CuaThreadState *state = cua_thread_state(owner->waits, threads->pdata[i]);
        const CuaRing *ring = cua_thread_ring_of(state);
        count += ring && !ring->waits.since_ticks && !state->span.open && !state->said_goodbye;
    }
    return count;
}

static guint64 calm_pause_ns(const CuaWaits *waits, guint running, guint64 now_ns)
{
    guint64 calm_ns = cua_less(now_ns, waits->needed_ns);
    return running >= waits->cores ? MIN(calm_ns / CROWDED_FRACTION, LONGEST_CROWDED_PERIOD_NS)
                                   : MIN(calm_ns / CALM_FRACTION, LONGEST_CALM_PERIOD_NS);
}

/* Whether it was on a core for nearly all the time since its guest last spoke. */
static gboolean kept_running(const CuaThreadState *state, guint64 now_ns)
{
    clockid_t clock;
    struct timespec cpu;
    if (clock_getcpuclockid(state->thread->process->pid, &clock) || clock_gettime(clock, &cpu))
        return FALSE;
    guint64 span_ns = cua_less(now_ns, state->ledger.time_ns);
    guint64 off_ns = cua_less(span_ns, cua_less(cua_timespec_ns(cpu), state->ledger.cpu_ns));
    return off_ns < CUA_SAMPLE_PERIOD_NS + span_ns / BUSY_FRACTION;
}

/* Opening a process's files in /proc costs as much as all else that we do for it. Where guests have
 * long told all, a young one that computes or waits for its child is taken at its word. */
static gboolean is_trusted(CuaProcessState *owner, guint64 now_ns)
{
    const CuaProcess *process = owner->process;
    if (now_ns < owner->waits->needed_ns + TRUST_NS || now_ns > process->start_ns + TRUST_NS ||
        process->threads->len > 1 || process->exec_ns)
        return FALSE;
    const CuaThreadState *state = cua_thread_state(owner->waits, cua_process_main_thread(process));
    const CuaRing *ring = cua_thread_ring_of(state);
    if (!ring || state->span.open)
        return FALSE;
    guint32 call = ring->waits.call;
    if (ring->waits.since_ticks)
        return call < CUA_CALL_COUNT && cua_wrappers[call].kind == CUA_KIND_REAP;
    return kept_running(state, now_ns);
}

static void sample_process(CuaProcessState *owner, guint64 now_ns)
{
    const GPtrArray *threads = owner->process->threads;
    cua_discover(owner, now_ns);
    if (!owner->process->has_guest && !owner->process->began_ns)
        owner->waits->needed_ns = now_ns;
    for (guint i = 0; i < threads->len && !owner->is_dead; i++) {
        CuaThread *thread = threads->pdata[i];
        CuaThreadState *state = cua_thread_state(owner->waits, thread);
        gboolean is_young = thread->feed && thread->start_ns + CUA_SAMPLE_PERIOD_NS > now_ns;
        if (thread->tid && !thread->end_ns && !is_young) {
            look(state, now_ns);
            refresh_name(state, now_ns);
        }
    }
    cua_goroutines_follow(owner, now_ns);
}

static guint64 own_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return cua_timespec_ns(time);
}

void cua_sampler_round(CuaWaits *waits, guint64 now_ns)
{
    GQueue *processes = cua_tasks_processes(waits->session->tasks);
    if (!waits->attached_ns && !waits->session->command_pid && processes->head)
        waits->attached_ns = now_ns;

    guint64 cpu_before_ns = own_cpu_ns();
    guint running = 0;
    for (GList *link = processes->head; link; link = link->next) {
        CuaProcess *process = link->data;
        CuaProcessState *owner = cua_process_state(process);
        if (!process->pid || process->gone || owner->is_dead)
            continue;
        gboolean is_young = process->start_ns + CUA_SAMPLE_PERIOD_NS / 2 > now_ns;
        if ((!is_young || waits->attached_ns) && !is_trusted(owner, now_ns))
            sample_process(owner, now_ns);
        running += count_running(owner);
    }

    /* One round that opens files or reads debug information must not blind us for long. */
    guint64 cost_ns = own_cpu_ns() - cpu_before_ns;
    cost_ns = MIN(cost_ns, 4 * MAX(waits->round_cost_ns, CUA_SAMPLE_PERIOD_NS / PAUSE_FACTOR));
    waits->round_cost_ns = (7 * waits->round_cost_ns + cost_ns) / 8;
    guint64 pause_ns =
        waits->round_cost_ns * (waits->attached_ns ? ATTACHED_PAUSE_FACTOR : PAUSE_FACTOR);
    waits->earliest_round_ns = now_ns + CLAMP(pause_ns, CUA_SAMPLE_PERIOD_NS, LONGEST_PERIOD_NS);
    waits->calm_pause_ns = calm_pause_ns(waits, running, now_ns);
    waits->next_round_ns = MAX(waits->earliest_round_ns, now_ns + waits->calm_pause_ns);
}

void cua_sampler_finish(CuaThreadState *state, guint64 time_ns)
{
    CuaWaitSpan *span = &state->span;
    CuaProcess *process = state->thread->process;
    gboolean is_alive = !state->said_goodbye && !process->gone && state->thread->tid &&
                        !state->thread->end_ns && !cua_process_state(process)->is_dead;
    if (is_alive)
        look(state, cua_now_ns());
    if (!span->open && !state->said_goodbye)
        cua_span_follow_timed_call(state, cua_now_ns() + CUA_SECOND);

    if (span->open) {
        if (span->token)
            cua_span_take_stack(state);
        if (span->reading.kind == CUA_READING_BLIND)
            cua_span_read_shorts(state, &span->reading);
        /* A wait that was cut short by the end was not woken either. */
        if (span->draft.deadline_ns && (is_alive || span->token))
            span->draft.deadline_ns = 1;
        cua_span_close(state, time_ns, CUA_SAMPLE_PERIOD_NS, TRUE);
    } else if (state->look.time_ns > state->ledger.time_ns) {
        state->look.time_ns = MIN(state->look.time_ns, time_ns);
        cua_ledger_advance(state, &state->look, NULL);
    }

    CuaReading rest = {.kind = CUA_READING_BLIND, .time_ns = time_ns};
    cua_span_read_shorts(state, &rest);
    cua_ledger_advance(state, &rest, NULL);
}
