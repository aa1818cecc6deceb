#include "analyzer/report/verdict.h"

#include "analyzer/report/words.h"
#include "analyzer/text.h"

/* Time of one category, and the hot spots that explain the most of it, summed as one. */
typedef struct {
    CuaCategory category;
    guint64 total_ns;
    CuaHotspot cause;    /* without a thread if there is none */
    guint other_targets; /* how many more targets `cause` stands for */
    gboolean is_stop;    /* it is only the part of CUA_OTHER in which the job was stopped */
} Charge;

/* A thread that waits for a core would run, so both count as CPU time. */
static CuaCategory family(CuaCategory category)
{
    return category == CUA_RUNQUEUE ? CUA_CPU : category;
}

static gboolean same_place(const CuaHotspot *a, const CuaHotspot *b)
{
    return family(a->category) == family(b->category) && a->critical == b->critical &&
           a->command == b->command && g_str_equal(a->site, b->site) && a->function == b->function;
}

static void absorb(CuaHotspot *sum, const CuaHotspot *part)
{
    sum->total_ns += part->total_ns;
    sum->estimated_ns += part->estimated_ns;
    sum->max_ns = MAX(sum->max_ns, part->max_ns);
    sum->timeouts += part->timeouts;
    sum->processes = MAX(sum->processes, part->processes);
    sum->count = sum->category > CUA_LOAD ? sum->count + part->count : sum->processes;
}

/* Hot spots are split by phase and by target. The cause is not split by phase, nor by target where
 * one place waits on many, as a loop over files does. */
static void find_cause(Charge *charge, const GPtrArray *hotspots, gboolean critical)
{
    CuaHotspot all_targets = {0};
    guint other_targets = 0;
    for (guint i = 0; i < hotspots->len; i++) {
        const CuaHotspot *hotspot = hotspots->pdata[i];
        if (family(hotspot->category) != family(charge->category) || hotspot->critical != critical)
            continue;
        if (!charge->cause.thread) {
            charge->cause = all_targets = *hotspot;
        } else if (same_place(hotspot, &charge->cause)) {
            absorb(&all_targets, hotspot);
            if (hotspot->target == charge->cause.target)
                absorb(&charge->cause, hotspot);
            else
                other_targets++;
        }
    }
    if (charge->cause.total_ns < all_targets.total_ns / 3) {
        charge->cause = all_targets;
        charge->other_targets = other_targets;
    }
}

static void narrow_to_stops(Charge *charge, const GPtrArray *hotspots)
{
    guint64 stopped_ns = 0;
    for (guint i = 0; i < hotspots->len; i++) {
        const CuaHotspot *hotspot = hotspots->pdata[i];
        stopped_ns += hotspot->critical && cua_hotspot_is_stop(hotspot) ? hotspot->total_ns : 0;
    }
    charge->is_stop = stopped_ns > charge->total_ns / 2;
    if (charge->is_stop)
        charge->total_ns = stopped_ns;
}

/* The largest category on the path that the user asked about, apart from those in `skipped`. */
static Charge largest_charge(const CuaFindings *findings, guint32 skipped)
{
    CuaBreakdown families = {0};
    for (CuaCategory i = 0; i < CUA_CATEGORY_COUNT; i++)
        if ((!findings->categories || findings->categories & 1U << i) &&
            !(skipped & 1U << family(i)))
            families.ns[family(i)] += findings->breakdown.ns[i];
    Charge charge = {.category = cua_breakdown_largest(&families)};
    charge.total_ns = families.ns[charge.category];
    if (charge.category == CUA_CPU && findings->categories &&
        !(findings->categories & 1U << CUA_CPU))
        charge.category = CUA_RUNQUEUE;
    find_cause(&charge, findings->hotspots, TRUE);
    if (charge.category == CUA_OTHER)
        narrow_to_stops(&charge, findings->hotspots);
    return charge;
}

guint64 cua_api_ready_ns(const CuaApi *api)
{
    guint64 waits_ns = 0;
    for (CuaCategory i = 0; i < CUA_CATEGORY_COUNT; i++)
        waits_ns += family(i) == CUA_CPU ? 0 : api->waits[i];
    return api->total_ns - MIN(api->total_ns, waits_ns);
}

static guint64 api_time_ns(const CuaApi *api, CuaCategory category)
{
    return family(category) == CUA_CPU ? cua_api_ready_ns(api) : api->waits[category];
}

static guint64 family_ns(const CuaTimelineThread *thread, guint64 from_ns, guint64 to_ns,
                         CuaCategory category)
{
    CuaBreakdown sum = {0};
    cua_thread_measure(thread, from_ns, to_ns, &sum);
    return family(category) == CUA_CPU ? sum.ns[CUA_CPU] + sum.ns[CUA_RUNQUEUE] : sum.ns[category];
}

/* The most time of a category that probed functions can hold off the path. */
static guint64 off_path_ns(const CuaFindings *findings, const CuaRanking *ranking,
                           CuaCategory category)
{
    const GPtrArray *threads = findings->timeline->threads;
    g_autofree guint64 *on_path_ns = g_new0(guint64, threads->len + 1);
    for (guint i = 0; i < findings->path->len; i++) {
        CuaPathStretch on = g_array_index(findings->path, CuaPathStretch, i);
        if (on.thread)
            on_path_ns[on.thread->index] += family_ns(on.thread, on.start_ns, on.end_ns, category);
    }
    guint64 sum_ns = 0;
    for (guint i = 0; i < threads->len; i++) {
        const CuaTimelineThread *thread = threads->pdata[i];
        if (thread->id >= ranking->thread_ns->len)
            continue;
        guint64 in_range_ns = family_ns(thread, findings->from_ns, findings->to_ns, category);
        sum_ns += MIN(in_range_ns - MIN(on_path_ns[i], in_range_ns),
                      g_array_index(ranking->thread_ns, guint64, thread->id));
    }
    return sum_ns;
}

/* By symbol: the recorded waits of a category on the path that lay directly inside it. */
static GHashTable *sum_waits_on_path(const CuaFindings *findings, CuaCategory category)
{
    GHashTable *sums = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < findings->hotspots->len; i++) {
        const CuaHotspot *hotspot = findings->hotspots->pdata[i];
        if (!hotspot->critical || !hotspot->function || hotspot->category != category)
            continue;
        const char *symbol =
            cua_names_function(findings->timeline->names, hotspot->function)->symbol;
        gsize so_far_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(sums, symbol));
        g_hash_table_insert(sums, (void *)symbol, GSIZE_TO_POINTER(so_far_ns + hotspot->total_ns));
    }
    return sums;
}

typedef struct {
    const CuaApi *api; /* NULL for none */
    guint64 ns;
} Share;

/* The innermost probed function that holds half of a charge, or else the one with the most. A
 * ranking sums all threads, so only what must have lain on the path counts. */
static Share find_function(const CuaFindings *findings, const CuaRanking *ranking,
                           const Charge *charge)
{
    if (!ranking->apis->len)
        return (Share){0};
    guint64 elsewhere_ns = off_path_ns(findings, ranking, charge->category);
    g_autoptr(GHashTable) waits = sum_waits_on_path(findings, charge->category);
    Share innermost = {0}, largest = {NULL, charge->total_ns / 5};
    for (guint i = 0; i < ranking->apis->len; i++) {
        const CuaApi *api = &g_array_index(ranking->apis, CuaApi, i);
        guint64 all_ns = api_time_ns(api, charge->category);
        guint64 seen_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(waits, api->symbol));
        Share share = {api, CLAMP(seen_ns, all_ns - MIN(elsewhere_ns, all_ns), all_ns)};
        if (share.ns > charge->total_ns / 2 &&
            (!innermost.api || api->total_ns < innermost.api->total_ns))
            innermost = share;
        if (share.ns > largest.ns)
            largest = share;
    }
    return innermost.api ? innermost : largest;
}

static void append_function(GString *out, const CuaApi *api)
{
    g_autofree char *name = cua_words_function(api->name);
    g_string_append(out, name);
}

static void append_cause(GString *out, const CuaFindings *findings, const Charge *charge)
{
    if (!charge->cause.thread)
        return;
    if (charge->cause.total_ns < charge->total_ns / 10 * 9)
        g_string_append_printf(out, "; the largest part (%s) is ",
                               cua_text_duration(charge->cause.total_ns).text);
    else
        g_string_append(out, ": ");
    CuaHotspot cause = charge->cause;
    g_autofree char *targets =
        g_strdup_printf("%s and %s more", cause.target, cua_text_count(charge->other_targets).text);
    if (charge->other_targets)
        cause.target = targets;
    cua_words_hotspot(out, findings->timeline, &cause);
}

static void append_charge(GString *out, const CuaFindings *findings, const CuaRanking *ranking,
                          const Charge *charge)
{
    g_string_append_printf(
        out, "(%s) went to ",
        cua_text_percent(charge->total_ns, findings->to_ns - findings->from_ns).text);
    if (charge->is_stop) {
        g_string_append(out, "being stopped by a signal, such as Ctrl-Z.");
        return;
    }
    g_string_append(out, cua_category_activity(charge->category));
    append_cause(out, findings, charge);
    Share share = charge->cause.function ? (Share){0} : find_function(findings, ranking, charge);
    if (share.api) {
        g_string_append_printf(out, ", with %s inside ",
                               cua_text_duration(MIN(share.ns, charge->total_ns)).text);
        append_function(out, share.api);
    }
    g_string_append_c(out, '.');
}

/* A wait that goes on well after `time_ns`, as an idle helper's does, is no sign of life. */
static guint64 last_sign_ns(const CuaTimelineThread *thread, guint64 time_ns)
{
    guint index = cua_thread_find_span(thread, time_ns);
    const CuaWait *wait = index < thread->span_count ? thread->spans[index].wait : NULL;
    gboolean goes_on = wait && cua_wait_end_ns(wait) > time_ns + 20 * CUA_MS;
    return goes_on ? MIN(wait->start_ns, time_ns) : time_ns;
}

/* Of the other threads of a process, the one that did the most during a wait. Work counts for more
 * than sleep, which is also what timer threads do. */
static const CuaTimelineThread *busiest_sibling(const CuaHotspot *wait, CuaBreakdown *busiest)
{
    const CuaTimelineThread *best = NULL;
    guint64 best_ns = (wait->end_ns - wait->start_ns) / 20;
    const GPtrArray *threads = wait->thread->process->threads;
    for (guint i = 0; i < threads->len; i++) {
        CuaBreakdown sum = {0};
        if (threads->pdata[i] != wait->thread)
            cua_thread_measure(threads->pdata[i], wait->start_ns,
                               last_sign_ns(threads->pdata[i], wait->end_ns), &sum);
        sum.ns[CUA_CPU] += sum.ns[CUA_RUNQUEUE];
        sum.ns[CUA_LOCK] = sum.ns[CUA_OTHER] = sum.ns[CUA_RUNQUEUE] = 0;
        guint64 weight_ns = cua_breakdown_total(&sum) - sum.ns[CUA_SLEEP] / 8 * 7;
        if (weight_ns > best_ns) {
            best = threads->pdata[i];
            best_ns = weight_ns;
            *busiest = sum;
        }
    }
    return best;
}

/* The hot spot off the path that holds a sibling's longest wait of a category during `wait`. */
static const CuaHotspot *sibling_hotspot(const CuaFindings *findings,
                                         const CuaTimelineThread *sibling, const CuaHotspot *wait,
                                         CuaCategory category)
{
    const CuaWait *longest = NULL;
    for (guint i = cua_thread_find_span(sibling, wait->start_ns);
         i < sibling->span_count && sibling->spans[i].start_ns < wait->end_ns; i++) {
        const CuaWait *own = sibling->spans[i].wait;
        if (own && own->category == category &&
            (!longest || own->duration_ns > longest->duration_ns))
            longest = own;
    }
    for (guint i = 0; longest && i < findings->background->len; i++) {
        const CuaHotspot *hotspot = findings->background->pdata[i];
        if (hotspot->wait && hotspot->category == category &&
            hotspot->thread->process == sibling->process && hotspot->wait->site == longest->site &&
            hotspot->wait->target == longest->target)
            return hotspot;
    }
    return NULL;
}

static gboolean append_sibling(GString *out, const CuaFindings *findings, const CuaHotspot *wait)
{
    if (wait->category != CUA_LOCK || !wait->thread || wait->target[0] == '/')
        return FALSE;
    CuaBreakdown sum = {0};
    const CuaTimelineThread *sibling = busiest_sibling(wait, &sum);
    if (!sibling)
        return FALSE;
    CuaCategory category = cua_breakdown_largest(&sum);
    g_string_append(out, " Meanwhile the busiest other thread, ");
    cua_words_thread(out, sibling);
    g_string_append_printf(out, ", was %s%s", category == CUA_DNS ? "waiting for " : "",
                           cua_category_activity(category));
    const CuaHotspot *hotspot = sibling_hotspot(findings, sibling, wait, category);
    if (hotspot) {
        g_string_append(out, ": ");
        /* Its count covers other threads too. */
        CuaHotspot one = *hotspot;
        one.count = 1;
        cua_words_target(out, findings->timeline, &one);
    }
    g_string_append_c(out, '.');
    return TRUE;
}

static void append_off_path(GString *out, const CuaFindings *findings, const CuaHotspot *hotspot)
{
    g_string_append_printf(
        out, " Off the critical path, %s went to %s: ", cua_text_duration(hotspot->total_ns).text,
        cua_category_activity(hotspot->category));
    cua_words_hotspot(out, findings->timeline, hotspot);
    g_string_append_c(out, '.');
}

/* The main thread of a service often only waits for work, which other threads do. One long wait
 * there says more than many short ones. */
static const CuaHotspot *notable_off_path(const CuaFindings *findings)
{
    if (findings->categories) {
        const CuaHotspot *first = findings->hotspots->len ? findings->hotspots->pdata[0] : NULL;
        return first && !first->critical ? first : NULL;
    }
    if (!(findings->timeline->run.flags & CUA_RUN_ATTACHED))
        return NULL;
    const CuaHotspot *best = NULL;
    guint64 best_ns = (findings->to_ns - findings->from_ns) / 20;
    for (guint i = 0; i < findings->background->len; i++) {
        const CuaHotspot *hotspot = findings->background->pdata[i];
        guint64 weight_ns = hotspot->total_ns + (hotspot->wait ? 2 * hotspot->max_ns : 0);
        if (!hotspot->idle && weight_ns > best_ns) {
            best = hotspot;
            best_ns = weight_ns;
        }
    }
    return best;
}

/* A thread that sleeps between looks at its workers is not woken by them, so no path leads there.
 */
static const CuaHotspot *work_beside_sleep(const CuaFindings *findings, const Charge *sleep)
{
    if (sleep->category != CUA_SLEEP || !sleep->cause.thread)
        return NULL;
    for (guint i = 0; i < findings->background->len; i++) {
        const CuaHotspot *hotspot = findings->background->pdata[i];
        gboolean is_work = hotspot->category == CUA_CPU || hotspot->category == CUA_FILE ||
                           hotspot->category == CUA_SOCKET || hotspot->category == CUA_DNS;
        if (is_work && !hotspot->idle && hotspot->total_ns > sleep->total_ns / 2 &&
            hotspot->thread->process == sleep->cause.thread->process)
            return hotspot;
    }
    return NULL;
}

static void append_second(GString *out, const CuaFindings *findings, const CuaRanking *ranking,
                          const Charge *first)
{
    const CuaHotspot *off_path = notable_off_path(findings) ?: work_beside_sleep(findings, first);
    if (off_path) {
        append_off_path(out, findings, off_path);
        return;
    }
    if (append_sibling(out, findings, &first->cause))
        return;
    Charge second = largest_charge(findings, 1U << family(first->category));
    guint64 queued_ns = findings->breakdown.ns[CUA_RUNQUEUE];
    if (second.total_ns > (findings->to_ns - findings->from_ns) / 5) {
        g_string_append_printf(out, " Another %s ", cua_text_duration(second.total_ns).text);
        append_charge(out, findings, ranking, &second);
    } else if (first->category == CUA_CPU && queued_ns > first->total_ns / 5 &&
               queued_ns <= first->total_ns) {
        g_string_append_printf(out, " The %s include %s of waiting for a free core.",
                               cua_text_duration(first->total_ns).text,
                               cua_text_duration(queued_ns).text);
    }
}

static void judge_waits(GString *out, const CuaFindings *findings, const CuaRanking *ranking)
{
    CuaFigure wall = cua_text_duration(findings->to_ns - findings->from_ns);
    Charge charge = largest_charge(findings, 0);
    if (charge.total_ns) {
        g_string_append_printf(out, "%s of %s ", cua_text_duration(charge.total_ns).text,
                               wall.text);
        append_charge(out, findings, ranking, &charge);
    } else if (findings->categories) {
        g_string_append_printf(out, "None of the %s went to ", wall.text);
        const char *joint = "";
        for (CuaCategory i = 0; i < CUA_CATEGORY_COUNT; i++) {
            if (findings->categories & 1U << i) {
                g_string_append_printf(out, "%s%s", joint, cua_category_activity(i));
                joint = " or ";
            }
        }
        g_string_append_c(out, '.');
    } else {
        g_string_append(out, "The recording holds no time.");
    }
    append_second(out, findings, ranking, &charge);
}

/* Without waits, nothing says whether a function ran or was blocked. */
static void judge_calls(GString *out, const CuaFindings *findings, const CuaRanking *ranking)
{
    guint64 wall_ns = findings->to_ns - findings->from_ns;
    const CuaApi *total = NULL, *self = NULL;
    for (guint i = 0; i < ranking->apis->len; i++) {
        const CuaApi *api = &g_array_index(ranking->apis, CuaApi, i);
        if (!total || api->total_ns > total->total_ns)
            total = api;
        if (!self || api->self_ns > self->self_ns)
            self = api;
    }
    if (!total) {
        g_string_append_printf(out,
                               "%s passed without a call of a probed function. To see what the "
                               "program waited for, use cua run.",
                               cua_text_duration(wall_ns).text);
        return;
    }
    if (total->total_ns <= wall_ns)
        g_string_append_printf(out, "%s of %s (%s)", cua_text_duration(total->total_ns).text,
                               cua_text_duration(wall_ns).text,
                               cua_text_percent(total->total_ns, wall_ns).text);
    else
        g_string_append_printf(out, "In a run of %s, %s of all threads' time",
                               cua_text_duration(wall_ns).text,
                               cua_text_duration(total->total_ns).text);
    g_string_append_printf(out, " went to %s call%s of ", cua_text_count(total->calls).text,
                           cua_text_plural(total->calls));
    append_function(out, total);
    g_string_append_printf(out, "%s%s.", *total->library ? " in " : "", total->library);
    if (self != total) {
        g_string_append(out, " Without the probed functions that each one calls, ");
        append_function(out, self);
        g_string_append_printf(out, " took the most: %s.", cua_text_duration(self->self_ns).text);
    }
}

char *cua_verdict(const CuaFindings *findings, const CuaRanking *ranking)
{
    GString *out = g_string_new(NULL);
    if (findings->timeline->run.flags & CUA_RUN_WAITS)
        judge_waits(out, findings, ranking);
    else
        judge_calls(out, findings, ranking);
    return g_string_free(out, FALSE);
}
