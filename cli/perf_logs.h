/* Operands that are logs of [perf] lines, in place of traces. "-" is stdin. */
#pragma once
#include "format/event.h"

/* Judges by the start of the file, and takes nothing out of a pipe. What cannot be read is no log.
 */
gboolean cua_perf_logs_is_log(const char *path);

/* Reads the logs in `paths` (NULL-terminated) as one stream. Garbled lines become a NOTE. */
gboolean cua_perf_logs_read(const char *const *paths, CuaSink *sink, GError **error);
