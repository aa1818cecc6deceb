/* A filter that replaces short calls by FOLDED records, to keep a trace and a call log small.
 *
 * Counts, totals, self times and percentiles come out as they would without it. A call's entry is
 * held back until its duration is known, so it may follow a wait that lay inside it. Sums go out
 * about once a second, and before their thread ends. */
#pragma once
#include "format/event.h"

typedef struct CuaFold CuaFold;

/* With a `min_duration_ns` of 0, steps pass through unread. */
CuaFold *cua_fold_new(CuaSink *out, guint64 min_duration_ns);
void cua_fold_free(CuaFold *fold);
CuaSink *cua_fold_sink(CuaFold *fold);

/* Folds every call from now on, and says so in a NOTE. Call it between events; again is harmless.
 */
void cua_fold_everything(CuaFold *fold);
