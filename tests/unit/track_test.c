/* Holds a track's visits and seeks against a plain scan of the same random bars. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analyzer/web/track.h"

enum { SEED = 8, ROUNDS = 200 };
static const guint sizes[] = {0, 1, 63, 64, 65, 1024, 1025, 40000};

/* Mostly short, now and then 0 or beyond 32 bits. */
static guint64 random_ns(GRand *random)
{
    guint bits = g_rand_int_range(random, 0, 2000) ? g_rand_int_range(random, 0, 16) : 36;
    return (guint64)g_rand_double_range(random, 0, (double)(1ULL << bits));
}

static CuaTrack *fill(GRand *random, guint count, GArray *bars)
{
    CuaTrack *track = cua_track_new();
    CuaBar bar = {.count = 1};
    for (guint i = 0; i < count; i++) {
        bar.start_ns = bar.end_ns + random_ns(random);
        bar.busy_ns = random_ns(random);
        bar.end_ns = bar.start_ns + bar.busy_ns + g_rand_int_range(random, 0, 2);
        bar.label = g_rand_int(random) >> g_rand_int_range(random, 0, 32);
        bar.flags = g_rand_boolean(random) ? CUA_BAR_UNFINISHED : 0;
        cua_track_add(track, &bar);
        g_array_append_val(bars, bar);
    }
    cua_track_seal(track);
    return track;
}

static gboolean collect(void *bars, const CuaBar *bar)
{
    g_array_append_vals(bars, bar, 1);
    return TRUE;
}

static GArray *fold_plainly(const GArray *bars, const CuaLens *lens)
{
    GArray *out = g_array_new(FALSE, FALSE, sizeof(CuaBar));
    CuaBar *open = NULL;
    guint64 longest_ns = 0;
    for (guint i = 0; i < bars->len; i++) {
        const CuaBar *bar = &g_array_index(bars, CuaBar, i);
        if (bar->end_ns < lens->from_ns || bar->start_ns > lens->to_ns)
            continue;
        gboolean is_short = lens->step_ns > 1 && bar->end_ns - bar->start_ns < lens->step_ns;
        if (is_short && open && open->start_ns / lens->step_ns == bar->start_ns / lens->step_ns) {
            *open = (CuaBar){open->start_ns,
                             bar->end_ns,
                             open->busy_ns + bar->busy_ns,
                             open->count + 1,
                             bar->busy_ns >= longest_ns ? bar->label : open->label,
                             CUA_BAR_FOLDED};
            longest_ns = MAX(longest_ns, bar->busy_ns);
            continue;
        }
        g_array_append_vals(out, bar, 1);
        open = is_short ? &g_array_index(out, CuaBar, out->len - 1) : NULL;
        longest_ns = bar->busy_ns;
    }
    return out;
}

/* The start of some bar, or just beside it. */
static guint64 random_instant(GRand *random, const GArray *bars)
{
    guint index = g_rand_int_range(random, 0, (int)bars->len + 1);
    guint64 ns = index < bars->len ? g_array_index(bars, CuaBar, index).start_ns : 0;
    return ns + g_rand_int_range(random, 0, 2);
}

static void check_visit(GRand *random, const CuaTrack *track, const GArray *bars)
{
    guint64 a = random_instant(random, bars);
    guint64 b = random_instant(random, bars);
    CuaLens lens = {MIN(a, b), MAX(a, b),
                    1 + (random_ns(random) << g_rand_int_range(random, 0, 24))};
    g_autoptr(GArray) expected = fold_plainly(bars, &lens);
    g_autoptr(GArray) got = g_array_new(FALSE, FALSE, sizeof(CuaBar));
    cua_track_visit(track, &lens, collect, got);
    assert_int_equal(got->len, expected->len);
    if (got->len)
        assert_memory_equal(got->data, expected->data, got->len * sizeof(CuaBar));
}

static void check_seek(GRand *random, const CuaTrack *track, const GArray *bars)
{
    guint64 time_ns = random_instant(random, bars);
    guint before = 0;
    while (before < bars->len && g_array_index(bars, CuaBar, before).start_ns < time_ns)
        before++;
    CuaBar found;
    assert_int_equal(cua_track_seek(track, time_ns, FALSE, &found), before < bars->len);
    if (before < bars->len)
        assert_memory_equal(&found, &g_array_index(bars, CuaBar, before), sizeof found);
    assert_int_equal(cua_track_seek(track, time_ns, TRUE, &found), before > 0);
    if (before > 0)
        assert_memory_equal(&found, &g_array_index(bars, CuaBar, before - 1), sizeof found);
}

static void agrees_with_a_plain_scan(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(GArray) bars = g_array_new(FALSE, FALSE, sizeof(CuaBar));
        g_autoptr(CuaTrack) track = fill(random, sizes[i], bars);
        for (int round = 0; round < ROUNDS; round++) {
            check_visit(random, track, bars);
            check_seek(random, track, bars);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_a_plain_scan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
