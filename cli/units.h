/* Quantities as users type them. */
#pragma once
#include <glib.h>

gboolean cua_parse_duration(const char *text, guint64 *ns, GError **error);
gboolean cua_parse_size(const char *text, guint64 *bytes, GError **error);
gboolean cua_parse_number(const char *text, guint64 *number, GError **error);
