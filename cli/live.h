/* The summary that cua attach keeps up to date on a terminal.
 *
 * It is a sink, and redraws when it is flushed. It never waits for the terminal: while cua does,
 * a process with breakpoints would be waiting for cua. */
#pragma once
#include "analyzer/report/report.h"

typedef struct {
    CuaSink sink;
    CuaReport *report; /* what to show; the owner may replace it at any time */
    guint64 segment;   /* its number in a rotated recording, else 0 */
    guint lines;       /* on the screen now */
    gint64 next_us;
} CuaLive;

/* FALSE unless stderr is a terminal that can be redrawn. */
gboolean cua_live_init(CuaLive *live);
void cua_live_erase(CuaLive *live);
