/* The JSON documents that the page reads. page/types.js describes their fields.
 *
 * Each function returns a new reference. Instants count from the start of the trace. */
#pragma once
#include "analyzer/web/scene.h"

/* Whether a process or thread of this lifetime is among those of at least `shortest_ns`. */
static inline gboolean cua_lives_for(guint64 start_ns, guint64 end_ns, guint64 shortest_ns)
{
    return end_ns - start_ns >= shortest_ns;
}

/* What lays out the timeline: the tree of processes and threads that lived for `shortest_ns` or
 * more, and the notes that go with the recording. */
json_t *cua_document_run(const CuaScene *scene, guint64 shortest_ns);

/* The verdict, the breakdown and the rankings. */
json_t *cua_document_summary(const CuaReport *report, guint max_apis);

/* What a click on a process shows. Arguments past `argv_bytes` are counted and left out. */
json_t *cua_document_process(const CuaTimelineProcess *process, gsize argv_bytes);
