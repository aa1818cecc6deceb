/* A track: the bars of one row, in order and without overlap, at any level of detail.
 *
 * Bars are kept encoded, at about six bytes each, in leaves under a tree of summaries. A visit
 * opens only the leaves that reach across a step of its lens, so its time follows the number of
 * pixels and not of bars. */
#pragma once
#include "analyzer/web/bar.h"

typedef struct CuaTrack CuaTrack;

CuaTrack *cua_track_new(void);
/* Accepts NULL. */
void cua_track_free(CuaTrack *track);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaTrack, cua_track_free)

/* `bar` is a single one, and starts no earlier than the last one ended. */
void cua_track_add(CuaTrack *track, const CuaBar *bar);
/* Call once, after the last bar and before any of the following. */
void cua_track_seal(CuaTrack *track);

/* Returns whether to go on. */
typedef gboolean (*CuaBarVisitor)(void *data, const CuaBar *bar);
/* Hands over, in order, what touches the lens, both of its ends included. */
void cua_track_visit(const CuaTrack *track, const CuaLens *lens, CuaBarVisitor visitor, void *data);

/* Finds the first bar that starts at `time_ns` or later, or `backwards` the last one before. */
gboolean cua_track_seek(const CuaTrack *track, guint64 time_ns, gboolean backwards, CuaBar *found);
