/* Turns what a decoder yields into a stream that keeps the promises of format/trace.h.
 *
 * A broken structure is an error. A time that is out of order is moved forward instead, and counted
 * in the END, because clocks that disagree by a little are no reason to lose a recording. Frames,
 * threads and processes that were left open are closed. Ids are renumbered to have no gaps. */
#pragma once
#include "format/codec.h"

typedef struct CuaValidator CuaValidator;

/* `summary` is the decoder's. Instants also have to stay in range once a merger adds `shift_ns`. */
CuaValidator *cua_validator_new(CuaSink *sink, const CuaBatchSummary *summary, guint64 shift_ns);
void cua_validator_free(CuaValidator *validator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaValidator, cua_validator_free)

/* Passes the event on, and may change it and its arrays. An error ends the stream. */
gboolean cua_validator_put(CuaValidator *validator, CuaEvent *event, GError **error);
/* Ends a stream that had a RUN, and returns whether it was cut off. */
gboolean cua_validator_finish(CuaValidator *validator);
