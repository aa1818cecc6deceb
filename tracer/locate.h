/* Finding the files that a recording starts from. */
#pragma once
#include "format/program.h"
#include "tracer/record.h"

/* The path that the shell would run for `name`, to g_free(); or NULL, with the shell's status. */
char *cua_locate_command(const char *name, GError **error);
CuaExecKind cua_command_kind(const char *path);
gboolean cua_command_changes_privileges(const char *path);

/* Where a file of lib/cua lies, seen from our own program; to g_free(). */
char *cua_locate_own(const char *name, GError **error);
/* libcua.so, under a name that LD_PRELOAD can hold; to g_free(). Where no probes are wanted, a
 * lighter copy serves if it is installed. */
char *cua_locate_guest(gboolean with_probes, GError **error);
