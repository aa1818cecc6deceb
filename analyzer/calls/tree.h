/* Calls summed by the path of probed functions that led to them, over all threads.
 *
 * A function that calls itself directly stays one node. The tree is bounded in depth and size;
 * calls beyond that, like folded ones, are one sum under their nearest node. */
#pragma once
#include "analyzer/calls/stats.h"
#include "analyzer/text.h"

typedef struct CuaTree CuaTree;

/* `names` must get each event first. `filter` is copied, and may be NULL. */
CuaTree *cua_tree_new(const CuaNames *names, const CuaFilter *filter);
void cua_tree_free(CuaTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaTree, cua_tree_free)
CuaSink *cua_tree_sink(CuaTree *tree);

/* Appends the `top` largest nodes by the key of `ranking`, which is of the same stream, and the
 * paths to them. A `top` of 0 means all. Returns whether it marked a total as rough. */
gboolean cua_tree_render(const CuaTree *tree, GString *out, const CuaStyle *style,
                         const CuaRanking *ranking, guint top);
