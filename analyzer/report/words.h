/* The words in which verdicts, tables and diffs speak of categories and hot spots.
 *
 * The results hold users' bytes as they are. Whoever prints them makes them safe. */
#pragma once
#include "analyzer/timeline/findings.h"

/* What time of a category goes to: "sleeping", "waiting for locks". */
const char *cua_category_activity(CuaCategory category);

/* `flock on data.lock at main.c:7 in "prog"`, `41 runs of "sleep 1", started from convert.sh:7` */
void cua_words_hotspot(GString *out, const CuaTimeline *timeline, const CuaHotspot *hotspot);
/* The same without the thread and the command. */
void cua_words_target(GString *out, const CuaTimeline *timeline, const CuaHotspot *hotspot);
/* A command without the last arguments that take it past `size_bytes`. A string to g_free(). */
char *cua_words_command(const char *command, gsize size_bytes);
/* A demangled name, short enough for a sentence. A string to g_free(). */
char *cua_words_function(const char *name);
/* `thread "worker"`, or `thread 4711` if its name is no more than its program's. */
void cua_words_thread(GString *out, const CuaTimelineThread *thread);
/* "sleep 86%, cpu 12%": the largest `count` categories, as far as they reach 1%. */
void cua_words_breakdown(GString *out, const CuaBreakdown *breakdown, guint count);
