#include "tracer/clock.h"

#include <time.h>

#include "tracer/x86_64/counter.h"

enum {
    SHORTEST_BASELINE_NS = 50000,
    /* A correction smaller than this is not worth a step in the middle of some call. */
    TOLERATED_DRIFT_NS = 2000,
};

guint64 cua_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return cua_timespec_ns(now);
}

/* The closest of a few pairs, since any one may be split by an interrupt. */
static void read_both(guint64 *ticks, guint64 *ns)
{
    guint64 closest = G_MAXUINT64;
    for (int i = 0; i < 4; i++) {
        guint64 before = cua_read_counter(), now_ns = cua_now_ns();
        guint64 gap = cua_read_counter() - before;
        if (gap <= closest) {
            closest = gap;
            *ticks = before + gap / 2;
            *ns = now_ns;
        }
    }
}

void cua_clock_init(CuaClock *clock)
{
    g_autofree char *source = NULL;
    g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource", &source,
                        NULL, NULL);
    *clock = (CuaClock){.is_counter = g_strcmp0(source, CUA_COUNTER_SOURCE "\n") == 0,
                        .ns_per_tick = 1ULL << 32};
    if (clock->is_counter)
        read_both(&clock->first_ticks, &clock->first_ns);
}

void cua_clock_tune(CuaClock *clock)
{
    if (!clock->is_counter)
        return;
    guint64 ticks = 0, ns = 0;
    do
        read_both(&ticks, &ns);
    while (ns - clock->first_ns < SHORTEST_BASELINE_NS);
    guint64 predicted_ns = cua_clock_ns(clock, ticks);
    gint64 drift_ns = (gint64)(ns - predicted_ns);
    clock->base_ns = ABS(drift_ns) < TOLERATED_DRIFT_NS ? predicted_ns : ns;
    clock->base_ticks = ticks;
    clock->ns_per_tick =
        (guint64)(((unsigned __int128)(ns - clock->first_ns) << 32) / (ticks - clock->first_ticks));
}
