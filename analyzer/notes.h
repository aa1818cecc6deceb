/* What every view of a recording has to say about its gaps. */
#pragma once
#include "analyzer/names.h"

/* A new array of sentences, not yet safe for a terminal: whether the stream was cut off, its lost
 * events, and its notes without repeats. Past `max_unseen`, unfollowed processes are only counted.
 */
GPtrArray *cua_notes_list(const CuaNames *names, guint max_unseen);
