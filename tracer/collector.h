/* The tracer's end of the shared memory: it drains the guests' rings and answers their requests. */
#pragma once
#include "format/shm.h"
#include "tracer/tasks.h"

/* `guest_path` is what guests put into LD_PRELOAD. */
CuaCollector *cua_collector_new(CuaSession *session, const char *guest_path, GError **error);
/* Tells the guests that the tracer has gone. */
void cua_collector_stop(CuaCollector *collector);
void cua_collector_free(CuaCollector *collector);

/* "CUA_SESSION=...", for the command's environment; to g_free(). */
char *cua_collector_variable(const CuaCollector *collector);
guint32 *cua_collector_doorbell(CuaCollector *collector);
/* Adds a fact to the guests' memo; see format/memo.h. */
void cua_collector_publish(CuaCollector *collector, guint64 fact);

/* Takes in new threads and drains every ring. Returns how soon it wants to do so again, in ns. */
guint64 cua_collector_drain(CuaCollector *collector);
/* Answers the guests that wait for us. Returns whether there was any. */
gboolean cua_collector_serve(CuaCollector *collector);

/* The process has ended, or an exec has replaced its image. */
void cua_collector_release_image(CuaCollector *collector, CuaProcess *process);

/* The header of a thread's ring, to be read with suspicion. */
const CuaRing *cua_feed_ring(const CuaFeed *feed);
/* Whether the ring holds slots that have not been drained. */
gboolean cua_feed_is_behind(const CuaFeed *feed);
void cua_feed_drain(CuaFeed *feed);
/* Its owner has gone: offers the ring to another thread. */
void cua_feed_close(CuaFeed *feed);
