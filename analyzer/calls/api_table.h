/* The table that every ranking of functions is shown in. */
#pragma once
#include "analyzer/calls/stats.h"
#include "analyzer/text.h"

typedef struct {
    const CuaApi *api; /* NULL for a line with no figures; without a histogram, for a sum */
    const char *name;
    const char *indent; /* or NULL */
    gboolean bold;
} CuaApiLine;

typedef struct {
    const char *subject; /* "Functions" makes the heading "Functions by total time" */
    const char *aside;
    const char *name; /* of the last column */
    gboolean with_libraries;
} CuaApiTitles;

/* Returns whether it marked a total as rough. */
gboolean cua_api_table_render(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                              const GArray *lines, const CuaApiTitles *titles);

/* Whether more was taken off its total, for probes, than remains. The table marks it with ~. */
gboolean cua_api_is_rough(const CuaApi *api);
