/* CLOCK_MONOTONIC, and the guest's ticks in its terms. */
#pragma once
#include <glib.h>
#include <time.h>

#include "format/units.h"

typedef struct {
    gboolean is_counter; /* else ticks are nanoseconds already */
    guint64 base_ticks;
    guint64 base_ns;
    guint64 ns_per_tick; /* with 32 bits after the point */
    guint64 first_ticks;
    guint64 first_ns;
} CuaClock;

static inline guint64 cua_timespec_ns(struct timespec time)
{
    return (guint64)time.tv_sec * CUA_SECOND + (guint64)time.tv_nsec;
}

static inline struct timespec cua_timespec_of(guint64 ns)
{
    return (struct timespec){(time_t)(ns / CUA_SECOND), (long)(ns % CUA_SECOND)};
}

guint64 cua_now_ns(void);

void cua_clock_init(CuaClock *clock);
/* Takes another reading of both clocks, which refines the rate. */
void cua_clock_tune(CuaClock *clock);

static inline guint64 cua_clock_span_ns(const CuaClock *clock, guint64 ticks)
{
    return (guint64)(((unsigned __int128)ticks * clock->ns_per_tick) >> 32);
}

static inline guint64 cua_clock_ns(const CuaClock *clock, guint64 ticks)
{
    /* Scaled so that the result is the product's high half, which takes no shift. */
    gint64 ahead = (gint64)((ticks - clock->base_ticks) << 8);
    return clock->base_ns + (guint64)(((__int128)ahead * (gint64)(clock->ns_per_tick << 24)) >> 64);
}
