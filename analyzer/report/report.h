/* The report: one engine behind the terminal, --json and the page.
 *
 * A report is a sink. Feed it a whole stream, live or from a file, then ask for its forms. */
#pragma once
#include <jansson.h>
#include <stdio.h>

#include "analyzer/calls/stats.h"
#include "analyzer/timeline/findings.h"

typedef struct CuaReport CuaReport;

typedef struct {
    CuaFilter filter;
    guint32 categories; /* as for cua_findings_new() */
    guint top;          /* rows per ranking; 0 is every row in JSON, and one screen of text */
    CuaSortKey sort;    /* of the API ranking */
} CuaReportOptions;

/* `options` may be NULL. */
CuaReport *cua_report_new(const CuaReportOptions *options);
void cua_report_free(CuaReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaReport, cua_report_free)

CuaSink *cua_report_sink(CuaReport *report);
/* Call once, after the END record and before any of the following. Fails only if the filter matches
 * nothing. */
gboolean cua_report_finish(CuaReport *report, GError **error);
/* All of the above for trace files (NULL-terminated). */
CuaReport *cua_report_read(const char *const *paths, const CuaReportOptions *options,
                           GError **error);

/* These belong to the report. */
const CuaReportOptions *cua_report_options(const CuaReport *report);
const CuaTimeline *cua_report_timeline(const CuaReport *report);
const CuaFindings *cua_report_findings(const CuaReport *report);
const CuaRanking *cua_report_ranking(const CuaReport *report);
const char *cua_report_verdict(const CuaReport *report);
gboolean cua_report_truncated(const CuaReport *report);

/* The document of `cua report --json`, with the members of `more` too unless that is NULL. */
void cua_report_write_json(const CuaReport *report, json_t *more, FILE *out);
/* The terminal form. Width and colour follow `out`. */
void cua_report_print(const CuaReport *report, FILE *out);

/* In mid-stream: a few lines on the recording so far, none wider than `columns`, each ending in a
 * newline and without colour. A string to g_free(). It costs as much as a whole report. */
char *cua_report_summary(CuaReport *report, guint columns);

/* A new object with a part of the document: "wall_ns", "from_ns", "verdict", "breakdown", "phases",
 * "hotspots", "background" and "commands". Lists are cut to `top` rows unless that is 0. */
json_t *cua_report_findings_json(const CuaReport *report, guint top);
