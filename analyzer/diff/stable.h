/* Text without the parts that differ from run to run, for matching one run with another. */
#pragma once
#include "analyzer/timeline/breakdown.h"

/* A command or path without temporary folders, random names and numbers. A string to g_free(). */
char *cua_stable_text(const char *text);
/* The same for the target of a wait. A host or an address loses only its port. */
char *cua_stable_target(CuaCategory category, const char *target);
