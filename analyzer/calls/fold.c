/* A replay runs over the incoming steps. When a call closes that is long enough, the entries that
 * were held back around it go out, then the call itself. Before each step that goes out, a FOLDED
 * step makes up for what was left out since the last, so a replay downstream does the same sums. */
#include "analyzer/calls/fold.h"

#include "analyzer/calls/replay_loop.h"
#include "analyzer/calls/sums.h"

enum {
    BATCH_STEPS = 4096,
    MAX_STEPS_TOGETHER = 2 + 1 + CUA_ARGUMENT_COUNT + 1, /* FOLDED, then an entry in full */
    MAX_CELLS = 1 << 16,
    FLUSHES_PER_SECOND = 20,
};

/* The folded calls of one site and thread. */
typedef struct {
    CuaFolded where;
    CuaCallSums sums;
} Cell;

typedef struct {
    guint32 id;
    guint32 sent_depth; /* how many of its open calls have gone out */
    guint64 sent_debt_ps;
    GArray *folded_ns; /* by level: the time in folded calls, not yet sent, of the call there */
    GHashTable *cells; /* by site */
} Thread;

struct CuaFold {
    CuaSink sink;
    CuaSink *out;
    guint64 min_duration_ns;
    gboolean took_over; /* so downstream has calls open that the replay here never saw */
    CuaReplay *replay;
    GHashTable *threads;
    Thread *current;
    GPtrArray *recent_cells; /* by site: that of the thread which called there last */
    guint cell_count;
    guint64 flushes;
    guint64 flushes_per_sending;
    CuaSumsQueue queue;
    guint step_count;
    CuaStep steps[BATCH_STEPS];
};

static void send_steps(CuaFold *fold)
{
    if (fold->step_count)
        CUA_PUT(fold->out, CALLS, calls, fold->current->id, fold->step_count, fold->steps);
    fold->step_count = 0;
}

static void add_step(CuaFold *fold, CuaStepKind kind, guint32 site, guint64 value)
{
    fold->steps[fold->step_count++] = (CuaStep){value, site, kind};
}

static guint64 *folded_ns_at(Thread *thread, guint32 level)
{
    if (G_UNLIKELY(level >= thread->folded_ns->len))
        g_array_set_size(thread->folded_ns, level + 1);
    return &g_array_index(thread->folded_ns, guint64, level);
}

/* Brings downstream up to a moment when the thread's debt was `debt_ps`, and leaves room for the
 * step of that moment. */
static void catch_up(CuaFold *fold, guint64 debt_ps)
{
    if (fold->step_count + MAX_STEPS_TOGETHER > BATCH_STEPS)
        send_steps(fold);
    Thread *thread = fold->current;
    guint64 *folded_ns = folded_ns_at(thread, thread->sent_depth);
    if (!*folded_ns && debt_ps == thread->sent_debt_ps)
        return;
    add_step(fold, CUA_STEP_FOLDED, 0, *folded_ns);
    add_step(fold, CUA_STEP_DETAIL, 0, debt_ps - thread->sent_debt_ps);
    *folded_ns = 0;
    thread->sent_debt_ps = debt_ps;
}

static void send_entry(CuaFold *fold, const CuaReplayFrame *frame, const CuaReplayDetails *details)
{
    catch_up(fold, frame->debt_ps);
    fold->current->sent_depth++;
    if (frame->flags & CUA_CALL_RESUMED) {
        add_step(fold, CUA_STEP_RESUME, frame->site, frame->start_ns);
        add_step(fold, CUA_STEP_DETAIL, 0, details->entered_ago_ns);
        add_step(fold, CUA_STEP_DETAIL, 0, details->left_ago_ns);
        return;
    }
    add_step(fold, CUA_STEP_ENTER, frame->site, frame->start_ns);
    if (!(frame->flags & CUA_CALL_HAS_DETAILS))
        return;
    for (int i = 0; details->has_arguments && i < CUA_ARGUMENT_COUNT; i++)
        add_step(fold, CUA_STEP_DETAIL, 0, details->arguments[i]);
    if (details->stack)
        add_step(fold, CUA_STEP_STACK, 0, details->stack);
}

/* Takes a copy, so that the caller's can stay in registers. */
static G_NO_INLINE void send_call(CuaFold *fold, CuaCall call)
{
    Thread *thread = fold->current;
    const CuaReplayThread *replayed = fold->replay->current;
    for (guint32 level = thread->sent_depth + 1; level <= call.depth; level++)
        send_entry(fold, &replayed->frames[level], &replayed->details[level]);
    if (thread->sent_depth == call.depth) {
        CuaReplayFrame own = {.start_ns = call.start_ns,
                              .debt_ps = call.start_debt_ps,
                              .site = call.site,
                              .flags = call.flags};
        send_entry(fold, &own, &replayed->details[call.depth + 1]);
    }
    catch_up(fold, call.end_debt_ps);
    if (call.flags & CUA_CALL_HAS_RESULT)
        add_step(fold, CUA_STEP_DETAIL, 0, call.result);
    add_step(fold, call.flags & CUA_CALL_UNFINISHED ? CUA_STEP_LEAVE : CUA_STEP_RETURN, 0,
             call.end_ns);
    thread->sent_depth--;
    thread->sent_debt_ps +=
        g_array_index(fold->replay->sites, CuaReplaySite, call.site).cost->total_ps;
}

static G_NO_INLINE Cell *find_cell(CuaFold *fold, guint32 site, guint64 start_ns)
{
    Thread *thread = fold->current;
    Cell *cell = g_hash_table_lookup(thread->cells, GUINT_TO_POINTER(site));
    if (!cell) {
        cell = g_new(Cell, 1);
        cell->where = (CuaFolded){
            .thread = thread->id, .site = site, .enclosed = fold->took_over, .start_ns = start_ns};
        cell->sums = CUA_SUMS_EMPTY;
        g_hash_table_insert(thread->cells, GUINT_TO_POINTER(site), cell);
        fold->cell_count++;
    }
    fold->recent_cells->pdata[site] = cell;
    return cell;
}

G_ALWAYS_INLINE static inline void close_call(void *data, const CuaCall *call)
{
    CuaFold *fold = data;
    Thread *thread = fold->current;
    if (G_UNLIKELY(call->latency_ns >= fold->min_duration_ns || call->depth < thread->sent_depth)) {
        send_call(fold, *call);
        return;
    }
    guint64 *folded_ns = folded_ns_at(thread, call->depth + 1);
    folded_ns[0] = 0;
    folded_ns[-1] += call->duration_ns;

    Cell *cell = fold->recent_cells->pdata[call->site];
    if (G_UNLIKELY(!cell || cell->where.thread != call->thread))
        cell = find_cell(fold, call->site, call->start_ns);
    cell->where.time_ns = call->end_ns;
    cua_sums_enqueue(&fold->queue, &cell->sums, call);
}

static void close_any_call(void *data, const CuaCall *call)
{
    close_call(data, call);
}

static void free_cell(void *data)
{
    Cell *cell = data;
    cua_histogram_clear(&cell->sums.histogram);
    g_free(cell);
}

static void free_thread(void *data)
{
    Thread *thread = data;
    g_array_unref(thread->folded_ns);
    g_hash_table_unref(thread->cells);
    g_free(thread);
}

static void select_thread(CuaFold *fold, guint32 id)
{
    cua_replay_select(fold->replay, id);
    fold->current = g_hash_table_lookup(fold->threads, GUINT_TO_POINTER(id));
    if (fold->current)
        return;
    fold->current = g_new(Thread, 1);
    *fold->current = (Thread){.id = id,
                              .folded_ns = g_array_new(FALSE, TRUE, sizeof(guint64)),
                              .cells = g_hash_table_new_full(NULL, NULL, NULL, free_cell)};
    g_hash_table_insert(fold->threads, GUINT_TO_POINTER(id), fold->current);
}

/* Sends all that can be said of the current thread, short of the entries that are held back. */
static void send_sums(CuaFold *fold)
{
    Thread *thread = fold->current;
    const CuaReplayThread *replayed = fold->replay->current;
    gboolean holds_entries = replayed->depth > thread->sent_depth;
    catch_up(fold,
             holds_entries ? replayed->frames[thread->sent_depth + 1].debt_ps : replayed->debt_ps);
    send_steps(fold);

    GHashTableIter cells;
    g_hash_table_iter_init(&cells, thread->cells);
    for (void *value; g_hash_table_iter_next(&cells, NULL, &value);) {
        Cell *cell = value;
        cua_sums_put_folded(&cell->sums, &cell->where, fold->out);
        fold->recent_cells->pdata[cell->where.site] = NULL;
        fold->cell_count--;
    }
    g_hash_table_remove_all(thread->cells);
}

static void send_all_sums(CuaFold *fold)
{
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, fold->threads);
    for (void *id; g_hash_table_iter_next(&threads, &id, NULL);) {
        select_thread(fold, GPOINTER_TO_UINT(id));
        send_sums(fold);
    }
}

/* Passes on the end of a call whose entry went out before folding began. */
static const CuaStep *pass_old_return(CuaFold *fold, const CuaStep *step)
{
    send_sums(fold);
    guint32 count = step->kind == CUA_STEP_DETAIL ? 2 : 1;
    CUA_PUT(fold->out, CALLS, calls, fold->current->id, count, step);
    return step + count;
}

static void fold_calls(CuaFold *fold, const CuaCalls *calls)
{
    select_thread(fold, calls->thread);
    const CuaStep *end = calls->steps + calls->count;
    for (const CuaStep *step = calls->steps; step < end;) {
        step = cua_replay_run(fold->replay, step, end, TRUE, close_call);
        cua_sums_drain(&fold->queue);
        if (step < end)
            step = pass_old_return(fold, step);
    }
    send_steps(fold);
    if (fold->cell_count > MAX_CELLS)
        send_all_sums(fold);
}

static void end_thread(CuaFold *fold, guint32 id)
{
    if (!g_hash_table_contains(fold->threads, GUINT_TO_POINTER(id)))
        return;
    select_thread(fold, id);
    send_sums(fold);
    g_hash_table_remove(fold->threads, GUINT_TO_POINTER(id));
    fold->current = NULL;
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaFold *fold = (CuaFold *)sink;
    if (event->kind == CUA_EVENT_CALLS) {
        if (fold->min_duration_ns)
            fold_calls(fold, &event->calls);
        else
            fold->out->put(fold->out, event);
        return;
    }
    if (event->kind == CUA_EVENT_THREAD_END)
        end_thread(fold, event->thread_end.thread);
    if (event->kind == CUA_EVENT_SITE && event->site.id >= fold->recent_cells->len)
        g_ptr_array_set_size(fold->recent_cells, (int)event->site.id + 1);
    fold->replay->sink.put(&fold->replay->sink, event);
    fold->out->put(fold->out, event);
}

static void flush(CuaSink *sink)
{
    CuaFold *fold = (CuaFold *)sink;
    if (++fold->flushes >= fold->flushes_per_sending) {
        send_all_sums(fold);
        fold->flushes = 0;
        /* The trace is already too large, so from here it grows with the logarithm of the time. */
        if (fold->min_duration_ns == G_MAXUINT64)
            fold->flushes_per_sending *= 2;
    }
    cua_sink_flush(fold->out);
}

void cua_fold_everything(CuaFold *fold)
{
    if (fold->min_duration_ns == G_MAXUINT64)
        return;
    fold->took_over = fold->min_duration_ns == 0;
    fold->min_duration_ns = G_MAXUINT64;
    CUA_PUT(fold->out, NOTE, note, .kind = CUA_NOTE_FOLDED,
            .text = "The trace reached --max-size, so later calls were only counted and summed. To "
                    "keep them, raise it, or leave out short calls with --min-duration.");
}

CuaFold *cua_fold_new(CuaSink *out, guint64 min_duration_ns)
{
    CuaFold *fold = g_new0(CuaFold, 1);
    fold->sink = (CuaSink){put, flush};
    fold->out = out;
    fold->min_duration_ns = min_duration_ns;
    fold->replay = cua_replay_new(&(CuaReplayHandlers){.closed = close_any_call}, fold, NULL);
    fold->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    fold->recent_cells = g_ptr_array_new();
    fold->flushes_per_sending = FLUSHES_PER_SECOND;
    fold->queue.end = fold->queue.calls;
    return fold;
}

void cua_fold_free(CuaFold *fold)
{
    cua_replay_free(fold->replay);
    g_hash_table_unref(fold->threads);
    g_ptr_array_unref(fold->recent_cells);
    g_free(fold);
}

CuaSink *cua_fold_sink(CuaFold *fold)
{
    return &fold->sink;
}
