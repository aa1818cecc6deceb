#include "analyzer/report/page.h"

#include <string.h>

#include "analyzer/report/words.h"
#include "format/schema.h"

enum { BAR_COLUMNS = 30, MIN_TEXT_COLUMNS = 16 };

CuaInk cua_category_ink(CuaCategory category)
{
    static const CuaInk inks[CUA_CATEGORY_COUNT] = {
        [CUA_CPU] = CUA_INK_GREEN,   [CUA_RUNQUEUE] = CUA_INK_GREEN, [CUA_LOAD] = CUA_INK_MAGENTA,
        [CUA_SLEEP] = CUA_INK_BLUE,  [CUA_FILE] = CUA_INK_YELLOW,    [CUA_PIPE] = CUA_INK_YELLOW,
        [CUA_SOCKET] = CUA_INK_CYAN, [CUA_DNS] = CUA_INK_CYAN,       [CUA_LOCK] = CUA_INK_RED,
        [CUA_CHILD] = CUA_INK_PLAIN, [CUA_TERMINAL] = CUA_INK_BLUE,  [CUA_OTHER] = CUA_INK_DIM,
    };
    return inks[category];
}

void cua_page_verdict(const CuaPage *page, const char *verdict)
{

    g_string_append(page->out, cua_style_ink(page->style, CUA_INK_BOLD));
    cua_style_paragraph(page->style, page->out, "", verdict);
    g_string_insert(page->out, (gssize)page->out->len - 1,
                    cua_style_ink(page->style, CUA_INK_PLAIN));
}

void cua_page_heading(const CuaPage *page, const char *title, const char *remark)
{
    g_string_append_c(page->out, '\n');
    cua_style_append(page->style, page->out, CUA_INK_BOLD, "%s", title);
    if (*remark && strlen(title) + strlen(remark) + 3 <= page->style->columns)
        cua_style_append(page->style, page->out, CUA_INK_DIM, " (%s)", remark);
    g_string_append_c(page->out, '\n');
}

void cua_page_end_line(const CuaPage *page, guint used, const char *text)
{
    guint columns = MAX(page->style->columns, used + MIN_TEXT_COLUMNS) - used;
    g_autofree char *fitted =
        page->style->bounded ? cua_text_fit(text, columns) : cua_text_safe(text);
    g_string_append(page->out, fitted);
    g_string_append_c(page->out, '\n');
}

/* Starts a row with an amount of time and its share of the wall time. Returns the columns used. */
static guint start_row(const CuaPage *page, guint64 time_ns)
{
    gsize start = page->out->len;
    guint64 wall_ns = page->findings->to_ns - page->findings->from_ns;
    g_string_append_printf(page->out, "  %8s %5s  ", cua_text_duration(time_ns).text,
                           cua_text_percent(time_ns, wall_ns).text);
    return page->out->len - start;
}

static guint append_category(const CuaPage *page, CuaCategory category)
{
    cua_style_append(page->style, page->out, cua_category_ink(category), "%-9s",
                     cua_category_name(category));
    return 9;
}

void cua_page_breakdown(const CuaPage *page)
{
    const CuaBreakdown *breakdown = &page->findings->breakdown;
    guint64 wall_ns = cua_breakdown_total(breakdown), rest_ns = wall_ns;
    if (!wall_ns)
        return;
    cua_page_heading(page, "Breakdown", "along the critical path");
    CuaCategory order[CUA_CATEGORY_COUNT];
    guint used = cua_breakdown_rank(breakdown, order), shown = 0;
    for (; shown < used; shown++) {
        guint64 time_ns = breakdown->ns[order[shown]];
        if (shown + 1 < used && (shown >= page->rows || time_ns < wall_ns / 100))
            break;
        rest_ns -= time_ns;
        start_row(page, time_ns);
        guint cells = (guint)((double)time_ns / (double)wall_ns * BAR_COLUMNS + 0.5);
        g_autoptr(GString) bar = g_string_new(NULL);
        for (guint i = 0; i < cells; i++)
            g_string_append(bar, page->style->unicode ? "\u2588" : "#");
        cua_style_append(page->style, page->out, cua_category_ink(order[shown]), "%-*s%s",
                         cells ? 9 : 0, cua_category_name(order[shown]), bar->str);
        g_string_append_c(page->out, '\n');
    }
    if (shown == used)
        return;
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = shown; i < used; i++)
        g_string_append_printf(names, "%s%s", i > shown ? ", " : "", cua_category_name(order[i]));
    cua_page_end_line(page, start_row(page, rest_ns), names->str);
}

static const CuaHotspot *first_in_phase(const CuaFindings *findings, CuaPhaseKind phase)
{
    for (guint i = 0; i < findings->hotspots->len; i++) {
        const CuaHotspot *hotspot = findings->hotspots->pdata[i];
        if (hotspot->phase == phase && hotspot->critical)
            return hotspot;
    }
    return NULL;
}

void cua_page_phases(const CuaPage *page)
{
    const CuaFindings *findings = page->findings;
    if (cua_breakdown_total(&findings->phases[CUA_PHASE_MAIN]) ==
        findings->to_ns - findings->from_ns)
        return;
    cua_page_heading(page, "Phases", "the end of init is a guess");
    for (int phase = 0; phase < CUA_PHASE_COUNT; phase++) {
        guint64 time_ns = cua_breakdown_total(&findings->phases[phase]);
        if (!time_ns)
            continue;
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_append_printf(text, "%-9s", cua_phase_names[phase]);
        cua_words_breakdown(text, &findings->phases[phase], 3);
        const CuaHotspot *hotspot = first_in_phase(findings, phase);
        if (hotspot)
            g_string_append_printf(text, "; most in %s (%s)", hotspot->target,
                                   cua_text_duration(hotspot->total_ns).text);
        cua_page_end_line(page, start_row(page, time_ns), text->str);
    }
}

static void append_hotspot(const CuaPage *page, const CuaHotspot *hotspot)
{
    guint used = start_row(page, hotspot->total_ns) + append_category(page, hotspot->category);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_append_printf(text, "%s  ", cua_phase_names[hotspot->phase]);
    cua_words_hotspot(text, page->findings->timeline, hotspot);
    if (!hotspot->critical)
        g_string_append(text, " [off path]");
    if (hotspot->sampled)
        g_string_append(text, " [sampled]");
    cua_page_end_line(page, used, text->str);
}

void cua_page_hotspots(const CuaPage *page)
{
    const CuaFindings *findings = page->findings;
    if (!findings->hotspots->len)
        return;
    cua_page_heading(page, "Hot spots", "");
    guint64 wall_ns = findings->to_ns - findings->from_ns;
    for (guint i = 0; i < MIN(page->rows, findings->hotspots->len); i++)
        append_hotspot(page, findings->hotspots->pdata[i]);

    /* Parallel work is off the path by its nature. A wait there is worth a look. */
    guint shown = 0;
    for (guint i = 0; i < findings->background->len && shown < page->rows / 2; i++) {
        const CuaHotspot *hotspot = findings->background->pdata[i];
        if (hotspot->idle || hotspot->total_ns < wall_ns / 10)
            break;
        if (hotspot->category > CUA_LOAD || findings->timeline->run.flags & CUA_RUN_ATTACHED) {
            append_hotspot(page, hotspot);
            shown++;
        }
    }
}

void cua_page_commands(const CuaPage *page)
{
    const GPtrArray *commands = page->findings->commands;
    if (commands->len < 2)
        return;
    cua_page_heading(page, "Commands", "own time on the critical path, runs, sum of lifetimes");
    for (guint i = 0; i < MIN(page->rows, commands->len); i++) {
        const CuaCommandRow *row = commands->pdata[i];
        guint used = start_row(page, cua_breakdown_total(&row->critical));
        g_autoptr(GString) text = g_string_new(NULL);
        g_autofree char *command = cua_words_command(row->command, page->style->columns / 4);
        g_string_append_printf(text, "%6sx %8s  %s", cua_text_count(row->runs).text,
                               cua_text_duration(row->total_ns).text, command);
        if (cua_site_has_line(row->site))
            g_string_append_printf(text, " from %s%s", row->site, row->site_guessed ? "?" : "");
        g_string_append(text, "  (");
        cua_words_breakdown(text, &row->breakdown, 2);
        g_string_append_c(text, ')');
        cua_page_end_line(page, used, text->str);
    }
}

typedef struct {
    const CuaTimelineThread *thread;
    CuaBreakdown breakdown;
    guint64 weight_ns;
} ThreadRow;

static int by_weight(const void *a, const void *b)
{
    return CUA_COMPARE(((const ThreadRow *)b)->weight_ns, ((const ThreadRow *)a)->weight_ns);
}

/* Threads rank by their time on the path and their time at work, so idle helpers come last. */
static GArray *rank_threads(const CuaFindings *findings)
{
    g_autofree guint64 *critical_ns = g_new0(guint64, findings->timeline->threads->len + 1);
    for (guint i = 0; i < findings->path->len; i++) {
        CuaPathStretch stretch = g_array_index(findings->path, CuaPathStretch, i);
        if (stretch.thread)
            critical_ns[stretch.thread->index] += stretch.end_ns - stretch.start_ns;
    }
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(ThreadRow));
    for (guint i = 0; i < findings->processes->len; i++) {
        const CuaTimelineProcess *process = findings->processes->pdata[i];
        for (guint j = 0; process->threads->len > 1 && j < process->threads->len; j++) {
            ThreadRow row = {.thread = process->threads->pdata[j]};
            if (!cua_findings_cover(findings, row.thread))
                continue;
            cua_thread_measure(row.thread, findings->from_ns, findings->to_ns, &row.breakdown);
            const guint64 *ns = row.breakdown.ns;
            row.weight_ns = critical_ns[row.thread->index] + ns[CUA_CPU] + ns[CUA_LOAD] +
                            ns[CUA_FILE] + ns[CUA_DNS] + cua_breakdown_total(&row.breakdown) / 100;
            g_array_append_val(rows, row);
        }
    }
    g_array_sort(rows, by_weight);
    return rows;
}

void cua_page_threads(const CuaPage *page)
{
    g_autoptr(GArray) rows = rank_threads(page->findings);
    if (!rows->len)
        return;
    guint shown = MIN(page->rows, rows->len);
    g_autofree char *remark =
        g_strdup_printf("the busiest %u of %s", shown, cua_text_count(rows->len).text);
    cua_page_heading(page, "Threads", shown < rows->len ? remark : "");
    for (guint i = 0; i < shown; i++) {
        const ThreadRow *row = &g_array_index(rows, ThreadRow, i);
        const CuaTimelineThread *thread = row->thread;
        g_autofree char *name = cua_text_fit(
            *thread->name ? thread->name : cua_process_program(thread->process)->name, 16);
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_append_printf(text, "%-8u ", thread->tid);
        cua_text_pad(text, name, 18);
        cua_words_breakdown(text, &row->breakdown, 3);
        cua_page_end_line(page, start_row(page, cua_breakdown_total(&row->breakdown)), text->str);
    }
}
