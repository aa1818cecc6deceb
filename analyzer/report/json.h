/* Findings as JSON. docs/schemas/report.schema.json says what the fields mean.
 *
 * Each function returns a new reference. */
#pragma once
#include <jansson.h>

#include "analyzer/calls/stats.h"
#include "analyzer/timeline/findings.h"

/* A figure of ours as a JSON integer. */
static inline json_t *cua_json_figure(guint64 figure)
{
    return json_integer((json_int_t)MIN(figure, (guint64)G_MAXINT64));
}

json_t *cua_json_strings(CuaStrings strings);
/* Only the categories that have time, unless `complete`. */
json_t *cua_json_breakdown(const CuaBreakdown *breakdown, gboolean complete);
/* Sets the fields of cua_findings_json() in `object`. */
void cua_json_add_findings(json_t *object, const CuaFindings *findings, const char *verdict,
                           guint top);
json_t *cua_json_processes(const CuaFindings *findings);
json_t *cua_json_notes(const CuaTimeline *timeline);
