/* The segments of a rotated recording, and which of them differ from the rest.
 *
 * Each hot spot and function is held against its median over all segments. A segment differs if
 * one of them, in total or in its longest instance, is far above what is usual. */
#pragma once
#include "analyzer/report/report.h"

typedef struct CuaSegments CuaSegments;

/* Reads each of `paths` (NULL-terminated) by itself. Returns NULL without an error if they are not
 * two or more recordings of one attached process. */
CuaSegments *cua_segments_read(const char *const *paths, GError **error);
void cua_segments_free(CuaSegments *segments);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaSegments, cua_segments_free)

/* A new array, in the order of time. */
json_t *cua_segments_json(const CuaSegments *segments);
/* A section for the end of the terminal report. A `top` of 0 is a few rows. */
void cua_segments_print(const CuaSegments *segments, guint top, FILE *out);
