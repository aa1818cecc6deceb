#include "analyzer/timeline/spans.h"

#include "analyzer/timeline/pools.h"
#include "analyzer/timeline/stops.h"

/* A wait would have been recorded, and the sampler would have seen anything longer. So in a gap of
 * up to this length, as around fork, exec and exit, the thread ran or was ready to. */
#define SHORT_GAP_NS (50 * CUA_MS)
/* The parts of a continued wait are joined across this much. */
#define SEAM_NS (2 * CUA_MS)

/* The kernel's work on a process that has exited is in no total. It takes up to about this long,
 * and one more nanosecond for every so many bytes of its memory. */
#define TEARDOWN_NS (CUA_MS / 4)
enum { TEARDOWN_BYTES_PER_NS = 8 };

/* A thread's mixes: these two for time that no slice covers, then one for each slice. */
enum { SHORT_GAP, LONG_GAP, FIRST_SLICE };

static guint length(const GArray *array)
{
    return array ? array->len : 0;
}

#define DEFINE_ORDER(name, type, member)                                                           \
    static int name(const void *a, const void *b)                                                  \
    {                                                                                              \
        return CUA_COMPARE(((const type *)a)->member, ((const type *)b)->member);                  \
    }
DEFINE_ORDER(wait_order, CuaWait, start_ns)
DEFINE_ORDER(slice_order, CuaSlice, start_ns)
DEFINE_ORDER(load_order, CuaLoad, start_ns)
DEFINE_ORDER(phase_order, CuaPhase, time_ns)

static void sort(GArray *array, GCompareFunc order)
{
    /* Records nearly always come in order. */
    gsize size = length(array) > 1 ? g_array_get_element_size(array) : 0;
    for (guint i = 1; i < length(array); i++) {
        if (order(array->data + (i - 1) * size, array->data + i * size) > 0) {
            g_array_sort(array, order);
            return;
        }
    }
}

static void clip_wait(CuaWait *wait, guint64 from_ns, guint64 to_ns)
{
    guint64 end_ns = CLAMP(cua_wait_end_ns(wait), from_ns, to_ns);
    wait->start_ns = CLAMP(wait->start_ns, from_ns, end_ns);
    wait->duration_ns = end_ns - wait->start_ns;
    wait->cpu_ns = MIN(wait->cpu_ns, wait->duration_ns);
}

/* The last part knows how the wait ended, and so may know its category better. */
static gboolean join_wait(CuaWait *first, const CuaWait *next)
{
    if (!(next->flags & CUA_WAIT_CONTINUED) || next->start_ns - cua_wait_end_ns(first) > SEAM_NS)
        return FALSE;
    CuaWait joined = *next;
    joined.flags = (next->flags & ~CUA_WAIT_CONTINUED) | (first->flags & CUA_WAIT_CONTINUED);
    joined.start_ns = first->start_ns;
    joined.duration_ns = cua_wait_end_ns(next) - first->start_ns;
    joined.cpu_ns += first->cpu_ns;
    *first = joined;
    return TRUE;
}

/* Where two waits overlap, a timed one counts for more than a sampled one. */
static void tidy_waits(CuaTimelineThread *thread)
{
    if (!thread->waits)
        return;
    sort(thread->waits, wait_order);
    CuaWait *waits = (CuaWait *)thread->waits->data;
    guint kept = 0;
    for (guint i = 0; i < thread->waits->len; i++) {
        CuaWait wait = waits[i];
        clip_wait(&wait, thread->start_ns, thread->end_ns);
        CuaWait *last = kept ? &waits[kept - 1] : NULL;
        if (last && last->flags & ~wait.flags & CUA_WAIT_SAMPLED)
            clip_wait(last, last->start_ns, MAX(wait.start_ns, last->start_ns));
        if (last)
            clip_wait(&wait, cua_wait_end_ns(last), thread->end_ns);
        if ((last && join_wait(last, &wait)) || !wait.duration_ns)
            continue;
        if (last && !last->duration_ns)
            kept--;
        waits[kept++] = wait;
    }
    g_array_set_size(thread->waits, kept);
}

/* Fits a slice's figures into `free_ns`, its length less its waits. Run-queue delay gives way
 * first, because the kernel's count includes the delay at the end of each wait. */
static CuaMix mix_slice(const CuaSlice *slice, guint64 free_ns)
{
    CuaMix mix = {.sampled = slice->sampled != 0};
    if (!free_ns)
        return mix;
    double known_ns = 0;
    for (int i = 0; i < CUA_CATEGORY_COUNT; i++)
        known_ns += i == CUA_RUNQUEUE ? 0 : (double)slice->ns[i];
    double whole_ns = MAX(known_ns, (double)free_ns);
    double queued_ns = MIN((double)slice->ns[CUA_RUNQUEUE], whole_ns - known_ns);
    for (int i = 0; i < CUA_CATEGORY_COUNT; i++) {
        mix.shares[i] = (double)slice->ns[i] / whole_ns;
        mix.waits_per_ns[i] = (double)slice->counts[i] / (double)free_ns;
    }
    mix.shares[CUA_RUNQUEUE] = queued_ns / whole_ns;
    mix.shares[CUA_OTHER] += (whole_ns - known_ns - queued_ns) / whole_ns;
    return mix;
}

/* Where the cutting of one thread stands. */
typedef struct {
    CuaTimelineThread *thread;
    guint64 now_ns;
    guint64 until_ns; /* the next instant at which anything changes */
    guint wait, slice, load, phase, program;
} Cutter;

typedef enum { BEHIND, AROUND, AHEAD } Place;

/* Where a record lies from the present instant. Its next edge ends the present span. */
static Place place(Cutter *cutter, guint64 start_ns, guint64 end_ns)
{
    if (end_ns <= cutter->now_ns)
        return BEHIND;
    gboolean around = start_ns <= cutter->now_ns;
    cutter->until_ns = MIN(cutter->until_ns, around ? end_ns : start_ns);
    return around ? AROUND : AHEAD;
}

static const CuaWait *present_wait(Cutter *cutter)
{
    for (GArray *waits = cutter->thread->waits; cutter->wait < length(waits); cutter->wait++) {
        const CuaWait *wait = &g_array_index(waits, CuaWait, cutter->wait);
        Place where = place(cutter, wait->start_ns, cua_wait_end_ns(wait));
        if (where != BEHIND)
            return where == AROUND ? wait : NULL;
    }
    return NULL;
}

static const CuaLoad *present_load(Cutter *cutter)
{
    for (GArray *loads = cutter->thread->loads; cutter->load < length(loads); cutter->load++) {
        const CuaLoad *load = &g_array_index(loads, CuaLoad, cutter->load);
        Place where = place(cutter, load->start_ns, load->start_ns + load->duration_ns);
        if (where != BEHIND)
            return where == AROUND ? load : NULL;
    }
    return NULL;
}

/* Call it last, as the length of a gap depends on every other edge. */
static guint present_mix(Cutter *cutter)
{
    for (GArray *all = cutter->thread->slices; cutter->slice < length(all); cutter->slice++) {
        const CuaSlice *slice = &g_array_index(all, CuaSlice, cutter->slice);
        Place where = place(cutter, slice->start_ns, slice->end_ns);
        if (where == AROUND)
            return FIRST_SLICE + cutter->slice;
        if (where == AHEAD)
            break;
    }
    return cutter->until_ns - cutter->now_ns <= SHORT_GAP_NS ? SHORT_GAP : LONG_GAP;
}

static CuaPhaseKind present_phase(Cutter *cutter)
{
    GArray *phases = cutter->thread->process->phases;
    for (; cutter->phase < phases->len; cutter->phase++) {
        guint64 time_ns = g_array_index(phases, CuaPhase, cutter->phase).time_ns;
        if (place(cutter, time_ns, time_ns) == AHEAD)
            break;
    }
    return cutter->phase ? g_array_index(phases, CuaPhase, cutter->phase - 1).phase
                         : CUA_PHASE_MAIN;
}

static void stop_at_exec(Cutter *cutter)
{
    GArray *programs = cutter->thread->process->programs;
    for (; cutter->program < programs->len; cutter->program++) {
        guint64 time_ns = g_array_index(programs, CuaProgram, cutter->program).start_ns;
        if (place(cutter, time_ns, time_ns) == AHEAD)
            break;
    }
}

static CuaSpan cut_span(Cutter *cutter)
{
    CuaTimelineThread *thread = cutter->thread;
    cutter->until_ns = thread->end_ns;
    CuaSpan span = {.start_ns = cutter->now_ns};
    span.phase = present_phase(cutter);
    stop_at_exec(cutter);
    const CuaLoad *load = present_load(cutter);
    if (load) {
        span.module = load->module;
        span.estimated = load->estimated;
    }
    span.loading =
        load || (span.phase == CUA_PHASE_LOAD && thread == thread->process->threads->pdata[0]);
    span.wait = present_wait(cutter);
    if (!span.wait)
        span.mix = &thread->mixes[present_mix(cutter)];
    span.end_ns = cutter->now_ns = cutter->until_ns;
    return span;
}

/* What a process's records leave open. */
typedef struct {
    guint64 gap_ns[FIRST_SLICE];
    guint64 cpu_ns; /* that they do explain */
} Balance;

static void cut_thread(CuaTimelineThread *thread, Balance *balance)
{
    guint mix_count = FIRST_SLICE + length(thread->slices);
    g_free(thread->mixes);
    thread->mixes = g_new0(CuaMix, mix_count);
    g_autofree guint64 *free_ns = g_new0(guint64, mix_count);

    GArray *spans =
        g_array_sized_new(FALSE, FALSE, sizeof(CuaSpan),
                          mix_count + length(thread->waits) + 2 * length(thread->loads));
    for (Cutter cutter = {thread, .now_ns = thread->start_ns}; cutter.now_ns < thread->end_ns;) {
        CuaSpan span = cut_span(&cutter);
        if (span.mix)
            free_ns[span.mix - thread->mixes] += span.end_ns - span.start_ns;
        g_array_append_val(spans, span);
    }
    g_free(thread->spans);
    thread->span_count = spans->len;
    thread->spans = g_renew(CuaSpan, g_array_free(spans, FALSE), thread->span_count);

    for (guint i = 0; i < FIRST_SLICE; i++)
        balance->gap_ns[i] += free_ns[i];
    for (guint i = FIRST_SLICE; i < mix_count; i++) {
        const CuaSlice *slice = &g_array_index(thread->slices, CuaSlice, i - FIRST_SLICE);
        thread->mixes[i] = mix_slice(slice, free_ns[i]);
        balance->cpu_ns += slice->ns[CUA_CPU];
    }
    for (guint i = 0; i < length(thread->waits); i++)
        balance->cpu_ns += g_array_index(thread->waits, CuaWait, i).cpu_ns;
}

/* The CPU time in a process's totals that no record explains is spread over its gaps. */
static void mix_gaps(const CuaTimelineProcess *process, const Balance *balance,
                     CuaMix gaps[FIRST_SLICE])
{
    guint64 total_ns = process->exit.user_ns + process->exit.system_ns;
    guint64 spare_ns = total_ns - MIN(total_ns, balance->cpu_ns);
    if (!(process->exit.flags & CUA_EXIT_HAS_TOTALS))
        spare_ns = balance->gap_ns[SHORT_GAP];
    for (guint i = 0; i < FIRST_SLICE; i++) {
        guint64 cpu_ns = MIN(spare_ns, balance->gap_ns[i]);
        spare_ns -= cpu_ns;
        double share = cpu_ns ? (double)cpu_ns / (double)balance->gap_ns[i] : 0;
        gaps[i].shares[CUA_CPU] = share;
        gaps[i].shares[i == SHORT_GAP ? CUA_RUNQUEUE : CUA_OTHER] = 1 - share;
    }
}

guint64 cua_process_cpu_limit_ns(const CuaTimelineProcess *process)
{
    return process->exit.user_ns + process->exit.system_ns + TEARDOWN_NS +
           process->exit.max_rss_bytes / TEARDOWN_BYTES_PER_NS;
}

/* Nobody can read the CPU clock of a process that is gone, so its last slice counts as running
 * throughout. Where that goes beyond its totals, it or its parent was waiting for a core. */
static void correct_teardown(const CuaTimelineProcess *process, const Balance *balance)
{
    CuaTimelineThread *main = process->threads->len ? process->threads->pdata[0] : NULL;
    if (!main || !main->span_count || !(process->exit.flags & CUA_EXIT_HAS_TOTALS))
        return;
    const CuaSpan *last = &main->spans[main->span_count - 1];
    guint64 likely_ns = cua_process_cpu_limit_ns(process);
    if (last->phase != CUA_PHASE_EXIT || !last->mix || last->mix < main->mixes + FIRST_SLICE ||
        balance->cpu_ns <= likely_ns)
        return;
    CuaMix *mix = &main->mixes[last->mix - main->mixes];
    double excess = (double)(balance->cpu_ns - likely_ns) / (double)(last->end_ns - last->start_ns);
    excess = MIN(excess, mix->shares[CUA_CPU]);
    mix->shares[CUA_CPU] -= excess;
    mix->shares[CUA_RUNQUEUE] += excess;
}

static void classify(CuaSpan *span, gboolean has_waits)
{
    if (span->wait) {
        span->category = span->wait->category;
    } else if (!has_waits) {
        span->category = CUA_OTHER;
        span->mix = NULL;
    } else if (span->loading) {
        span->category = CUA_LOAD;
        span->queued = (float)span->mix->shares[CUA_RUNQUEUE];
        span->mix = NULL;
    } else {
        for (int i = 0; i < CUA_CATEGORY_COUNT; i++)
            if (span->mix->shares[i] > span->mix->shares[span->category])
                span->category = i;
    }
}

static void put_in_order(CuaTimelineProcess *process)
{
    sort(process->phases, phase_order);
    sort(process->stops, wait_order);
    for (guint i = 0; i < length(process->stops); i++)
        clip_wait(&g_array_index(process->stops, CuaWait, i), process->start_ns, process->end_ns);
    for (guint i = 0; i < process->threads->len; i++) {
        CuaTimelineThread *thread = process->threads->pdata[i];
        tidy_waits(thread);
        sort(thread->slices, slice_order);
        sort(thread->loads, load_order);
    }
    if (process->stops)
        cua_stops_insert(process);
}

void cua_spans_build(CuaTimelineProcess *process, gboolean has_waits)
{
    put_in_order(process);
    Balance balance = {0};
    for (guint i = 0; i < process->threads->len; i++)
        cut_thread(process->threads->pdata[i], &balance);
    correct_teardown(process, &balance);
    cua_pools_find(process);
    for (guint i = 0; i < process->threads->len; i++) {
        CuaTimelineThread *thread = process->threads->pdata[i];
        mix_gaps(process, &balance, thread->mixes);
        thread->whole = (CuaBreakdown){0};
        for (guint j = 0; j < thread->span_count; j++) {
            classify(&thread->spans[j], has_waits);
            cua_span_measure(&thread->spans[j], 0, G_MAXUINT64, &thread->whole);
        }
    }
}

guint cua_thread_find_span(const CuaTimelineThread *thread, guint64 time_ns)
{
    guint low = 0, high = time_ns > thread->start_ns ? thread->span_count : 0;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (thread->spans[middle].end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Takes a share of `whole_ns` out of `left_ns`. */
static guint64 take(guint64 *left_ns, guint64 whole_ns, double share)
{
    double exact_ns = (double)whole_ns * share + 0.5;
    guint64 part_ns = exact_ns < (double)*left_ns ? (guint64)exact_ns : *left_ns;
    *left_ns -= part_ns;
    return part_ns;
}

void cua_span_measure(const CuaSpan *span, guint64 from_ns, guint64 to_ns, CuaBreakdown *sum)
{
    from_ns = MAX(from_ns, span->start_ns);
    to_ns = MIN(to_ns, span->end_ns);
    if (from_ns >= to_ns)
        return;
    guint64 whole_ns = to_ns - from_ns, left_ns = whole_ns;
    if (span->mix) {
        for (int i = 0; i < CUA_CATEGORY_COUNT; i++)
            if (i != span->category && span->mix->shares[i] > 0)
                sum->ns[i] += take(&left_ns, whole_ns, span->mix->shares[i]);
    } else if (span->wait && span->wait->cpu_ns) {
        double share = (double)span->wait->cpu_ns / (double)span->wait->duration_ns;
        sum->ns[span->loading ? CUA_LOAD : CUA_CPU] += take(&left_ns, whole_ns, share);
    }
    sum->ns[span->category] += left_ns;
}

void cua_thread_measure(const CuaTimelineThread *thread, guint64 from_ns, guint64 to_ns,
                        CuaBreakdown *sum)
{
    if (from_ns <= thread->start_ns && to_ns >= thread->end_ns) {
        cua_breakdown_add(sum, &thread->whole);
        return;
    }
    for (guint i = cua_thread_find_span(thread, from_ns);
         i < thread->span_count && thread->spans[i].start_ns < to_ns; i++)
        cua_span_measure(&thread->spans[i], from_ns, to_ns, sum);
}
