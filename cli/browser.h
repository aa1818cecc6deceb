/* Opens an address that holds a secret in the user's browser.
 *
 * Every user of the machine can read a command line. So the browser gets the name of a private
 * file, which redirects to the address. */
#pragma once
#include <glib.h>

typedef struct CuaBrowser CuaBrowser;

/* Starts $BROWSER, or xdg-open where there is a display, and does not wait for it. If that fails,
 * now or later, a line on stderr says what to do instead. May return NULL. */
CuaBrowser *cua_browser_open(const char *url, guint port);
/* Removes the file, and leaves the browser running. */
void cua_browser_free(CuaBrowser *browser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaBrowser, cua_browser_free)
