/* Who refers to the bytes that a plan wants to replace?
 *
 * Decoding a whole library to find out would be too slow for a short list. So the plan names the
 * bytes that it cares about, one scan of the raw text finds every candidate, and only the functions
 * that hold a candidate are decoded to see whether it is real. */
#pragma once
#include "tracer/plan/code.h"
#include "tracer/plan/scan.h"

typedef struct CuaReferences CuaReferences;

/* With `is_local`, only the code near each watched range is scanned. */
CuaReferences *cua_references_new(CuaCode *code, gboolean is_local);
void cua_references_free(CuaReferences *references);

void cua_references_watch(CuaReferences *references, CuaRange range);
/* Finds the candidates for what has been watched since the last time, if anything. */
void cua_references_scan(CuaReferences *references);

/* The candidates that lead into `range`, sorted by destination; valid until the next scan. */
const CuaScanHit *cua_references_hits(const CuaReferences *references, CuaRange range,
                                      gsize *count);

typedef enum {
    CUA_HIT_FALSE,  /* bytes in the middle of some other instruction */
    CUA_HIT_BRANCH, /* a direct jump or conditional branch */
    CUA_HIT_FIXED,  /* a call, a pointer, or something in bytes that do not decode */
} CuaHitKind;

/* Sets `branch` for CUA_HIT_BRANCH. */
CuaHitKind cua_references_verify(CuaReferences *references, const CuaScanHit *hit,
                                 CuaInstruction *branch);
/* Whether all of `range` has been scanned for, and nothing leads there from outside `except`. */
gboolean cua_references_none(CuaReferences *references, CuaRange range, CuaRange except);
