/* The text of a list file, or the reason why the file is no list. */
#pragma once
#include <glib.h>

enum { CUA_LIST_LIMIT_MB = 64 };

/* "-" is stdin. Returns text to g_free(), without a NUL or a stray control character in it. */
char *cua_list_file_read(const char *path, GError **error);
/* The same from the file's bytes. `name` is for messages. */
char *cua_list_file_decode(const char *bytes, gsize size, const char *name, GError **error);
/* What messages call the file. */
const char *cua_list_file_name(const char *path);
