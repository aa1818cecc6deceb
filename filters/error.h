/* The GError domain of this folder. Every message is ready to be shown. */
#pragma once
#include <glib.h>

#define CUA_FILTER_ERROR (g_quark_from_static_string("cua-filter"))
