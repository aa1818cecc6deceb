/* What cua-lt, cua run and cua attach share: the options for selecting and recording, and the
 * way from the tracer's events to the trace file. */
#pragma once
#include "cli/command.h"
#include "format/tee.h"
#include "format/trace.h"
#include "tracer/record.h"

extern const CuaOption cua_selecting_options[]; /* -E -e -x -l -L --external --probe */
extern const CuaOption cua_keeping_options[]; /* --args --min-duration --max-size --keep-secrets */
extern const CuaOption cua_waiting_options[]; /* --threshold */

typedef struct {
    CuaRecordOptions options;
    CuaTee kept; /* add what should see the events as the trace holds them */
    CuaTee all;  /* add what should see every call, folded or not */
    struct CuaFold *fold;
    CuaTraceWriter *writer;
    guint64 max_size_bytes;
    CuaSink saving;
    CuaSink watching;
} CuaRecording;

/* Selects more functions, as -x does. */
gboolean cua_recording_select(const char *pattern, GError **error);
/* Whether -E was given. */
gboolean cua_recording_has_list(void);

/* Takes the parsed options. With `assume_main`, no selection means -e @MAIN. `trace_path` may be
 * NULL. The tracer's sink is `&recording->all.sink`. */
gboolean cua_recording_open(CuaRecording *recording, gboolean assume_main, const char *trace_path,
                            GError **error);
/* A filter that applies --min-duration, for a trace that is written elsewhere. */
CuaSink *cua_recording_new_filter(CuaSink *out);
void cua_recording_free_filter(CuaSink *filter);
/* Closes the trace. If some of it was lost, says so on stderr and returns FALSE. */
gboolean cua_recording_close(CuaRecording *recording);

/* Ends cua as the command ended: returns its exit status, or dies by its signal. With an `error`,
 * returns the status that stands for that. */
int cua_exit_like(int wait_status, const GError *error);
