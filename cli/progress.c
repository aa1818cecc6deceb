#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

enum { DELAY_US = G_USEC_PER_SEC, INTERVAL_US = G_USEC_PER_SEC / 10 };

static gint64 due_us; /* 0 while there is no work */
static int shown_width;

void cua_progress_update(const char *work, guint64 amount, guint64 total)
{
    gint64 now_us = g_get_monotonic_time();
    if (due_us == 0)
        due_us = now_us + DELAY_US;
    if (now_us < due_us)
        return;
    due_us = now_us + INTERVAL_US;
    /* This fails for anything but a terminal, and a background job has none of its own. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;

    g_autofree char *done =
        total ? g_strdup_printf("%.0f%%", 100.0 * (double)MIN(amount, total) / (double)total)
              : g_format_size(amount);
    g_autofree char *line = g_strdup_printf("cua: %s: %s", work, done);
    shown_width = fprintf(stderr, "\r%-*s", shown_width, line) - 1;
}

void cua_progress_end(void)
{
    if (shown_width > 0)
        fprintf(stderr, "\r%*s\r", shown_width, "");
    shown_width = 0;
    due_us = 0;
}
