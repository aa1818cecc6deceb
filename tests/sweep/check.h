/* Holds a plan against a second decoder, Capstone, which shares nothing with the planner.
 *
 * The file's code is followed twice in step, as it is and as patched, from every probed entry and
 * from every branch in the file that touches a patch. Both must run the same instructions. */
#pragma once
#include "tracer/plan/plan.h"

typedef struct Listing Listing;

/* Decodes all code of `elf`, which it borrows. */
Listing *listing_new(CuaElf *elf);
void listing_free(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

/* Prints each fault, and returns how many there were. */
guint check_plan(const Listing *listing, const CuaPlan *plan, const CuaPlanTarget *targets,
                 gsize count, guint32 gate_size);
