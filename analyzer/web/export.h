/* The page of `cua view` as one file that works offline.
 *
 * The file stays under 20 MB: past that, the shortest calls and waits are folded, and the page
 * says so. */
#pragma once
#include "format/output.h"

/* Reads the traces in `paths` (NULL-terminated). An error in writing stays with `output`. */
gboolean cua_web_export(const char *const *paths, CuaOutput *output, GError **error);
