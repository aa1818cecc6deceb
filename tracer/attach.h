/* Recording a process that is running already. */
#pragma once
#include <sys/types.h>

#include "tracer/record.h"

/* Records `pid` and its descendants until that process ends, `duration_ns` is over (0: never), or
 * we get SIGINT, SIGTERM or SIGHUP. Only a selection or `exact` puts it under ptrace; otherwise it
 * is sampled, and never stopped. If it cannot be looked at, `sink` gets no event. */
gboolean cua_record_process(const CuaRecordOptions *options, pid_t pid, guint64 duration_ns,
                            CuaSink *sink, GError **error);
