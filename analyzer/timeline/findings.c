#include "analyzer/timeline/findings.h"

#include "analyzer/text.h"
#include "analyzer/timeline/hotspots.h"
#include "analyzer/timeline/pools.h"

gboolean cua_findings_cover(const CuaFindings *findings, const CuaTimelineThread *thread)
{
    return (!findings->filter.tid || thread->tid == findings->filter.tid) &&
           thread->start_ns <= findings->to_ns && thread->end_ns >= findings->from_ns;
}

/* The thread that the path of a --pid or --tid starts at, if this process has it. */
static const CuaTimelineThread *chosen_thread(const CuaFilter *filter,
                                              const CuaTimelineProcess *process)
{
    if (filter->pid && process->pid != filter->pid)
        return NULL;
    for (guint i = 0; i < process->threads->len; i++) {
        const CuaTimelineThread *thread = process->threads->pdata[i];
        if (!filter->tid || thread->tid == filter->tid)
            return thread;
    }
    return NULL;
}

static int by_start(const void *a, const void *b)
{
    return CUA_COMPARE((*(CuaTimelineThread *const *)a)->start_ns,
                       (*(CuaTimelineThread *const *)b)->start_ns);
}

/* Ids repeat, so a filter may choose several threads, one after the other. */
static GArray *chosen_path(const CuaTimeline *timeline, const CuaFilter *filter)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    for (guint i = 0; i < timeline->processes->len; i++) {
        const CuaTimelineThread *thread = chosen_thread(filter, timeline->processes->pdata[i]);
        if (thread)
            g_ptr_array_add(threads, (void *)thread);
    }
    if (!threads->len)
        return NULL;
    g_ptr_array_sort(threads, by_start);

    GArray *path = g_array_new(FALSE, FALSE, sizeof(CuaPathStretch));
    guint64 time_ns = ((const CuaTimelineThread *)threads->pdata[0])->start_ns;
    for (guint i = 0; i < threads->len; i++) {
        const CuaTimelineThread *thread = threads->pdata[i];
        guint64 end_ns = MAX(time_ns, thread->end_ns);
        g_autoptr(GArray) part = cua_critical_path(timeline, thread, time_ns, end_ns);
        g_array_append_vals(path, part->data, part->len);
        time_ns = end_ns;
    }
    return path;
}

static void refuse_ids(const CuaFilter *filter, GError **error)
{
    g_autoptr(GString) what = g_string_new(NULL);
    if (filter->tid)
        g_string_append_printf(what, "thread %" G_GUINT64_FORMAT "%s", filter->tid,
                               filter->pid ? " in " : "");
    if (filter->pid)
        g_string_append_printf(what, "process %" G_GUINT64_FORMAT, filter->pid);
    g_set_error(error, CUA_TIMELINE_ERROR, 0,
                "the trace has no %s; cua report --json lists its processes and threads",
                what->str);
}

/* Sets the range to the part of `whole`, a path, that lies in the filter's window. */
static gboolean choose_range(CuaFindings *findings, const GArray *whole, GError **error)
{
    guint64 origin_ns = findings->timeline->run.start_ns;
    const CuaPathStretch *stretches = (const CuaPathStretch *)whole->data;
    guint64 first_ns = whole->len ? stretches[0].start_ns : origin_ns;
    guint64 last_ns = whole->len ? stretches[whole->len - 1].end_ns : origin_ns;
    CuaWindow window = cua_filter_window(&findings->filter, &findings->timeline->run);
    findings->from_ns = MAX(first_ns, window.from_ns);
    findings->to_ns = MIN(last_ns, window.to_ns);
    if (findings->from_ns >= findings->to_ns && cua_filter_has_window(&findings->filter)) {
        g_set_error(error, CUA_TIMELINE_ERROR, 0,
                    "nothing lies between --from and --to; choose a range within %s to %s",
                    cua_text_duration(first_ns - origin_ns).text,
                    cua_text_duration(last_ns - origin_ns).text);
        return FALSE;
    }
    for (guint i = 0; i < whole->len && stretches[i].start_ns < findings->to_ns; i++) {
        CuaPathStretch stretch = {stretches[i].thread,
                                  MAX(stretches[i].start_ns, findings->from_ns),
                                  MIN(stretches[i].end_ns, findings->to_ns)};
        if (stretch.start_ns < stretch.end_ns)
            g_array_append_val(findings->path, stretch);
    }
    return TRUE;
}

static void choose_processes(CuaFindings *findings)
{
    const CuaFilter *filter = &findings->filter;
    for (guint i = 0; i < findings->timeline->processes->len; i++) {
        CuaTimelineProcess *process = findings->timeline->processes->pdata[i];
        if (process->start_ns <= findings->to_ns && process->end_ns >= findings->from_ns &&
            (!(filter->pid || filter->tid) || chosen_thread(filter, process)))
            g_ptr_array_add(findings->processes, process);
    }
}

static guint hash_command(const void *data)
{
    const CuaCommandRow *row = data;
    return g_direct_hash(row->name) * 31 + g_direct_hash(row->site);
}

static gboolean equal_commands(const void *a, const void *b)
{
    const CuaCommandRow *first = a, *second = b;
    return first->name == second->name && first->site == second->site;
}

/* Returns each process's row, by index, to g_free(). */
static CuaCommandRow **roll_up(CuaFindings *findings)
{
    CuaCommandRow **rows = g_new0(CuaCommandRow *, findings->timeline->processes->len);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_command, equal_commands);
    CuaWindow range = {findings->from_ns, findings->to_ns};
    for (guint i = 0; i < findings->processes->len; i++) {
        const CuaTimelineProcess *process = findings->processes->pdata[i];
        const CuaProgram *program = cua_process_program(process);
        CuaCommandRow fresh = {.command = program->command,
                               .name = program->name,
                               .site = process->origin->site,
                               .site_guessed = process->origin->site_guessed};
        CuaCommandRow *row = g_hash_table_lookup(known, &fresh);
        if (!row) {
            row = g_memdup2(&fresh, sizeof fresh);
            g_hash_table_add(known, row);
            g_ptr_array_add(findings->commands, row);
        }
        if (row->command != program->command)
            row->command = program->name;
        row->runs++;
        row->total_ns += cua_window_overlap_ns(range, process->start_ns, process->end_ns);
        if (process->threads->len)
            cua_thread_measure(process->threads->pdata[0], range.from_ns, range.to_ns,
                               &row->breakdown);
        row->breakdown.ns[CUA_OTHER] += row->total_ns - cua_breakdown_total(&row->breakdown);
        rows[process->index] = row;
    }
    return rows;
}

static int by_critical_time(const void *a, const void *b)
{
    const CuaCommandRow *first = *(CuaCommandRow *const *)a, *second = *(CuaCommandRow *const *)b;
    int order =
        CUA_COMPARE(cua_breakdown_total(&second->critical), cua_breakdown_total(&first->critical));
    return order ? order : CUA_COMPARE(second->total_ns, first->total_ns);
}

/* Adds a stretch to `hotspots`, and to the breakdowns of `findings` and `row` unless NULL. */
static void add_stretch(CuaHotspots *hotspots, CuaPathStretch stretch, CuaFindings *findings,
                        CuaCommandRow *row)
{
    const CuaTimelineThread *thread = stretch.thread;
    for (guint i = cua_thread_find_span(thread, stretch.start_ns);
         i < thread->span_count && thread->spans[i].start_ns < stretch.end_ns; i++) {
        const CuaSpan *span = &thread->spans[i];
        CuaWindow part = {MAX(span->start_ns, stretch.start_ns), MIN(span->end_ns, stretch.end_ns)};
        CuaBreakdown measured = {0};
        cua_span_measure(span, part.from_ns, part.to_ns, &measured);
        if (findings && !findings->filter.tid)
            cua_pools_cover(thread, span, part, &measured);
        cua_hotspots_add(hotspots, thread, span, part, &measured);
        if (findings)
            cua_breakdown_add(&findings->phases[span->phase], &measured);
        if (row)
            cua_breakdown_add(&row->critical, &measured);
    }
}

static void analyse_path(CuaFindings *findings)
{
    g_autofree CuaCommandRow **rows = roll_up(findings);
    CuaHotspots *hotspots = cua_hotspots_new(findings->timeline, findings->categories, TRUE);
    for (guint i = 0; i < findings->path->len; i++) {
        CuaPathStretch stretch = g_array_index(findings->path, CuaPathStretch, i);
        if (stretch.thread)
            add_stretch(hotspots, stretch, findings, rows[stretch.thread->process->index]);
        else
            findings->phases[CUA_PHASE_MAIN].ns[CUA_OTHER] += stretch.end_ns - stretch.start_ns;
    }
    for (int i = 0; i < CUA_PHASE_COUNT; i++)
        cua_breakdown_add(&findings->breakdown, &findings->phases[i]);
    findings->hotspots = cua_hotspots_finish(hotspots);
    g_ptr_array_sort(findings->commands, by_critical_time);
}

static void analyse_background(CuaFindings *findings)
{
    CuaHotspots *hotspots = cua_hotspots_new(findings->timeline, findings->categories, FALSE);
    /* By thread: up to when its time has been dealt with, or 0 if it is not wanted. */
    g_autofree guint64 *done_ns = g_new0(guint64, findings->timeline->threads->len + 1);
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    for (guint i = 0; i < findings->processes->len; i++) {
        const CuaTimelineProcess *process = findings->processes->pdata[i];
        for (guint j = 0; j < process->threads->len; j++) {
            CuaTimelineThread *thread = process->threads->pdata[j];
            if (cua_findings_cover(findings, thread)) {
                done_ns[thread->index] = MAX(findings->from_ns, 1);
                g_ptr_array_add(threads, thread);
            }
        }
    }
    for (guint i = 0; i < findings->path->len; i++) {
        CuaPathStretch on = g_array_index(findings->path, CuaPathStretch, i);
        if (!on.thread || !done_ns[on.thread->index])
            continue;
        add_stretch(hotspots, (CuaPathStretch){on.thread, done_ns[on.thread->index], on.start_ns},
                    NULL, NULL);
        done_ns[on.thread->index] = on.end_ns;
    }
    for (guint i = 0; i < threads->len; i++) {
        const CuaTimelineThread *thread = threads->pdata[i];
        add_stretch(hotspots, (CuaPathStretch){thread, done_ns[thread->index], findings->to_ns},
                    NULL, NULL);
    }
    findings->background = cua_hotspots_finish(hotspots);
}

CuaFindings *cua_findings_new(const CuaTimeline *timeline, const CuaFilter *filter,
                              guint32 categories, GError **error)
{
    g_autoptr(CuaFindings) findings = g_new0(CuaFindings, 1);
    findings->timeline = timeline;
    findings->categories = categories;
    findings->processes = g_ptr_array_new();
    findings->path = g_array_new(FALSE, FALSE, sizeof(CuaPathStretch));
    findings->commands = g_ptr_array_new_with_free_func(g_free);
    if (filter)
        findings->filter = *filter;

    g_autoptr(GArray) chosen = NULL;
    if (filter && (filter->pid || filter->tid)) {
        chosen = chosen_path(timeline, filter);
        if (!chosen) {
            refuse_ids(filter, error);
            return NULL;
        }
    }
    if (!choose_range(findings, chosen ? chosen : timeline->path, error))
        return NULL;
    choose_processes(findings);
    analyse_path(findings);
    analyse_background(findings);
    if (categories) {
        g_ptr_array_extend_and_steal(findings->hotspots, findings->background);
        findings->background = g_ptr_array_new();
        cua_hotspots_sort(findings->hotspots);
    }
    return g_steal_pointer(&findings);
}

void cua_findings_free(CuaFindings *findings)
{
    if (!findings)
        return;
    g_ptr_array_unref(findings->processes);
    g_array_unref(findings->path);
    g_ptr_array_unref(findings->commands);
    g_clear_pointer(&findings->hotspots, g_ptr_array_unref);
    g_clear_pointer(&findings->background, g_ptr_array_unref);
    g_free(findings);
}
