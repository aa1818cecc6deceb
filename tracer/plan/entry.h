/* The choice of a patch for the first bytes of one function.
 *
 * Each patch is tried in turn, the cheapest to run first. A patch will do if the instructions under
 * it can be moved and every branch to them can follow. A trap comes last, since a single one puts
 * the whole process under ptrace. */
#pragma once
#include "tracer/plan/draft.h"

typedef enum {
    CUA_EFFORT_PLAIN, /* only a patch that takes nothing but the function's first bytes */
    CUA_EFFORT_FULL,
} CuaEffort;

/* Names the bytes that must be scanned for before cua_entry_place() with this effort. */
void cua_entry_watch(CuaDraft *draft, const CuaEntry *entry, CuaEffort effort);
/* Decides entry->move and `probe`. FALSE if it takes more effort, or cannot be done at all. */
gboolean cua_entry_place(CuaDraft *draft, CuaEntry *entry, CuaEffort effort, CuaPlanProbe *probe);
/* Whether a jump will do without padding, though it moves a call. Such entries are placed last. */
gboolean cua_entry_can_spare_padding(CuaDraft *draft, const CuaEntry *entry);
