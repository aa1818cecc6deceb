/* Which thread a Go program is waiting for. */
#include "tracer/waits/state.h"

#include <string.h>

#include "tracer/plan/layout.h"

static gboolean is_go(CuaProcessState *owner)
{
    if (owner->runtime == CUA_RUNTIME_UNKNOWN) {
        CuaFile *file = cua_libraries_program(owner);
        /* Stripping leaves this section in. */
        gboolean found = file && cua_layout_find_section(file->elf, ".go.buildinfo").end != 0;
        owner->runtime = found ? CUA_RUNTIME_GO : CUA_RUNTIME_NATIVE;
        /* Go passes every wrapper by, so its guest would never see a sign of work. */
        if (found && owner->libraries)
            CUA_PUT(owner->waits->session->sink, PHASE, phase, .process = owner->process->id,
                    .phase = CUA_PHASE_MAIN, .time_ns = cua_now_ns());
    }
    return owner->runtime == CUA_RUNTIME_GO;
}

void cua_goroutines_judge(CuaProcessState *owner, CuaWaitDraft *draft)
{
    gboolean is_parked = !strcmp(draft->call, "futex");

    if (!(is_parked || strstr(draft->call, "epoll")) || !is_go(owner))
        return;
    gboolean on_network = draft->category == CUA_SOCKET || draft->category == CUA_DNS;
    if (!is_parked && (!draft->deadline_ns || on_network))
        return;
    draft->category = CUA_SLEEP;
    draft->flags &= ~CUA_WAIT_CONDITION;
    draft->pipe = 0;
    g_clear_pointer(&draft->target, g_free);
}

/* How likely it is that a thread of a Go program does the work that the program is waiting for. */
typedef enum { IDLE, POLLING, BLOCKED, REAPING, RUNNING } Interest;

static Interest go_interest(const CuaThreadState *state)
{
    const CuaWaitDraft *draft = &state->span.draft;
    if (state->thread->end_ns)
        return IDLE;
    if (!state->span.open || state->ran_ns > CUA_SAMPLE_PERIOD_NS / 4)
        return RUNNING;
    if (!draft->call || !strcmp(draft->call, "futex") || strstr(draft->call, "nanosleep"))
        return IDLE;
    return draft->category == CUA_CHILD   ? REAPING
           : strstr(draft->call, "epoll") ? POLLING
                                          : BLOCKED;
}

/* The most interesting thread above `interest`, or NULL. The present one wins a tie. */
static CuaThreadState *busiest(CuaProcessState *owner, guint32 present, Interest interest)
{
    const GPtrArray *threads = owner->process->threads;
    CuaThreadState *best = NULL;
    /* The first thread that the runtime starts is its monitor, which runs no goroutine. */
    for (guint i = 2; i < threads->len; i++) {
        CuaThreadState *state = cua_thread_state(owner->waits, threads->pdata[i]);
        Interest own = go_interest(state);
        if (own > interest || (best && own == interest && state->thread->id == present)) {
            best = state;
            interest = own;
        }
    }
    return best;
}

/* Go moves its work from thread to thread, and parks the main thread or has it poll whenever it has
 * none. That thread is then recorded as waiting for whichever one has the work. */
void cua_goroutines_follow(CuaProcessState *owner, guint64 now_ns)
{
    CuaThreadState *idle = cua_thread_state(owner->waits, cua_process_main_thread(owner->process));
    CuaWaitDraft *draft = &idle->span.draft;
    if (owner->runtime != CUA_RUNTIME_GO || !idle->span.open || idle->span.token || !draft->call)
        return;
    gboolean polls = strstr(draft->call, "epoll") != NULL;
    if (!polls && strcmp(draft->call, "futex") != 0)
        return;

    Interest interest = !polls ? IDLE : draft->watches_connection ? BLOCKED : POLLING;
    const CuaThreadState *best = busiest(owner, draft->peer_thread, interest);
    guint32 peer = best ? best->thread->id : polls ? 0 : draft->peer_thread;
    guint64 change_ns = now_ns - CUA_SAMPLE_PERIOD_NS / 2;
    if (peer != draft->peer_thread && draft->start_ns + CUA_SAMPLE_PERIOD_NS < change_ns) {
        cua_span_send_piece(idle, MIN(idle->span.seen_ns, change_ns));
        draft->flags &= ~CUA_WAIT_CONTINUED;
    }
    draft->peer_thread = peer;
}
