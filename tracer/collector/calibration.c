/* The cost of a jump probe, from calls of an empty function in the program itself. */
#include "tracer/collector/private.h"

void cua_calibration_begin(CuaCalibration *calibration, CuaFeed *feed)
{
    *calibration = (CuaCalibration){.feed = feed,
                                    .inside_ticks = g_array_new(FALSE, FALSE, sizeof(guint64)),
                                    .total_ticks = g_array_new(FALSE, FALSE, sizeof(guint64))};
}

void cua_calibration_note(CuaCalibration *calibration, guint32 slot_kind, guint64 ticks)
{
    guint64 since_entry = ticks - calibration->entered_ticks;
    if (calibration->entered_ticks)
        g_array_append_val(slot_kind == CUA_SLOT_RETURN ? calibration->inside_ticks
                                                        : calibration->total_ticks,
                           since_entry);
    if (slot_kind == CUA_SLOT_ENTER)
        calibration->entered_ticks = ticks;
}

static int by_size(gconstpointer a, gconstpointer b)
{
    guint64 left = *(const guint64 *)a, right = *(const guint64 *)b;
    return (left > right) - (left < right);
}

/* A mean, since some counters move in steps as large as the cost itself; without the outliers,
 * which are page faults and interrupts. */
static guint64 typical_ps(GArray *ticks, const CuaClock *clock)
{
    if (!ticks->len)
        return 0;
    g_array_sort(ticks, by_size);
    guint64 most = 2 * g_array_index(ticks, guint64, ticks->len / 2) + 1, sum = 0, count = 0;
    for (; count < ticks->len && g_array_index(ticks, guint64, count) <= most; count++)
        sum += g_array_index(ticks, guint64, count);
    return count ? cua_clock_span_ns(clock, sum * 1000 / count) : 0;
}

void cua_calibration_end(CuaCalibration *calibration, CuaSession *session)
{
    guint64 total_ps = typical_ps(calibration->total_ticks, &session->clock);
    guint64 inside_ps = typical_ps(calibration->inside_ticks, &session->clock);
    CUA_PUT(session->sink, COST, cost, CUA_PROBE_JUMP, MIN(inside_ps, total_ps), total_ps);
    g_array_unref(calibration->inside_ticks);
    g_array_unref(calibration->total_ticks);
    *calibration = (CuaCalibration){.done = TRUE};
}
