/* "Did you mean": the closest real name to one that matched nothing. */
#pragma once
#include "filters/elf.h"

typedef struct CuaHints CuaHints;

/* Borrows `modules` (CuaElf), which may be NULL. Does no work until the first question. */
CuaHints *cua_hints_new(GPtrArray *modules);
void cua_hints_free(CuaHints *hints);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaHints, cua_hints_free)

/* These return a string to g_free(), which is empty if nothing is close. All questions share a
 * fixed amount of work, so a list for some other program does not hold up the report. */
char *cua_hints_for_function(CuaHints *hints, const char *text);
char *cua_hints_for_library(CuaHints *hints, const char *pattern);
