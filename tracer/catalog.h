/* The ELF files, functions and call sites of a recording, each with its id in the trace.
 *
 * Files are known by identity, and keep their plans, so the thousandth process that maps one
 * costs a look-up. This module sends MODULE, FUNCTION, SITE and UNPROBED. */
#pragma once
#include "tracer/maps.h"
#include "tracer/plan/plan.h"
#include "tracer/session.h"

typedef struct {
    CuaElf *elf;
    guint32 module; /* 0 until cua_catalog_module_of() */
    /* For tracer/probes.c. */
    CuaPlanner *planner;
    GHashTable *probe_sets;
    GArray *wants[2]; /* as a library, and as the program */
    guint generations[2];
} CuaFile;

typedef struct CuaProbe CuaProbe;

CuaCatalog *cua_catalog_new(CuaSession *session);
void cua_catalog_free(CuaCatalog *catalog);

/* The file behind a mapping of `pid`, as that process sees it; rebuilt from its memory if it has
 * been deleted or replaced. NULL if it is no ELF file of this machine. */
CuaFile *cua_catalog_file_mapped(CuaCatalog *catalog, pid_t pid, const CuaMapping *mapping);
/* The file at `path` under the root of `pid`, or under ours if that process has gone. */
CuaFile *cua_catalog_file_named(CuaCatalog *catalog, pid_t pid, const char *path);
guint32 cua_catalog_module_of(CuaCatalog *catalog, CuaFile *file);
/* A module id for a path, without opening the file. */
guint32 cua_catalog_module_named(CuaCatalog *catalog, const char *path);

/* Gives `probe` its id. The catalog only borrows it. */
void cua_catalog_add_probe(CuaCatalog *catalog, CuaProbe *probe);
/* NULL for an id that was never given. */
const CuaProbe *cua_catalog_probe(const CuaCatalog *catalog, guint32 id);

/* `caller` is NULL for code outside any file. Returns 0 for a call that --external leaves out. */
guint32 cua_catalog_site(CuaCatalog *catalog, const CuaProbe *probe, CuaFile *caller,
                         guint64 caller_offset);
/* The site of a call of `probe` that the call of site `jumper` jumped to. */
guint32 cua_catalog_tail_site(CuaCatalog *catalog, const CuaProbe *probe, guint32 jumper);
guint32 cua_catalog_function_of_site(const CuaCatalog *catalog, guint32 site);
void cua_catalog_unprobed(CuaCatalog *catalog, CuaFile *file, const char *symbol,
                          const char *reason);
/* Sends UNPROBED for all that the selection names and no file had. */
void cua_catalog_report_unmatched(CuaCatalog *catalog);
