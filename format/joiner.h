/* Undoes the cuts of a rotated recording, as a part of merging.
 *
 * A segment ends every live thread and process at the cut, and the next one starts them again at
 * the same instant. The joiner holds such ends back, and drops those that a start then undoes.
 * Nothing is joined across a missing segment, as nothing is known of that time. */
#pragma once
#include "format/event.h"

#define CUA_NO_CUT G_MAXUINT64

typedef struct CuaJoiner CuaJoiner;

CuaJoiner *cua_joiner_new(CuaSink *sink);
void cua_joiner_free(CuaJoiner *joiner);

/* `next_cut_ns` is where the segment after this one starts. */
void cua_joiner_start_segment(CuaJoiner *joiner, guint64 next_cut_ns);
/* The id of what a PROCESS_START or THREAD_START carries on, or 0 if it starts something new. */
guint32 cua_joiner_find(CuaJoiner *joiner, const CuaEvent *start);
/* Passes on any other record, with its merged ids. It may change the record. */
void cua_joiner_put(CuaJoiner *joiner, CuaEvent *event);
/* Passes on the ends of the segment before that were not undone. */
void cua_joiner_release(CuaJoiner *joiner);
