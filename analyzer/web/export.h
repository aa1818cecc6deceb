/* The page of `cua view` as one file that works offline.
 *
 * The file stays under 20 MB: past that, the shortest calls and waits are folded, and the page
 * says so. */
#pragma once
#include <glib.h>
#include <stdio.h>

/* Reads the traces in `paths` (NULL-terminated). The caller checks `out` for write errors. */
gboolean cua_web_export(const char *const *paths, FILE *out, GError **error);
