/* Turns readings of a thread's counters into SLICE, WAIT and SHORT_WAITS records.
 *
 * The CPU clock says how long a thread was off its core since the last reading, but not why. That
 * time is shared out from the surest explanation to the least sure, and each gets at most the wall
 * time that was measured for it. So a read from the page cache ends up as CPU time. */
#include "tracer/waits/state.h"

#include <string.h>

/* The kernel brings the CPU time of a running thread up to date only at its timer tick. */
#define TICK_NS (10 * CUA_MS)
/* Below this, time off the core is not worth a look at /proc. */
#define NOISE_NS (500 * CUA_US)

typedef struct {
    guint32 function;
    CuaCategory category;
    guint64 ns;
} FunctionShort;

void cua_draft_clear(CuaWaitDraft *draft)
{
    g_free(draft->target);
    g_free(draft->site);
    g_clear_pointer(&draft->functions, g_array_unref);
    memset(draft, 0, sizeof *draft);
}

void cua_ledger_take_sums(const CuaThreadState *state, const CuaSums *sums, CuaShortTime *shorts)
{
    for (int category = CUA_SLEEP; category < CUA_CATEGORY_COUNT; category++) {
        shorts->ns[category] =
            cua_clock_span_ns(&state->waits->session->clock, sums->ticks[category]);
        shorts->counts[category] = sums->counts[category];
    }
}

static void add_function(GArray **functions, guint32 function)
{
    if (!*functions)
        *functions = g_array_new(FALSE, FALSE, sizeof(guint32));
    for (guint i = (*functions)->len; i--;)
        if (g_array_index(*functions, guint32, i) == function)
            return;
    g_array_append_val(*functions, function);
}

GArray *cua_ledger_functions(const CuaThreadState *state, guint64 start_ns)
{
    const CuaCallStack *calls = &state->thread->calls;
    const CuaCatalog *catalog = state->waits->session->catalog;
    GArray *functions = NULL;
    for (guint32 i = 1; calls->frames && i < calls->capacity; i++) {
        /* A probed function that the wrapper called has returned by now, but its frame remains. */
        if (i > calls->depth &&
            (calls->frames[i].start_ns < start_ns || calls->frames[i].start_ns > calls->last_ns))
            break;
        if (calls->frames[i].site)
            add_function(&functions, cua_catalog_function_of_site(catalog, calls->frames[i].site));
    }
    return functions;
}

static void add_function_short(CuaThreadState *state, guint32 function, CuaCategory category,
                               guint64 ns)
{
    if (!state->function_shorts)
        state->function_shorts = g_array_new(FALSE, FALSE, sizeof(FunctionShort));
    for (guint i = state->function_shorts->len; i--;) {
        FunctionShort *known = &g_array_index(state->function_shorts, FunctionShort, i);
        if (known->function == function && known->category == category) {
            known->ns += ns;
            return;
        }
    }
    g_array_append_vals(state->function_shorts, &(FunctionShort){function, category, ns}, 1);
}

static void add_function_shorts(CuaThreadState *state, const GArray *functions,
                                CuaCategory category, guint64 ns)
{
    for (guint i = 0; functions && i < functions->len; i++)
        add_function_short(state, g_array_index(functions, guint32, i), category, ns);
}

void cua_ledger_short_wait(CuaThreadState *state, CuaCategory category, guint64 start_ns,
                           guint64 end_ns)
{
    g_autoptr(GArray) functions = cua_ledger_functions(state, start_ns);
    add_function_shorts(state, functions, category, cua_less(end_ns, start_ns));
}

/* Each function gets the share of its calls' wall time that turned out to be blocking. */
static void send_function_shorts(CuaThreadState *state, const CuaSlice *slice,
                                 const CuaShortTime *shorts)
{
    for (guint i = 0; state->function_shorts && i < state->function_shorts->len; i++) {
        const FunctionShort *sum = &g_array_index(state->function_shorts, FunctionShort, i);
        double measured = (double)MAX(shorts->ns[sum->category], sum->ns);
        double share = MIN(1.0, (double)slice->ns[sum->category] / MAX(measured, 1.0));
        guint64 total_ns = (guint64)((double)sum->ns * share);
        if (total_ns)
            CUA_PUT(state->waits->session->sink, SHORT_WAITS, short_waits, .thread = slice->thread,
                    .function = sum->function, .category = sum->category, .time_ns = slice->end_ns,
                    .total_ns = total_ns);
    }
    if (state->function_shorts)
        g_array_set_size(state->function_shorts, 0);
}

void cua_ledger_release_held(CuaThreadState *state)
{
    if (!state->holds)
        return;
    state->holds = FALSE;
    g_queue_unlink(&state->waits->holding, &state->holding_link);

    CuaWaitDraft *draft = &state->held;
    cua_pipes_find_peer(state);
    CuaIds functions = {0};
    if (draft->functions)
        functions = (CuaIds){(const guint32 *)draft->functions->data, draft->functions->len};
    CUA_PUT(cua_thread_sink(state), WAIT, wait, .thread = state->thread->id,
            .category = draft->category, .flags = draft->flags, .start_ns = draft->start_ns,
            .duration_ns = draft->end_ns - draft->start_ns, .cpu_ns = draft->cpu_ns,
            .peer_process = draft->peer_process, .peer_thread = draft->peer_thread,
            .stack = draft->stack, .call = draft->call ?: "", .target = draft->target ?: "",
            .site = draft->site ?: "", .functions = functions);
    cua_draft_clear(draft);
}

static void hold(CuaThreadState *state, const CuaWaitDraft *draft)
{
    cua_ledger_release_held(state);
    state->held = *draft;
    state->held.target = g_strdup(draft->target);
    state->held.site = g_strdup(draft->site);
    state->held.functions = draft->functions ? g_array_ref(draft->functions) : NULL;
    state->holds = TRUE;
    g_queue_push_tail_link(&state->waits->holding, &state->holding_link);
}

/* The sharing out of one stretch of time. */
typedef struct {
    CuaThreadState *state;
    const CuaReading *reading;
    CuaShortTime shorts;
    guint64 off_ns; /* off the core, and not explained yet */
    CuaSlice slice;
} Account;

static void assign(Account *account, CuaCategory category, guint64 ns)
{
    ns = MIN(ns, account->off_ns);
    account->slice.ns[category] += ns;
    account->off_ns -= ns;
}

/* Gives the categories their measured time, or equal shares of it if too little is left. */
static void assign_shorts(Account *account, guint category_mask)
{
    double measured = 0;
    for (int category = 0; category < CUA_CATEGORY_COUNT; category++)
        if (category_mask >> category & 1)
            measured += (double)account->shorts.ns[category];
    double share = MIN(1.0, (double)account->off_ns / MAX(measured, 1.0));
    for (int category = 0; category < CUA_CATEGORY_COUNT; category++) {
        if (!(category_mask >> category & 1))
            continue;
        assign(account, category, (guint64)((double)account->shorts.ns[category] * share));
        if (account->slice.ns[category])
            account->slice.counts[category] = account->shorts.counts[category];
    }
}

static gboolean never_blocked(const CuaThreadState *state, const CuaReading *reading)
{
    return reading->kind == CUA_READING_GUEST && reading->blocks == state->ledger.blocks;
}

/* At most how much of the time off the core was spent waiting for one. */
static guint64 queue_budget(Account *account)
{
    CuaReading *ledger = &account->state->ledger;
    const CuaReading *reading = account->reading;
    CuaReading sampled = *reading;
    if (reading->kind == CUA_READING_BLIND)
        return 0;
    if (reading->kind == CUA_READING_GUEST) {
        guint64 preemptions = cua_less(reading->preemptions, ledger->preemptions);
        guint64 blocks = cua_less(reading->blocks, ledger->blocks);
        if (!preemptions)
            return 0;
        if (account->off_ns < NOISE_NS || !cua_sampler_read(account->state, &sampled))
            return (guint64)((double)account->off_ns /
                             (1.0 + (double)blocks / (double)preemptions));
    }
    /* Delays on waking from long waits are part of those waits, and must not pile up here. */
    guint64 span_ns = cua_less(sampled.time_ns, ledger->time_ns);
    ledger->queue_ns = MAX(ledger->queue_ns, cua_less(sampled.queue_ns, span_ns));
    return cua_less(sampled.queue_ns, ledger->queue_ns);
}

static gboolean assign_by_hints(Account *account)
{
    CuaThreadState *state = account->state;
    const CuaReading *reading = account->reading;
    guint64 total = 0;
    for (int category = 0; category < CUA_CATEGORY_COUNT; category++)
        total += state->hints[category];
    guint64 blocks = reading->kind == CUA_READING_GUEST
                         ? cua_less(reading->blocks, state->ledger.blocks)
                         : cua_less(reading->runs, state->ledger.runs);
    guint64 off_ns = account->off_ns;
    g_autoptr(GArray) functions = total ? cua_ledger_functions(state, G_MAXUINT64) : NULL;
    for (int category = 0; total && category < CUA_CATEGORY_COUNT; category++) {
        if (!state->hints[category])
            continue;
        guint64 ns = off_ns * state->hints[category] / total;
        assign(account, category, ns);
        account->slice.counts[category] += blocks * state->hints[category] / total;
        account->slice.sampled = TRUE;
        account->shorts.ns[category] += ns;
        add_function_shorts(state, functions, category, ns);
    }
    return total != 0;
}

/* What neither a wrapper nor the run queue explains. */
static void assign_rest(Account *account)
{
    CuaThreadState *state = account->state;
    const CuaReading *reading = account->reading;
    if (!account->off_ns || assign_by_hints(account))
        return;
    if (reading->kind == CUA_READING_SAMPLED && !state->exact) {
        /* The next reading will have this CPU time, and the ledger is then ahead by as much. */
        if (state->ledger.cpu_ns <= reading->cpu_ns)
            assign(account, CUA_CPU, TICK_NS / 2);
        assign(account, CUA_RUNQUEUE, state->running_looks > 1 ? account->off_ns : TICK_NS);
    } else if (reading->kind == CUA_READING_GUEST) {
        if (reading->major_faults > state->ledger.major_faults)
            assign(account, CUA_FILE, account->off_ns);
        gboolean preempted = reading->preemptions > state->ledger.preemptions;
        assign(account, CUA_RUNQUEUE, preempted ? account->off_ns : TICK_NS / 2);
    }
    assign(account, state->exact ? CUA_OTHER : state->last_hint, account->off_ns);
}

static void explain(Account *account)
{
    enum {
        ALWAYS_BLOCK = 1 << CUA_SLEEP | 1 << CUA_CHILD | 1 << CUA_DNS | 1 << CUA_LOCK,
        OFTEN_BLOCK = 1 << CUA_PIPE | 1 << CUA_SOCKET | 1 << CUA_TERMINAL | 1 << CUA_OTHER,
    };
    if (never_blocked(account->state, account->reading)) {
        assign(account, CUA_RUNQUEUE, account->off_ns);
        return;
    }
    assign_shorts(account, ALWAYS_BLOCK);
    assign(account, CUA_RUNQUEUE, queue_budget(account));
    assign_shorts(account, OFTEN_BLOCK);
    assign_shorts(account, 1 << CUA_FILE);
    assign_rest(account);
}

/* The CPU time within `span_ns`, of which `call_ns` went to a long call. */
static guint64 cpu_time(Account *account, guint64 span_ns, guint64 call_ns)
{
    CuaReading *ledger = &account->state->ledger;
    const CuaReading *reading = account->reading;
    if (reading->kind == CUA_READING_BLIND) {
        guint64 cpu_ns = span_ns - call_ns;
        for (int category = 0; category < CUA_CATEGORY_COUNT; category++)
            if (category != CUA_FILE)
                cpu_ns = cua_less(cpu_ns, account->shorts.ns[category]);
        return cpu_ns;
    }
    /* An exec from another thread puts that thread's clock in the place of this one's. */
    ledger->cpu_ns = CLAMP(ledger->cpu_ns, cua_less(reading->cpu_ns, span_ns + TICK_NS),
                           reading->cpu_ns + TICK_NS);
    return MIN(cua_less(reading->cpu_ns, ledger->cpu_ns), span_ns);
}

static gboolean is_real_wait(const Account *account, const CuaWaitDraft *draft, guint64 call_ns)
{
    if (draft->flags & CUA_WAIT_CONTINUED)
        return TRUE;
    if (!call_ns || never_blocked(account->state, account->reading))
        return FALSE;
    guint64 least_ns = MIN(account->state->waits->session->options.threshold_ns, call_ns) / 2;
    return draft->category == CUA_CHILD || account->off_ns >= least_ns;
}

static void move_ledger(const Account *account, guint64 end_ns, guint64 call_cpu_ns)
{
    CuaThreadState *state = account->state;
    CuaReading *ledger = &state->ledger;
    const CuaReading *reading = account->reading;
    ledger->time_ns = end_ns;
    ledger->cpu_ns += account->slice.ns[CUA_CPU] + call_cpu_ns;
    ledger->queue_ns += account->slice.ns[CUA_RUNQUEUE];
    ledger->shorts = reading->shorts;
    if (reading->kind == CUA_READING_SAMPLED) {
        ledger->runs = reading->runs;
    } else if (reading->kind == CUA_READING_GUEST) {
        ledger->runs = reading->blocks + reading->preemptions;
        ledger->blocks = reading->blocks;
        ledger->preemptions = reading->preemptions;
        ledger->major_faults = reading->major_faults;
    }
    memset(state->hints, 0, sizeof state->hints);
    state->running_looks = 0;
}

gboolean cua_ledger_advance(CuaThreadState *state, const CuaReading *reading, CuaWaitDraft *draft)
{
    const CuaReading *ledger = &state->ledger;
    guint64 start_ns = ledger->time_ns;
    guint64 end_ns = MAX(draft ? draft->end_ns : reading->time_ns, start_ns);
    guint64 call_ns = draft ? end_ns - CLAMP(draft->start_ns, start_ns, end_ns) : 0;
    Account account = {.state = state, .reading = reading};
    for (int category = 0; category < CUA_CATEGORY_COUNT; category++) {
        CuaShortTime *shorts = &account.shorts;
        shorts->ns[category] = cua_less(reading->shorts.ns[category], ledger->shorts.ns[category]);
        shorts->counts[category] =
            cua_less(reading->shorts.counts[category], ledger->shorts.counts[category]);
    }
    guint64 cpu_ns = cpu_time(&account, end_ns - start_ns, call_ns);
    account.off_ns = end_ns - start_ns - cpu_ns;

    gboolean is_wait = draft && is_real_wait(&account, draft, call_ns);
    if (draft && !is_wait) {
        account.shorts.ns[draft->category] += call_ns;
        account.shorts.counts[draft->category]++;
        add_function_shorts(state, draft->functions, draft->category, call_ns);
        call_ns = 0;
    }
    guint64 call_cpu_ns = cua_less(call_ns, account.off_ns);
    account.off_ns = cua_less(account.off_ns, call_ns);
    account.slice = (CuaSlice){
        .thread = state->thread->id,
        .sampled = !state->thread->feed && !state->exact,
        .start_ns = start_ns,
        .end_ns = end_ns - call_ns,
        .ns[CUA_CPU] = cpu_ns - call_cpu_ns,
    };
    explain(&account);
    if (account.slice.end_ns > start_ns) {
        CuaSink *sink = cua_thread_sink(state);
        sink->put(sink, &(CuaEvent){.kind = CUA_EVENT_SLICE, .slice = account.slice});
        send_function_shorts(state, &account.slice, &account.shorts);
    }
    move_ledger(&account, end_ns, call_cpu_ns);

    if (is_wait) {
        draft->start_ns = end_ns - call_ns;
        draft->end_ns = end_ns;
        draft->cpu_ns = call_cpu_ns;
        hold(state, draft);
    }
    return is_wait;
}
