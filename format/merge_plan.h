/* Which of several traces are merged, in what order, and how their clocks line up. */
#pragma once
#include "format/event.h"

/* A trace, known by its first record. */
typedef struct {
    const char *name;
    const CuaRun *run;
    gpointer data;
    guint64 shift_ns; /* what moves its instants to the common timeline, modulo 2^64 */
} CuaMergeInput;

static inline const CuaMergeInput *cua_merge_input(const GArray *inputs, guint index)
{
    return &g_array_index(inputs, CuaMergeInput, index);
}

/* Drops those of `inputs` that another one holds, sets the shifts of the rest, and sorts them by
 * their start, with the segments of a recording together. Fails if a recording would count twice.
 */
gboolean cua_merge_plan(GArray *inputs, GError **error);

/* Adds a name, to g_free(), for each recording that the trace holds. */
void cua_merge_add_parts(GPtrArray *parts, const CuaRun *run);
