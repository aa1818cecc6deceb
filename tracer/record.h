/* Recording, as the commands see it: a command or a running process in, events out. */
#pragma once
#include "filters/selection.h"
#include "format/event.h"

typedef struct {
    CuaSelection *selection; /* NULL probes nothing */
    gboolean breakpoints;    /* ptrace alone; nothing is loaded into the program */
    gboolean external;       /* only calls that enter a module from outside it */
    gboolean arguments;      /* DETAIL steps */
    guint stack_depth;       /* STACK steps of this many frames; needs `breakpoints` */
    gboolean waits;
    gboolean exact; /* attach: time each system call through ptrace */
    gboolean keep_secrets;
    guint64 threshold_ns;
} CuaRecordOptions;

#define CUA_TRACER_ERROR (g_quark_from_static_string("cua-tracer"))
/* Error codes are the exit statuses that they stand for. */
enum { CUA_TRACER_FAILED = 125, CUA_TRACER_CANNOT_RUN = 126, CUA_TRACER_NOT_FOUND = 127 };

/* Runs `argv` to its end, passing signals on, and gives its wait status. If it cannot be started,
 * `sink` gets no event. */
gboolean cua_record_command(const CuaRecordOptions *options, char **argv, CuaSink *sink,
                            int *status, GError **error);
