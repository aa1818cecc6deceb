/* What the ids of an event stream stand for.
 *
 * The tables are a sink. Put it first in a tee, and every analyzer behind it can look up any id
 * that it is handed. Whatever a look-up returns lives as long as the tables. Id 0, or one that was
 * never defined, gives a record of zeros and empty strings, never NULL. */
#pragma once
#include "format/event.h"

typedef struct {
    guint32 id;
    guint32 parent;
    guint32 pid;
    guint64 start_ns;
    const char *program; /* the base name of what it ran last */
} CuaProcessName;

typedef struct {
    guint32 id;
    guint32 process;
    guint32 pid;
    guint32 tid;
    guint64 start_ns;
    const char *name; /* "" until the thread has ended */
} CuaThreadName;

typedef struct {
    CuaSink sink;
    CuaRun run; /* its lists end in NULL */
    CuaEnd end; /* zeros until END */
    CuaCost costs[CUA_PROBE_KIND_COUNT];
    GArray *notes;    /* of CuaNote */
    GArray *unprobed; /* of CuaUnprobed, without repeats */

    /* By id, with NULL in the gaps. */
    GPtrArray *modules, *functions, *sites, *frames, *processes, *threads;
    GStringChunk *strings;
    GHashTable *unprobed_seen;
} CuaNames;

CuaNames *cua_names_new(void);
void cua_names_free(CuaNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaNames, cua_names_free)

const CuaModule *cua_names_module(const CuaNames *names, guint32 id);
const CuaFunction *cua_names_function(const CuaNames *names, guint32 id);
const CuaSite *cua_names_site(const CuaNames *names, guint32 id);
const CuaFrame *cua_names_frame(const CuaNames *names, guint32 id);
const CuaProcessName *cua_names_process(const CuaNames *names, guint32 id);
const CuaThreadName *cua_names_thread(const CuaNames *names, guint32 id);

/* The name of the module that defines a function, or "". */
const char *cua_names_library(const CuaNames *names, guint32 function);

/* A copy of `text` that lives as long as the tables. Equal texts get the same copy, and so do the
 * strings of the records above. */
const char *cua_names_intern(CuaNames *names, const char *text);
