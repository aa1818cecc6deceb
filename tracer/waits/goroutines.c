/* Which thread a Go program is waiting for. */
#include "tracer/waits/state.h"

#include <string.h>

#include "tracer/waits/go.h"

static gboolean is_go(CuaProcessState *owner)
{
    if (owner->runtime == CUA_RUNTIME_UNKNOWN) {
        CuaFile *file = cua_libraries_program(owner);
        gboolean found = file && cua_is_go_program(file->elf);
        owner->runtime = found ? CUA_RUNTIME_GO : CUA_RUNTIME_NATIVE;
        /* Go passes every wrapper by, so its guest would never see a sign of work. */
        if (found && owner->libraries)
            CUA_PUT(owner->waits->session->sink, PHASE, phase, .process = owner->process->id,
                    .phase = CUA_PHASE_MAIN, .time_ns = cua_now_ns());
    }
    return owner->runtime == CUA_RUNTIME_GO;
}

void cua_goroutines_judge(CuaProcessState *owner, CuaDraft *draft)
{
    gboolean is_parked = !strcmp(draft->call, "futex");
    gboolean runs_timers =
        strstr(draft->call, "epoll") && draft->deadline_ns && draft->category != CUA_SOCKET;
    if (!(is_parked || runs_timers) || !is_go(owner))
        return;
    draft->category = CUA_SLEEP;
    draft->flags &= ~CUA_WAIT_CONDITION;
    draft->pipe = 0;
    g_clear_pointer(&draft->target, g_free);
}

/* How likely it is that a thread of a Go program does the work that the program is waiting for. */
typedef enum { IDLE, POLLING, BLOCKED, REAPING, RUNNING } Interest;

static Interest go_interest(CuaThreadState *state)
{
    const CuaDraft *draft = &state->span.draft;
    /* Only the runtime's monitor thread calls nanosleep. */
    state->is_go_monitor |= draft->call && strstr(draft->call, "nanosleep");
    if (state->is_go_monitor || state->thread->end_ns)
        return IDLE;
    if (!state->span.open || state->ran_ns > CUA_SAMPLE_PERIOD_NS / 4)
        return RUNNING;
    if (!draft->call || !strcmp(draft->call, "futex"))
        return IDLE;
    return draft->category == CUA_CHILD   ? REAPING
           : strstr(draft->call, "epoll") ? POLLING
                                          : BLOCKED;
}

/* Go moves its work from thread to thread, and parks the main thread whenever it has none. That
 * thread is then recorded as waiting for whichever one has the work. */
void cua_goroutines_follow(CuaProcessState *owner, guint64 now_ns)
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
        CuaThreadState *state = cua_thread_state(owner->waits, threads->pdata[i]);
        int score = 2 * (int)go_interest(state) + (state->thread->id == draft->peer_thread);
        if (score > best_score) {
            best = state->thread->id;
            best_score = score;
        }
    }
    if (best && draft->peer_thread && best != draft->peer_thread) {
        cua_span_send_piece(parked, MIN(parked->span.seen_ns, now_ns - CUA_SAMPLE_PERIOD_NS / 2));
        draft->flags &= ~CUA_WAIT_CONTINUED;
    }
    draft->peer_thread = best ?: draft->peer_thread;
    if (best_score / 2 == RUNNING && draft->category == CUA_SLEEP) {
        parked->hints[CUA_SLEEP] = cua_less(parked->hints[CUA_SLEEP], 1);
        parked->hints[CUA_LOCK]++;
        draft->category = CUA_LOCK;
    }
}
