/* Findings as JSON. docs/schemas/report.schema.json says what the fields mean.
 *
 * Each function returns a new reference. */
#pragma once
#include "analyzer/json.h"
#include "analyzer/timeline/findings.h"

json_t *cua_json_strings(CuaStrings strings);
json_t *cua_json_notes(const CuaTimeline *timeline);
/* Sets "wall_ns", "from_ns", "verdict", "breakdown" and "phases" in `object`. */
void cua_json_add_totals(json_t *object, const CuaFindings *findings, const char *verdict);

/* One row of a list of the findings. */
json_t *cua_json_hotspot(const CuaFindings *findings, guint index);
json_t *cua_json_background(const CuaFindings *findings, guint index);
json_t *cua_json_command(const CuaFindings *findings, guint index);
json_t *cua_json_process(const CuaFindings *findings, guint index);
