/* A file being written, for traces and exports.
 *
 * The bytes go to a temporary file of mode 0600 beside the final one, which takes the final name
 * when it is published. Devices and pipes are written in place, and never renamed or replaced.
 * A write raises neither SIGPIPE nor SIGXFSZ: the first failure is kept until the end, and later
 * writes are dropped. */
#pragma once
#include <glib.h>

typedef struct CuaOutput CuaOutput;

/* From now on SIGINT, SIGTERM and SIGHUP remove the latest temporary file before they end the
 * process, and a closed pipe ends it as it does any filter. For commands that do nothing else. */
void cua_output_clean_up_on_signals(void);

/* "-" is stdout. An earlier file under `path` is left alone. */
CuaOutput *cua_output_open(const char *path, GError **error);
/* Gives the file its final name now, and keeps an earlier one as PATH.old. */
void cua_output_publish(CuaOutput *output);

void cua_output_write(CuaOutput *output, const void *bytes, gsize size);
/* Writes and empties `text`. */
void cua_output_drain(CuaOutput *output, GString *text);
void cua_output_fail(CuaOutput *output, int error_number);
gboolean cua_output_has_failed(const CuaOutput *output);
guint64 cua_output_size_bytes(const CuaOutput *output);

/* Frees the output. If not yet published, it replaces an earlier file, unless a write failed. */
gboolean cua_output_close(CuaOutput *output, GError **error);
/* Frees the output, and removes the file unless it was published. */
void cua_output_discard(CuaOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaOutput, cua_output_discard)
