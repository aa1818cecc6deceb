/* Rankings for terminals and for JSON readers.
 *
 * Each text function appends a heading and its rows, or nothing when there is nothing to show. It
 * parts itself from earlier text in `out` by an empty line. A `top` of 0 means all rows. Tables
 * of functions return whether they marked a total as rough. */
#pragma once
#include "analyzer/calls/stats.h"
#include "analyzer/text.h"

/* The functions by the ranking's key, with percentiles and a small histogram each. */
gboolean cua_render_apis(GString *out, const CuaStyle *style, const CuaRanking *ranking, guint top);
void cua_render_slowest(GString *out, const CuaStyle *style, const CuaRanking *ranking, guint top);
/* Each library's share of the wall time. */
void cua_render_libraries(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                          guint top);
/* The first `top` functions, each split by caller or argument; or threads, split by function. */
gboolean cua_render_groups(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                           guint top);
/* The first `top` libraries, split by function. */
gboolean cua_render_by_library(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                               guint top);
/* Explains that mark. */
void cua_render_rough(GString *out, const CuaStyle *style, const CuaRanking *ranking);
/* Why there are no calls, how many were only summed, and the unprobed functions by reason. */
void cua_render_gaps(GString *out, const CuaStyle *style, const CuaRanking *ranking, guint top);
/* Both of those, as they apply to cua_render_apis() with this `top`. */
void cua_render_caveats(GString *out, const CuaStyle *style, const CuaRanking *ranking, guint top);
/* The stream's notes, its lost events, and whether it was cut off. */
void cua_render_notes(GString *out, const CuaStyle *style, const CuaNames *names);

/* So many of the first "apis" get a histogram, which takes more memory than all the rest. */
enum { CUA_JSON_HISTOGRAMS = 200 };

/* Sets "overhead_ns", "slowest_calls", "unprobed", "unprobed_reasons" and "api_libraries"
 * in `report`. */
void cua_render_json(json_t *report, const CuaRanking *ranking, guint top);
/* One new element of "apis". Beyond the fields of CuaApi, it has "histogram": rows of
 * {"from_ns", "count"}, one for each octave that holds calls. */
json_t *cua_render_api_json(const CuaApi *api);
/* The same for a row of a ranking, with a histogram only if it is among the first. */
json_t *cua_render_ranked_api_json(const CuaRanking *ranking, guint index);
