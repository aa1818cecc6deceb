/* Keeps passwords and tokens out of traces. */
#pragma once
#include <glib.h>

/* A copy of `argv`, to g_strfreev(), with what looks like a secret masked. */
GStrv cua_secrets_mask_arguments(const char *const *argv);
/* The same for one URL, path or other text; to g_free(). */
char *cua_secrets_mask_text(const char *text);
/* NAME for each variable, or NAME=value for the few that are harmless; to g_strfreev(). */
GStrv cua_secrets_summarise_environment(const char *const *environment);
