/* A search: the calls and waits of a scene that match a query, on tracks of their own.
 *
 * With those, a match shows at every zoom, however many longer bars share its pixel. */
#pragma once
#include <jansson.h>

#include "analyzer/web/scene.h"

typedef struct CuaSearch CuaSearch;

/* Row 0 of a thread holds its spans, and row 1 + d its calls of depth d. */
typedef struct {
    guint32 thread;
    guint32 row;
    guint64 start_ns;
} CuaPlace;

/* Looks at every bar once. For queries, see cua_query_matches(). */
CuaSearch *cua_search_new(CuaScene *scene, const char *query);
void cua_search_free(CuaSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaSearch, cua_search_free)

const char *cua_search_query(const CuaSearch *search);
/* NULL if the row has no match. */
const CuaTrack *cua_search_track(const CuaSearch *search, guint32 thread, guint32 row);

/* A new object: the "count" of matches, the "longest", and the "next" after `place` (or before
 * it), in the order of start, thread and row. A match that does not exist is null.
 * Besides those, "processes" has the ids of the ones whose command matches. */
json_t *cua_search_json(const CuaSearch *search, const CuaPlace *place, gboolean backwards);
