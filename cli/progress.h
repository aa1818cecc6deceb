/* A line on stderr that shows how far long work has come.
 *
 * It appears only on a terminal, and only after the work has taken a second. */
#pragma once
#include <glib.h>

/* `amount` is shown as a share of `total`, or as bytes if that is 0. Cheap to call often. */
void cua_progress_update(const char *work, guint64 amount, guint64 total);
/* Takes the line away. Call it before anything else is printed. */
void cua_progress_end(void);
