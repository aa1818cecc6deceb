/* A search of raw text for whatever could be an instruction that refers to a watched address.
 *
 * It knows no instruction boundaries, so it misses nothing and reports some things that are not
 * there. In exchange it runs at the speed of memory. */
#pragma once
#include "tracer/plan/marks.h"

typedef struct {
    guint64 to;
    guint64 field; /* the address of the distance within the instruction; 0 for a pointer in data */
} CuaScanHit;

/* Append to `hits`, an array of CuaScanHit. */
void cua_scan_far(const CuaCodeSegment *segment, const CuaMarks *watched, GArray *hits);
/* Short branches into `range`. */
void cua_scan_near(const CuaCodeSegment *segment, CuaRange range, GArray *hits);
/* Pointers that the loader will write. */
void cua_scan_relocations(const CuaLayout *layout, const CuaMarks *watched, GArray *hits);
