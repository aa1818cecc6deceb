/* Puts several valid streams on one timeline, as one stream.
 *
 * The streams pass one after another, since a stream promises no order between threads. Modules,
 * functions, sites and frames that are equal in two of them become one. */
#pragma once
#include "format/event.h"

typedef struct CuaMerger CuaMerger;

/* `inputs` is what cua_merge_plan() left, and must outlive the merger. */
CuaMerger *cua_merger_new(const GArray *inputs, CuaSink *sink);
void cua_merger_free(CuaMerger *merger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaMerger, cua_merger_free)

/* Takes the whole stream of each input in turn. */
CuaSink *cua_merger_sink(CuaMerger *merger);
