#include "cli/live.h"

#include <poll.h>
#include <unistd.h>

#include "analyzer/text.h"

/* The pause after a redraw is at least REDRAW_BUDGET times as long as that took. */
enum { REDRAW_US = 500 * 1000, REDRAW_BUDGET = 200 };

static gboolean may_draw(void)
{
    struct pollfd terminal = {.fd = STDERR_FILENO, .events = POLLOUT};
    pid_t in_front = tcgetpgrp(STDERR_FILENO);
    return (in_front < 0 || in_front == getpgrp()) && poll(&terminal, 1, 0) == 1 &&
           terminal.revents == POLLOUT;
}

static void replace_with(CuaLive *live, const char *text)
{
    /* The carriage return also covers the "^C" that the terminal echoes. */
    g_autofree char *up = live->lines ? g_strdup_printf("\r\x1b[%uA\x1b[J", live->lines) : NULL;
    fprintf(stderr, "%s%s", up ? up : "", text);
    live->lines = 0;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        live->lines++;
}

static void redraw(CuaSink *sink)
{
    CuaLive *live = (CuaLive *)sink;
    gint64 start_us = g_get_monotonic_time();
    if (start_us < live->next_us || !live->report || !may_draw())
        return;
    guint columns = cua_style_for(STDERR_FILENO).columns;
    g_autofree char *summary = cua_report_summary(live->report, columns);
    g_autofree char *segment =
        live->segment ? g_strdup_printf("Segment %s. ", cua_text_count(live->segment).text) : NULL;
    g_autofree char *hint = g_strconcat(segment ? segment : "", "Ctrl-C ends the recording.", NULL);
    g_autofree char *fitted = cua_text_fit(hint, columns);
    g_autofree char *text = g_strconcat(summary, fitted, "\n", NULL);
    replace_with(live, text);
    gint64 end_us = g_get_monotonic_time();
    live->next_us = end_us + MAX(REDRAW_US, (end_us - start_us) * REDRAW_BUDGET);
}

static void ignore(CuaSink *sink G_GNUC_UNUSED, const CuaEvent *event G_GNUC_UNUSED)
{
}

gboolean cua_live_init(CuaLive *live)
{
    *live = (CuaLive){.sink = {ignore, redraw}};
    return isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void cua_live_erase(CuaLive *live)
{
    replace_with(live, "");
}
