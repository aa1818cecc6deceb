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
    }
    return owner->runtime == CUA_RUNTIME_GO;
}

/* How likely it is that a thread of a Go program does the work that the program is waiting for. */
static int go_interest(const CuaThreadState *state)
{
    const CuaDraft *draft = &state->span.draft;
    if (state->ran_ns > CUA_SAMPLE_PERIOD_NS / 4)
        return 4;
    if (!state->span.open || !draft->call || !strcmp(draft->call, "futex") ||
        strstr(draft->call, "nanosleep"))
        return 0;
    return draft->category == CUA_CHILD ? 3 : strstr(draft->call, "epoll") ? 1 : 2;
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
        const CuaThreadState *state = cua_thread_state(owner->waits, threads->pdata[i]);
        int score = 2 * go_interest(state) + (state->thread->id == draft->peer_thread);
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
}
