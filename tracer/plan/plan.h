/* The planner: how to divert chosen places of one ELF file through probes.
 *
 * A plan is made from the file alone and holds no process address, so one plan serves every
 * process that maps the file. It has three parts: an *area* of new code, to be mapped within
 * CUA_PLAN_REACH of the module; *patches* to the module's text that lead there; and *traps*, the
 * int3s among those patches, each with the place in the area where the thread goes on.
 *
 * In the area each probe has a *gate*, `gate_size` bytes that the recorder fills in, and directly
 * after it a *body*, which does what the function would have done from its first byte. Both are
 * entered with the registers, flags and stack of that moment. */
#pragma once
#include "filters/elf.h"

/* No byte of the area may lie further than this from any byte of the module. */
#define CUA_PLAN_REACH 0x7ff00000

typedef enum {
    CUA_PLAN_JUMPS, /* a jump wherever one is safe, else a trap */
    CUA_PLAN_TRAPS, /* a trap at every function */
} CuaPlanStyle;

/* A function, or else an import: the module's own calls through that GOT slot. */
typedef struct {
    guint64 address;
    guint64 size; /* 0 if unknown, as for the target of an IFUNC */
    const CuaImport *import;
} CuaPlanTarget;

typedef enum {
    CUA_WAY_UNPROBED,
    CUA_WAY_JUMP,
    CUA_WAY_SHORT_JUMP, /* two bytes, to a jump in nearby padding */
    CUA_WAY_TRAP,
    CUA_WAY_IMPORT, /* PLT entries and calls through the slot lead to the gate */
} CuaWay;

typedef struct {
    CuaWay way;
    /* Why it is unprobed, or why a trap and no jump: one of a few fixed phrases. NULL for an import
     * that nothing calls. */
    const char *reason;
    /* It looks at its return address, or may tail-call a function that does, so that must stay. */
    gboolean reads_return;
    /* The gate needs an int3 elsewhere too (a loop back to the first byte, say). */
    gboolean needs_trap;
    guint32 gate; /* offset in the area */
} CuaPlanProbe;

enum { CUA_PATCH_MAX = 16 };

typedef struct {
    guint64 address; /* the file's own, before the load bias */
    guint32 target;  /* the index of the target that it serves */
    guint8 size;
    guint8 before[CUA_PATCH_MAX];
    guint8 after[CUA_PATCH_MAX];
} CuaPatch;

typedef struct {
    guint64 address;
    guint32 target;
    guint32 resume;    /* offset in the area; for an entry, the target's gate */
    gboolean is_entry; /* else a branch that is no call, and must pass the gate by */
} CuaTrap;

/* What is known of the code of one file. */
typedef struct CuaPlanner CuaPlanner;
typedef struct CuaPlan CuaPlan;

/* Borrows `elf`. Does no work until the first plan. */
CuaPlanner *cua_planner_new(CuaElf *elf);
void cua_planner_free(CuaPlanner *planner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaPlanner, cua_planner_free)

typedef struct {
    CuaPlanStyle style;
    guint32 header_size; /* bytes left free at the start of the area */
    guint32 gate_size;
    /* Plans that are installed in the module already; their patches are left alone. */
    const CuaPlan *const *beside;
    gsize beside_count;
    /* NULL, or a flag for each target: the module's own calls of that function need not reach the
     * gate, and where possible go round it. Patches calls all over the text, so no thread may run
     * while such a plan is installed. */
    const gboolean *bypassed;
    /* The caller knows the targets as ordinary functions that nothing enters sideways from afar, so
     * the rest of the file and its symbols need not be read. */
    gboolean are_well_known;
} CuaPlanOptions;

/* Never fails: what cannot be probed has CUA_WAY_UNPROBED and a reason. Targets are distinct. */
CuaPlan *cua_plan_new(CuaPlanner *planner, const CuaPlanTarget *targets, gsize count,
                      const CuaPlanOptions *options);
void cua_plan_free(CuaPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaPlan, cua_plan_free)

/* One for each target, in their order. */
const CuaPlanProbe *cua_plan_probes(const CuaPlan *plan);
/* Sorted by address. */
const CuaTrap *cua_plan_traps(const CuaPlan *plan, gsize *count);
gsize cua_plan_area_size(const CuaPlan *plan);

/* Fits the plan to a module loaded with `bias` and an area at `area_address`. Fills `area`
 * (cua_plan_area_size() bytes; header and gates are no-ops) and returns the CuaPatch array, sorted
 * by address and without overlaps. */
GArray *cua_plan_link(const CuaPlan *plan, guint64 bias, guint64 area_address, guint8 *area);
