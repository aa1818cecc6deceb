/* A flight recorder: a sink that writes a stream as a series of whole traces, and keeps the last.
 *
 * Each segment begins where the one before ends, so reading several gives the stream back. A wait
 * is reported only after it began; so a segment's file stays open for a moment after its end, to
 * take its part of the waits that cross it. */
#pragma once
#include "format/event.h"

typedef struct CuaRotator CuaRotator;

typedef struct {
    const char *path;    /* "svc.trace" gives svc.000001.trace, and so on */
    guint64 duration_ns; /* of a segment; 0 for no limit, as for the others */
    const char *symbol;  /* a segment holds `calls` calls of this function */
    guint64 calls;
    guint64 max_size_bytes; /* a segment ends early at this size */
    guint64 keep;           /* how many segments stay on disk, besides the newest while it grows */
    /* Optional; called as each segment begins. What it returns gets that segment's records, until
     * the next begins. */
    CuaSink *(*observe)(void *data);
    void *data;
    /* Optional; makes a filter in front of each segment's file. The rotator itself has to see every
     * step when it happens, so a filter that holds some back belongs here. */
    CuaSink *(*new_filter)(CuaSink *file);
    void (*free_filter)(CuaSink *filter);
} CuaRotation;

/* Fails now if the first segment cannot be written. Numbers go on from those that exist already,
 * and the files of earlier recordings are left alone. */
CuaRotator *cua_rotator_new(const CuaRotation *rotation, GError **error);
CuaSink *cua_rotator_sink(CuaRotator *rotator);
/* Frees the rotator. `paths` gets the segments that are on disk, oldest first, to g_strfreev(). The
 * error is the first that writing met. */
gboolean cua_rotator_close(CuaRotator *rotator, GStrv *paths, GError **error);
