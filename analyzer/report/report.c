#include "analyzer/report/report.h"

#include "analyzer/calls/render.h"
#include "analyzer/report/page.h"
#include "analyzer/report/verdict.h"
#include "format/tee.h"
#include "format/trace.h"

enum {
    SCREEN_LINES = 45,
    SCREEN_ROWS = 5,
    API_ROWS = 10, /* of a trace that holds nothing else */
    SUMMARY_ROWS = 4,
};

struct CuaReport {
    CuaReportOptions options;
    CuaTee tee;
    CuaTimeline *timeline;
    CuaStats *stats;

    CuaFindings *findings;
    CuaRanking *ranking;
    char *verdict;
};

CuaReport *cua_report_new(const CuaReportOptions *options)
{
    CuaReport *report = g_new0(CuaReport, 1);
    if (options)
        report->options = *options;
    report->timeline = cua_timeline_new();
    report->stats = cua_stats_new(report->timeline->names, &report->options.filter, CUA_BY_FUNCTION,
                                  report->options.top ? report->options.top : API_ROWS);
    cua_tee_init(&report->tee);
    cua_tee_add(&report->tee, cua_timeline_sink(report->timeline));
    cua_tee_add(&report->tee, cua_stats_sink(report->stats));
    return report;
}

static void drop_results(CuaReport *report)
{
    g_clear_pointer(&report->findings, cua_findings_free);
    g_clear_pointer(&report->ranking, cua_ranking_free);
    g_clear_pointer(&report->verdict, g_free);
}

void cua_report_free(CuaReport *report)
{
    if (!report)
        return;
    drop_results(report);
    cua_stats_free(report->stats);
    cua_timeline_free(report->timeline);
    g_free(report);
}

CuaSink *cua_report_sink(CuaReport *report)
{
    return &report->tee.sink;
}

gboolean cua_report_finish(CuaReport *report, GError **error)
{
    cua_timeline_settle(report->timeline);
    report->findings = cua_findings_new(report->timeline, &report->options.filter,
                                        report->options.categories, error);
    if (!report->findings)
        return FALSE;
    report->ranking = cua_stats_rank(report->stats, report->options.sort);
    /* With --pid or --tid, that is the life of the chosen thread. */
    report->ranking->wall_ns = report->findings->to_ns - report->findings->from_ns;
    report->verdict = cua_verdict(report->findings, report->ranking);
    return TRUE;
}

CuaReport *cua_report_read(const char *const *paths, const CuaReportOptions *options,
                           GError **error)
{
    g_autoptr(CuaReport) report = cua_report_new(options);
    if (!cua_trace_read(paths, cua_report_sink(report), NULL, error) ||
        !cua_report_finish(report, error))
        return NULL;
    return g_steal_pointer(&report);
}

const CuaTimeline *cua_report_timeline(const CuaReport *report)
{
    return report->timeline;
}

const CuaFindings *cua_report_findings(const CuaReport *report)
{
    return report->findings;
}

const CuaRanking *cua_report_ranking(const CuaReport *report)
{
    return report->ranking;
}

const char *cua_report_verdict(const CuaReport *report)
{
    return report->verdict;
}

gboolean cua_report_truncated(const CuaReport *report)
{
    return report->timeline->end.truncated != 0;
}

const CuaReportOptions *cua_report_options(const CuaReport *report)
{
    return &report->options;
}

static void render(const CuaReport *report, const CuaPage *page)
{
    gboolean has_waits = report->timeline->run.flags & CUA_RUN_WAITS;
    gboolean in_full = report->options.top || !has_waits;
    cua_page_verdict(page, report->verdict);
    if (has_waits) {
        CuaPage tree = *page, lesser = *page;
        tree.rows += in_full ? 0 : 2;
        lesser.rows -= in_full ? 0 : 1;
        cua_page_breakdown(page);
        cua_page_phases(page);
        CuaPage hotspots = *page;
        hotspots.rows = in_full ? page->rows : SCREEN_ROWS;
        cua_page_hotspots(&hotspots);
        cua_page_commands(&lesser);
        cua_page_tree(&tree);
        cua_page_threads(&lesser);
    }
    if (report->timeline->run.flags & CUA_RUN_CALLS) {
        cua_render_apis(page->out, page->style, report->ranking, page->rows);
        if (in_full) {
            guint rows = report->options.top ? page->rows : SCREEN_ROWS;
            cua_render_slowest(page->out, page->style, report->ranking, rows);
            cua_render_libraries(page->out, page->style, report->ranking, rows);
        }
        cua_render_caveats(page->out, page->style, report->ranking, page->rows);
    }
    cua_render_notes(page->out, page->style, report->timeline->names);
}

static guint count_lines(const GString *text)
{
    guint lines = 0;
    for (gsize i = 0; i < text->len; i++)
        lines += text->str[i] == '\n';
    return lines;
}

void cua_report_print(const CuaReport *report, FILE *out)
{
    CuaStyle style = cua_style_for(fileno(out));
    g_autoptr(GString) text = g_string_new(NULL);
    CuaPage page = {text, &style, report->findings, report->options.top};
    gboolean may_shrink = !page.rows && report->timeline->run.flags & CUA_RUN_WAITS;
    if (!page.rows)
        page.rows = may_shrink ? SCREEN_ROWS : API_ROWS;
    render(report, &page);
    while (may_shrink && page.rows > 2 && count_lines(text) > SCREEN_LINES) {
        g_string_truncate(text, 0);
        page.rows--;
        render(report, &page);
    }
    fwrite(text->str, 1, text->len, out);
}

char *cua_report_summary(CuaReport *report, guint columns)
{
    GString *text = g_string_new(NULL);
    if (cua_report_finish(report, NULL)) {
        CuaStyle style = {.columns = columns, .bounded = TRUE};
        CuaPage page = {text, &style, report->findings, SUMMARY_ROWS};
        cua_page_verdict(&page, report->verdict);
        if (report->timeline->run.flags & CUA_RUN_WAITS)
            cua_page_hotspots(&page);
        cua_render_apis(text, &style, report->ranking, SUMMARY_ROWS);
    }
    drop_results(report);

    /* Tables have a least width, and a line that wraps would spoil the redrawing. */
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    g_string_truncate(text, 0);
    for (guint i = 0; lines[i] && lines[i + 1]; i++) {
        g_autofree char *line = cua_text_fit(lines[i], columns);
        g_string_append_printf(text, "%s\n", line);
    }
    return g_string_free(text, FALSE);
}
