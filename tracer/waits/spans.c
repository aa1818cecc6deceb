/* Waits that have not ended yet: sampled ones, and long calls that a wrapper or ptrace is timing.
 *
 * They are sent in pieces, so that a hang shows while it lasts and survives the thread's death. */
#include "tracer/waits/state.h"

#include "tracer/collector.h"

#define PIECE_NS (3 * CUA_SECOND / 4)
/* A wrapped call is looked into, in case its thread is killed in it, once it is this old and has
 * outlasted the sampler's pause. */
#define LONG_CALL_NS (20 * CUA_MS)

const CuaRing *cua_thread_ring_of(const CuaThreadState *state)
{
    return state->thread->feed ? cua_feed_ring(state->thread->feed) : NULL;
}

void cua_span_read_shorts(const CuaThreadState *state, CuaReading *reading)
{
    const CuaRing *ring = cua_thread_ring_of(state);
    reading->shorts = state->exact_shorts;
    if (ring) {
        CuaSums sums = ring->waits.sums;
        cua_ledger_take_sums(state, &sums, &reading->shorts);
    }
}

void cua_span_drop(CuaThreadState *state)
{
    cua_draft_clear(&state->span.draft);
    state->span = (CuaWaitSpan){0};
}

void cua_draft_judge_timeout(CuaWaitDraft *draft, gboolean timed_out)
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

void cua_draft_judge_waker(const CuaThreadState *state, CuaWaitDraft *draft)
{
    CuaProcessState *owner = cua_process_state(state->thread->process);
    guint32 child = draft->wakeable ? cua_children_take_gone(owner, draft->end_ns) : 0;
    if (child && (draft->category != CUA_CHILD || !draft->peer_process)) {
        draft->category = draft->category == CUA_PIPE ? CUA_PIPE : CUA_CHILD;
        draft->peer_process = child;
    }
}

void cua_span_send_piece(CuaThreadState *state, guint64 end_ns)
{
    CuaWaitDraft *draft = &state->span.draft;
    draft->end_ns = MAX(end_ns, draft->start_ns);
    if (cua_ledger_advance(state, &state->span.reading, draft))
        draft->flags |= CUA_WAIT_CONTINUED;
    draft->start_ns = draft->end_ns;
}

void cua_span_close(CuaThreadState *state, guint64 end_ns, guint64 slack_ns, gboolean is_last)
{
    CuaWaitDraft *draft = &state->span.draft;
    draft->end_ns = end_ns;
    cua_draft_judge_timeout(draft, draft->deadline_ns && end_ns + slack_ns >= draft->deadline_ns);
    cua_draft_judge_waker(state, draft);
    if (is_last || (draft->flags & CUA_WAIT_CONTINUED) ||
        cua_less(end_ns, draft->start_ns) >= state->waits->session->options.threshold_ns)
        cua_span_send_piece(state, end_ns);
    state->last_hint = draft->category;
    state->hints[draft->category]++;
    cua_span_drop(state);
}

void cua_span_yield(CuaThreadState *state, const CuaReading *reading, guint64 awake_ns)
{
    const CuaWaitSpan *span = &state->span;
    if (span->open && !span->token) {
        guint64 ran_ns = cua_less(reading->cpu_ns, span->reading.cpu_ns);
        guint64 end_ns = MAX(cua_less(awake_ns, ran_ns), MIN(span->seen_ns, awake_ns));
        cua_span_close(state, end_ns, CUA_SAMPLE_PERIOD_NS, FALSE);
    } else if (span->open) {
        cua_span_drop(state);
    }
}

/* The guest's call in progress, as a span that only the guest or the thread's end will close. */
static void open_wrapped_span(CuaThreadState *state, const CuaRingWaits *call, guint64 start_ns)
{
    CuaProcess *process = state->thread->process;
    CuaWaitSpan *span = &state->span;
    CuaWaitDraft *draft = &span->draft;
    CuaCallKind kind = cua_wrappers[call->call].kind;
    CuaCategory category = cua_wrappers[call->call].category;
    CuaTarget name = {0};
    *span = (CuaWaitSpan){.open = TRUE, .token = call->since_ticks, .pc = call->caller};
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

void cua_span_take_stack(CuaThreadState *state)
{
    CuaWaitSpan *span = &state->span;
    if (span->has_stack || !span->pc)
        return;
    span->has_stack = TRUE;
    if (span->token && !state->exact)
        cua_stack_from_caller(state, span->pc, &span->draft);
    else
        cua_stack_from_outside(state, span->stack_pointer, span->pc, &span->draft);
}

gboolean cua_span_piece_is_due(const CuaThreadState *state, guint64 now_ns)
{
    const CuaWaitDraft *draft = &state->span.draft;
    guint64 least_ns =
        draft->flags & CUA_WAIT_CONTINUED ? 0 : state->waits->session->options.threshold_ns;
    return now_ns >= draft->start_ns + MAX(least_ns, PIECE_NS);
}

static void continue_call(CuaThreadState *state, guint64 now_ns)
{
    CuaWaitSpan *span = &state->span;
    span->seen_ns = now_ns;
    if (!cua_span_piece_is_due(state, now_ns) || !cua_sampler_read(state, &span->reading))
        return;
    cua_span_read_shorts(state, &span->reading);
    cua_span_take_stack(state);
    cua_span_send_piece(state, now_ns);
}

gboolean cua_span_follow_timed_call(CuaThreadState *state, guint64 now_ns)
{
    const CuaRing *ring = cua_thread_ring_of(state);
    guint64 token = state->exact ? state->syscall.start_ns
                    : ring       ? __atomic_load_n(&ring->waits.since_ticks, __ATOMIC_ACQUIRE)
                                 : 0;
    /* A call that stayed below the threshold ends without a message. */
    if (ring && state->span.token && state->span.token != token &&
        !cua_feed_is_behind(state->thread->feed))
        cua_span_drop(state);
    if (!token)
        return FALSE;
    if (state->span.open) {
        if (state->span.token == token)
            continue_call(state, now_ns);
        return TRUE;
    }

    guint64 start_ns = state->exact ? token : cua_thread_time(state, token);
    guint64 least_ns = state->exact ? LONG_CALL_NS : MAX(LONG_CALL_NS, state->waits->calm_pause_ns);
    if (token == state->finished_token || start_ns + least_ns > now_ns)
        return TRUE;
    if (state->exact) {
        cua_exact_open_span(state);
    } else {
        CuaRingWaits call = ring->waits;
        if (call.since_ticks == token && call.call < CUA_CALL_COUNT)
            open_wrapped_span(state, &call, start_ns);
    }
    state->span.seen_ns = now_ns;
    return TRUE;
}
