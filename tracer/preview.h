/* What would be probed in a program and the libraries that it links, without running it. */
#pragma once
#include "tracer/record.h"

/* `how` is a few words; `reason` is NULL where the probe is of the best kind. */
typedef void CuaPreviewFunc(const char *library, const char *symbol, const char *how,
                            const char *reason, void *data);

/* Names that match nothing come with a `library` of NULL. */
gboolean cua_preview(const CuaRecordOptions *options, const char *command, CuaPreviewFunc *each,
                     void *data, GError **error);
