/* All that cua-lt prints, and the options that steer it: [perf] lines, ltrace's call log and
 * table, and the closing rankings. */
#pragma once
#include "cli/command.h"
#include "format/event.h"

extern const CuaOption cua_ltrace_output_options[]; /* -c -o -T -C -f -t -r -n -w --perf --top */

typedef struct CuaLtraceOutput CuaLtraceOutput;

/* Takes the parsed options and opens their files. `has_list`: -E was given. */
CuaLtraceOutput *cua_ltrace_output_open(gboolean has_list, GError **error);
/* Takes the stream after folding. */
CuaSink *cua_ltrace_output_sink(CuaLtraceOutput *output);
/* Whether anything would show the argument and result registers. */
gboolean cua_ltrace_output_wants_arguments(const CuaLtraceOutput *output);
/* How many frames the call log shows for each call. */
guint cua_ltrace_output_stack_depth(const CuaLtraceOutput *output);
/* Prints the summaries, unless the stream never began, and what output was lost. Frees `output`. */
void cua_ltrace_output_close(CuaLtraceOutput *output);
