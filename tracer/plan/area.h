/* The bytes that carry out a draft: the area of new code, and the patches that lead there. */
#pragma once
#include "tracer/plan/draft.h"

typedef struct {
    CuaPatch patch;
    guint8 field; /* the offset of a distance to the area that is still open, or 0 */
    guint32 to;   /* where in the area that leads */
} CuaOpenPatch;

struct CuaPlan {
    CuaPlanProbe *probes;
    CuaEmitter area;
    GArray *patches; /* of CuaOpenPatch, sorted by address */
    GArray *traps;   /* of CuaTrap, likewise */
    GArray *claims;  /* of CuaRange: what a plan beside this one must leave alone */
};

/* Writes the area, patches and traps of `plan`, whose probes have their ways. `entries` has one for
 * each probe; that of an import holds just the slot, as its address. */
void cua_area_write(CuaPlan *plan, CuaDraft *draft, const CuaEntry *entries, gsize count,
                    const CuaPlanOptions *options);
