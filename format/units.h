/* Lengths of time, in the nanoseconds that every instant and duration is kept in. */
#pragma once
#include <glib.h>

#define CUA_US G_GUINT64_CONSTANT(1000)
#define CUA_MS (1000 * CUA_US)
#define CUA_SECOND (1000 * CUA_MS)
