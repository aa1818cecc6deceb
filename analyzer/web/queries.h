/* What the page may ask of the server, apart from HTTP.
 *
 *   (nothing)  the page
 *   model      the runs, and their diff
 *   summary    run, from, to, only: the rankings of a range, for a bit mask of categories
 *   tile       run, from, to, step, threads, q
 *   find       run, q, start, thread, row, back
 *   process    run, id
 *
 * A missing number is 0. Any thread may ask. */
#pragma once
#include "analyzer/web/scene.h"

typedef struct CuaQueries CuaQueries;

typedef enum { CUA_QUERY_ERROR_BAD, CUA_QUERY_ERROR_UNKNOWN } CuaQueryError;
#define CUA_QUERY_ERROR (g_quark_from_static_string("cua-query"))

/* Borrows all three. `baseline` and `diff` may both be NULL; a baseline is run 1. */
CuaQueries *cua_queries_new(CuaScene *scene, CuaScene *baseline, json_t *diff);
void cua_queries_free(CuaQueries *queries);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaQueries, cua_queries_free)

/* `parameters` is a URL's query string. Sets `media_type` to a constant. */
GBytes *cua_queries_answer(CuaQueries *queries, const char *name, const char *parameters,
                           const char **media_type, GError **error);
