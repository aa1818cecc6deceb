/* The probes of one file: what the user selected and what the tracer needs for itself, planned.
 *
 * A set of probes is kept with its file and serves every process that wants the same. */
#pragma once
#include "tracer/catalog.h"

/* Bytes at the start of an area, for the gates' use. */
enum { CUA_AREA_HEADER_BYTES = 16 };

typedef enum {
    CUA_PROBE_TIMED,
    CUA_PROBE_COUNTED,  /* it reads its return address, which the jump recorder must leave alone */
    CUA_PROBE_MARKS,    /* longjmp and the like: call cua_calls_mark() */
    CUA_PROBE_LOADER,   /* the debugger hook of the dynamic loader: call cua_space_sync() */
    CUA_PROBE_RESOLVER, /* of a selected IFUNC: call cua_space_resolved() with its result */
} CuaProbeRole;

struct CuaProbe {
    guint32 id;
    CuaProbeRole role;
    CuaProbeKind kind;
    guint32 function;  /* 0 until its first site */
    gboolean selected; /* by the user; a MARKS or LOADER probe may be that too */
    gboolean is_import;
    CuaFile *file;
    guint64 address; /* in the file */
    const char *symbol;
};

/* One place to probe. Arrays of them are compared bytewise, so it has no padding. */
typedef struct {
    CuaPlanTarget target;
    const char *symbol;
    guint32 role;
    guint32 selected;
} CuaWant;

typedef struct {
    CuaPlan *plan;
    guint32 gate_size;
    gsize count;
    CuaProbe probes[];
} CuaProbeSet;

/* The CuaWant of a file, imports last; the array belongs to the file. IFUNCs appear as their
 * resolvers, in the order in which they were listed, since several may pick one function. */
GArray *cua_probes_wanted(CuaSession *session, CuaFile *file, gboolean is_main, CuaPlanStyle style);

/* Plans `wants` (CuaWant), clear of the plans `beside` (CuaPlan), and reports those that fail. */
const CuaProbeSet *cua_probe_set(CuaSession *session, CuaFile *file, CuaPlanStyle style,
                                 const GArray *wants, const GPtrArray *beside);
