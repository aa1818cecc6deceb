/* System calls that ptrace has timed, for `cua attach --exact`. */
#include "tracer/waits/state.h"

#include <errno.h>
#include <string.h>

/* ptrace makes any system call take about this long. */
#define EXACT_FLOOR_NS (50 * CUA_US)

void cua_exact_open_span(CuaThreadState *state)
{
    CuaWaitSpan *span = &state->span;
    const CuaSyscall *call = &state->syscall;
    *span = (CuaWaitSpan){.open = TRUE, .token = call->start_ns};
    span->stack_pointer = call->stack_pointer;
    span->pc = call->pc;
    span->draft.start_ns = call->start_ns;
    span->draft.category = CUA_OTHER;
    span->draft.functions = cua_ledger_functions(state, G_MAXUINT64);
    cua_syscall_describe(state, call, &span->draft);
}

void cua_waits_syscall_entered(CuaWaits *waits, CuaThread *thread, guint64 number,
                               const guint64 arguments[6], guint64 stack, guint64 pc,
                               guint64 time_ns)
{
    CuaThreadState *state = cua_thread_state(waits, thread);
    if (state->span.open)
        cua_span_close(state, time_ns, 0, FALSE);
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
    CuaWaitSpan *span = &state->span;
    CuaWaitDraft *draft = &span->draft;
    guint64 duration_ns = cua_less(time_ns, state->syscall.start_ns);
    if (state->syscall.start_ns && !span->open && duration_ns >= EXACT_FLOOR_NS)
        cua_exact_open_span(state);
    state->syscall.start_ns = 0;
    if (!span->open)
        return;

    gboolean is_futex = state->syscall.number == SYS_futex;
    cua_draft_judge_timeout(draft, draft->deadline_ns && result == (is_futex ? -ETIMEDOUT : 0));
    draft->deadline_ns = 0;
    if (duration_ns >= waits->session->options.threshold_ns &&
        cua_sampler_read(state, &span->reading)) {
        cua_span_read_shorts(state, &span->reading);
        cua_span_take_stack(state);
        draft->end_ns = time_ns;
        cua_draft_judge_waker(state, draft);
        cua_span_send_piece(state, time_ns);
    } else if (draft->call) {
        state->exact_shorts.ns[draft->category] += duration_ns;
        state->exact_shorts.counts[draft->category]++;
        cua_ledger_short_wait(state, draft->category, draft->start_ns, time_ns);
    }
    cua_span_drop(state);
}
