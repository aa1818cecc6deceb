/* A library's functions, written as the lines of a list. */
#pragma once
#include "filters/elf.h"

/* `library` is a path, or a soname that the loader would find. */
CuaElf *cua_listing_open(const char *library, GError **error);

/* The sorted names, without versions or repeats; an array that frees its strings. `patterns`
 * (NULL-terminated, maybe empty) are lines of a list. Without `all`, only exports
 * count, unless there are none. */
GPtrArray *cua_listing_names(CuaElf *elf, char **patterns, gboolean all, gboolean demangle,
                             GError **error);
