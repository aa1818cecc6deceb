/* One segment of a rotated recording: a whole trace of a span of time.
 *
 * It takes records of the long stream and makes them stand alone. A definition is written when the
 * segment first refers to it, references to tasks that it lacks are dropped, and spans are cut to
 * its own. */
#pragma once
#include "format/schema.h"
#include "format/trace.h"

/* Copies of the stream's MODULE, FRAME, FUNCTION and SITE records, by id. */
typedef struct {
    GPtrArray *of[CUA_SPACE_COUNT];
} CuaDefinitions;

typedef struct {
    CuaTraceWriter *writer;
    CuaSink *file;     /* the writer's sink, or a filter in front of it */
    CuaSink *observer; /* also gets the records, unless it is NULL */
    const CuaDefinitions *definitions;
    GHashTable *ids[CUA_SPACE_COUNT];
    guint64 start_ns;
    guint64 end_ns;    /* G_MAXUINT64 until it is known */
    guint64 latest_ns; /* of all instants in it */
} CuaSegment;

/* Takes over `writer`. The first record has to be a RUN that starts at `start_ns`. */
CuaSegment *cua_segment_new(CuaTraceWriter *writer, const CuaDefinitions *definitions,
                            guint64 start_ns);
void cua_segment_put(CuaSegment *segment, const CuaEvent *event);
/* Ends the threads and processes that are still live, and the trace, at `end_ns`. */
void cua_segment_end(CuaSegment *segment);
/* Closes the file. The error says what was lost. */
gboolean cua_segment_close(CuaSegment *segment, GError **error);
