/* The figures of a ranking: by hand on small streams, and with and without folding on random ones.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analyzer/calls/fold.h"
#include "analyzer/calls/histogram.h"
#include "analyzer/calls/in_order.h"
#include "format/compare.h"
#include "tests/unit/call_rig.h"

#define TEST(name) static void name(void **state G_GNUC_UNUSED)

static CuaSink *begin(CallRig *rig, const CuaFilter *filter, CuaGrouping grouping)
{
    rig_init(rig, filter, grouping);
    rig_begin(&rig->tee.sink);
    return &rig->tee.sink;
}

TEST(durations_are_net_of_probes_and_stalls)
{
    g_auto(CallRig) rig;
    CuaSink *sink = begin(&rig, NULL, CUA_BY_FUNCTION);
    CUA_PUT(sink, COST, cost, CUA_PROBE_JUMP, 10000, 30000);
    rig_play(sink, 1, "a@0 b@100 )210 s500 b@800 c@820 )860 )900 )1000");
    assert_int_equal(rig_api(&rig, "c")->total_ns, 30);
    assert_int_equal(rig_api(&rig, "b")->total_ns, 100 + 60);
    assert_int_equal(rig_api(&rig, "b")->self_ns, 100 + 30);
    const CuaApi *a = rig_api(&rig, "a");
    assert_int_equal(a->overhead_ns, 10 + 3 * 30 + 500);
    assert_int_equal(a->total_ns, 400);
    assert_int_equal(a->self_ns, 240);
    assert_int_equal(rig.ranking->overhead_ns, 4 * 30 + 500);
}

TEST(a_call_is_never_shorter_than_its_children)
{
    g_auto(CallRig) rig;
    CuaSink *sink = begin(&rig, NULL, CUA_BY_FUNCTION);
    CUA_PUT(sink, COST, cost, CUA_PROBE_JUMP, 10000, 30000);
    rig_play(sink, 1, "a@0 b@5 )115 )120 c@200 )205");
    assert_int_equal(rig_api(&rig, "a")->total_ns, 100);
    assert_int_equal(rig_api(&rig, "a")->self_ns, 0);
    assert_int_equal(rig_api(&rig, "c")->total_ns, 0);
}

TEST(recursion_counts_once_in_each_thread)
{
    g_auto(CallRig) rig;
    CuaSink *sink = begin(&rig, NULL, CUA_BY_FUNCTION);
    rig_play(sink, 1, "a@0 b@10");
    rig_play(sink, 2, "a@0 )7");
    rig_play(sink, 1, "a@20 )30 )40 )100");
    const CuaApi *a = rig_api(&rig, "a");
    assert_int_equal(a->calls, 3);
    assert_int_equal(a->total_ns, 107);
    assert_int_equal(a->self_ns, 87);
}

TEST(unfinished_and_untimed_calls_stay_out_of_the_percentiles)
{
    g_auto(CallRig) rig;
    rig_play(begin(&rig, NULL, CUA_BY_FUNCTION), 1, "a@0 )10 a!15 a@20 ]1020");
    const CuaApi *a = rig_api(&rig, "a");
    assert_int_equal(a->calls, 3);
    assert_int_equal(a->unfinished, 1);
    assert_int_equal(a->untimed, 1);
    assert_int_equal(a->total_ns, 1010);
    assert_int_equal(a->min_ns, 10);
    assert_int_equal(a->max_ns, 10);
    assert_true(g_array_index(rig.ranking->slowest, CuaSlowCall, 0).unfinished);
}

TEST(a_resumed_call_is_one_call_from_entry_to_return)
{
    g_auto(CallRig) rig;
    CuaSink *sink = begin(&rig, NULL, CUA_BY_FUNCTION);
    rig_play(sink, 1, "a@0 ]10");
    rig_play(sink, 2, "b@90 a^100 =100 =90 )105 )110");
    const CuaApi *a = rig_api(&rig, "a");
    assert_int_equal(a->calls, 1);
    assert_int_equal(a->unfinished, 0);
    assert_int_equal(a->total_ns, 105);
    assert_int_equal(a->max_ns, 105);
    assert_int_equal(a->self_ns, 15);
    assert_int_equal(rig_api(&rig, "b")->total_ns, 20);
}

TEST(one_symbol_of_one_library_is_one_row)
{
    g_auto(CallRig) rig;
    CuaSink *sink = begin(&rig, NULL, CUA_BY_FUNCTION);
    CUA_PUT(sink, MODULE, module, 3, "libx.so", "/elsewhere/libx.so", "");
    CUA_PUT(sink, SITE, site, .id = 2, .function = 1, .caller = "");
    CUA_PUT(sink, FUNCTION, function, 27, 3, "a", "a()");
    CUA_PUT(sink, FUNCTION, function, 28, 1, "a", "a()");
    CUA_PUT(sink, SITE, site, .id = 3, .function = 27, .caller = "");
    CUA_PUT(sink, SITE, site, .id = 4, .function = 28, .caller = "");
    rig_play(sink, 1, "a@0 )10 b@10 )20 c@20 )30 d@30 )31");
    assert_int_equal(rig_api(&rig, "a")->calls, 3);
    assert_int_equal(rig.ranking->apis->len, 2);
    assert_int_equal(g_array_index(rig.ranking->libraries, CuaLibraryShare, 0).self_ns, 30);
}

TEST(a_filter_takes_its_threads_and_its_part_of_each_call)
{
    g_auto(CallRig) rig;
    CuaSink *sink =
        begin(&rig, &(CuaFilter){.tid = 101, .from_ns = 100, .to_ns = 200}, CUA_BY_FUNCTION);
    rig_play(sink, 1, "a@0 c@10 )90 b@150 )300 )400");
    rig_play(sink, 2, "d@120 )130");
    CUA_PUT(sink, WAIT, wait, .thread = 1, .category = CUA_SLEEP, .start_ns = 160,
            .duration_ns = 100, .functions = {(guint32[]){1, 2}, 2});
    CUA_PUT(sink, SHORT_WAITS, short_waits, 1, 1, CUA_FILE, 120, 7);
    CUA_PUT(sink, SHORT_WAITS, short_waits, 1, 1, CUA_FILE, 390, 9);
    const CuaApi *a = rig_api(&rig, "a");
    assert_int_equal(rig.ranking->apis->len, 2);
    assert_int_equal(a->total_ns, 100);
    assert_int_equal(a->self_ns, 50);
    assert_int_equal(a->max_ns, 400);
    assert_int_equal(a->waits[CUA_SLEEP], 40);
    assert_int_equal(a->waits[CUA_FILE], 7);
}

TEST(arguments_are_told_from_results)
{
    g_auto(CallRig) rig;
    rig_play(begin(&rig, NULL, CUA_BY_ARGUMENT + 1), 1,
             "a@0 =1 =7 =3 =4 =5 =6 =99 )10 a@10 =2 =7 =3 =4 =5 =6 )30 a@30 =7 )31");
    const GArray *groups = rig_rank(&rig)->groups;
    assert_int_equal(groups->len, 2);
    assert_string_equal(g_array_index(groups, CuaApi, 0).group, "7");
    assert_int_equal(g_array_index(groups, CuaApi, 0).total_ns, 30);
    assert_string_equal(g_array_index(groups, CuaApi, 1).group, CUA_NO_ARGUMENTS);
}

static void assert_within_a_percent(guint64 got, guint64 wanted)
{
    assert_in_range(got, wanted - wanted / 100, wanted + wanted / 100);
}

TEST(percentiles_are_within_a_percent_and_the_slowest_exact)
{
    for (guint32 seed = 0; seed < 60; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_auto(CallRig) rig;
        CuaSink *sink = begin(&rig, NULL, CUA_BY_FUNCTION);
        guint count = 5 + seed * seed * 20;
        g_autofree guint64 *durations = g_new(guint64, count);
        guint64 now_ns = 0;
        for (guint i = 0; i < count; i++) {
            durations[i] = (guint64)g_rand_int_range(random, 0, 300)
                           << g_rand_int_range(random, 0, (int)seed % 30 + 1);
            const CuaStep steps[] = {{now_ns, 1, CUA_STEP_ENTER},
                                     {now_ns + durations[i], 0, CUA_STEP_RETURN}};
            CUA_PUT(sink, CALLS, calls, 1, 2, steps);
            now_ns += durations[i];
        }
        qsort(durations, count, sizeof *durations, cua_compare_u64);
        const CuaApi *a = rig_api(&rig, "a");
        assert_int_equal(a->calls, count);
        assert_int_equal(a->min_ns, durations[0]);
        assert_within_a_percent(a->p50_ns, durations[(count + 1) / 2 - 1]);
        assert_within_a_percent(a->p99_ns, durations[(count * 99 + 99) / 100 - 1]);
        for (guint i = 0; i < 5; i++)
            assert_int_equal(g_array_index(rig.ranking->slowest, CuaSlowCall, i).duration_ns,
                             durations[count - 1 - i]);
    }
}

TEST(buckets_are_those_of_the_format)
{
    for (guint64 ns = 0; ns < G_GUINT64_CONSTANT(1) << 53; ns += 1 + ns / 997) {
        guint shift = 0;
        while (ns >> shift >= 128)
            shift++;
        assert_int_equal(cua_bucket_of(ns), (guint64)64 * shift + (ns >> shift));
    }
}

TEST(histogram_counts_carry)
{
    CuaHistogram histogram = {0};
    for (guint i = 0; i < 70000; i++)
        cua_histogram_add(&histogram, 500, 1);
    cua_histogram_add(&histogram, 3, G_GUINT64_CONSTANT(1) << 40);
    cua_histogram_add(&histogram, CUA_BUCKET_COUNT - 1, 1);
    assert_int_equal(cua_histogram_count(&histogram, 500), 70000);
    assert_int_equal(cua_histogram_count(&histogram, CUA_BUCKET_COUNT - 1), 1);
    assert_int_equal(cua_histogram_total(&histogram), (G_GUINT64_CONSTANT(1) << 40) + 70001);
    cua_histogram_clear(&histogram);
}

typedef struct {
    guint64 now_ns;
    guint depth;
} RandomThread;

static void add_random_entry(GString *script, GRand *random, RandomThread *thread)
{
    char mark = "@@@@@@@!^"[g_rand_int_range(random, 0, 9)];
    g_string_append_printf(script, " %c%c%" G_GUINT64_FORMAT, 'a' + g_rand_int_range(random, 0, 6),
                           mark, thread->now_ns);
    thread->depth += mark != '!';
    if (mark == '^')
        g_string_append(script, " =900 =40");
    else if (g_rand_int_range(random, 0, 8) == 0)
        g_string_append(script, g_rand_boolean(random) ? " =1 =2 =3 =4 =5 =6" : " #1");
}

static void play_random(CuaSink *sink, GRand *random, guint32 id, RandomThread *thread,
                        gboolean to_the_end)
{
    g_autoptr(GString) script = g_string_new("s0");
    for (int left = g_rand_int_range(random, 1, 120); to_the_end ? thread->depth : left > 0;
         left--) {
        thread->now_ns += g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 3, 11));
        int dice = g_rand_int_range(random, to_the_end ? 48 : 0, 100);
        if (dice < 48 || !thread->depth) {
            add_random_entry(script, random, thread);
        } else if (dice < 50) {
            g_string_append(script, " s70");
            thread->now_ns += 70;
        } else {
            const char *end = dice < 54 ? "]" : dice < 60 ? "=9 )" : ")";
            g_string_append_printf(script, " %s%" G_GUINT64_FORMAT, end, thread->now_ns);
            thread->depth--;
        }
    }
    rig_play(sink, id, script->str);
}

static void assert_same_figures(const CuaRanking *got, const CuaRanking *wanted)
{
    assert_int_equal(got->overhead_ns, wanted->overhead_ns);
    assert_int_equal(got->apis->len, wanted->apis->len);
    for (guint i = 0; i < wanted->apis->len; i++) {
        const CuaApi *a = &g_array_index(got->apis, CuaApi, i);
        const CuaApi *b = &g_array_index(wanted->apis, CuaApi, i);
        assert_string_equal(a->symbol, b->symbol);
        assert_int_equal(a->calls, b->calls);
        assert_int_equal(a->unfinished, b->unfinished);
        assert_int_equal(a->untimed, b->untimed);
        assert_int_equal(a->total_ns, b->total_ns);
        assert_int_equal(a->self_ns, b->self_ns);
        assert_int_equal(a->overhead_ns, b->overhead_ns);
        assert_int_equal(a->min_ns, b->min_ns);
        assert_int_equal(a->p50_ns, b->p50_ns);
        assert_int_equal(a->p99_ns, b->p99_ns);
        assert_int_equal(a->max_ns, b->max_ns);
    }
}

static void check_folding(guint32 seed, guint64 min_duration_ns, int everything_from)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_auto(CallRig) plain, folded;
    rig_init(&plain, NULL, CUA_BY_FUNCTION);
    /* A window takes the replay's general way, so this also holds its two ways together. */
    rig_init(&folded, &(CuaFilter){.to_ns = seed % 2 ? G_MAXINT64 : 0}, CUA_BY_FUNCTION);
    /* Nor may it change a figure to take batches apart for sorting. */
    CuaInOrder *order = cua_in_order_new(&folded.tee.sink);
    CuaFold *fold = cua_fold_new(everything_from < 0 ? cua_in_order_sink(order) : &folded.tee.sink,
                                 min_duration_ns);
    cua_tee_add(&plain.tee, cua_fold_sink(fold));
    CuaSink *sink = &plain.tee.sink;
    rig_begin(sink);

    RandomThread threads[RIG_THREADS] = {{1000, 0}, {1000, 0}, {1000, 0}};
    for (int batch = 0; batch < 60; batch++) {
        if (batch % 25 == 0)
            CUA_PUT(sink, COST, cost, CUA_PROBE_JUMP, 7300 + batch, 19700 + 100 * batch);
        if (batch == everything_from)
            cua_fold_everything(fold);
        guint32 index = g_rand_int_range(random, 0, RIG_THREADS);
        play_random(sink, random, index + 1, &threads[index], FALSE);
        cua_sink_flush(sink);
    }
    for (guint32 index = 0; index < RIG_THREADS; index++)
        play_random(sink, random, index + 1, &threads[index], TRUE);
    rig_end(sink, 1000000000);
    cua_fold_free(fold);
    cua_in_order_free(order);

    assert_same_figures(rig_rank(&folded), rig_rank(&plain));
    assert_true(folded.ranking->folded_calls > 0);
    assert_int_equal(folded.names->notes->len, everything_from >= 0);
}

TEST(folding_changes_no_figure)
{
    for (guint32 seed = 0; seed < 60; seed++) {
        check_folding(seed, 50 << (seed % 8), -1);
        check_folding(seed, 0, (int)seed % 50);
        check_folding(seed, 300, (int)seed % 50);
    }
}

TEST(folding_keeps_exactly_the_long_calls)
{
    g_auto(CallRig) rig;
    rig_init(&rig, NULL, CUA_BY_FUNCTION);
    CuaFold *fold = cua_fold_new(&rig.tee.sink, 100);
    rig_begin(cua_fold_sink(fold));
    rig_play(cua_fold_sink(fold), 1, "a@0 b@1 )100 c@100 )200 )201 d@300 )301");
    assert_int_equal(rig_rank(&rig)->calls, 2);
    assert_int_equal(rig_api(&rig, "a")->self_ns, 2);
    rig_end(cua_fold_sink(fold), 400);
    assert_int_equal(rig_rank(&rig)->folded_calls, 2);
    cua_fold_free(fold);
}

TEST(a_call_in_pieces_is_one_of_the_slowest)
{
    g_auto(CallRig) rig;
    CuaSink *sink = begin(&rig, NULL, CUA_BY_FUNCTION);
    rig_play(sink, 1, "b@0 )5 c@5 ]8 a@10 ]20");
    /* The last piece comes first, as threads have no order. */
    rig_play(sink, 2, "a^900 =890 =10 )910");
    for (int start_ns = 30; start_ns < 890; start_ns += 20) {
        g_autofree char *piece =
            g_strdup_printf("a^%d =%d =10 ]%d", start_ns, start_ns - 10, start_ns + 10);
        rig_play(sink, 1, piece);
    }
    const GArray *slowest = rig_rank(&rig)->slowest;
    assert_int_equal(slowest->len, 3);
    const CuaSlowCall *calls = (const CuaSlowCall *)slowest->data;
    assert_int_equal(calls[0].start_ns, 10);
    assert_int_equal(calls[0].duration_ns, 900);
    assert_false(calls[0].unfinished);
    assert_true(calls[2].unfinished);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_net_of_probes_and_stalls),
        cmocka_unit_test(a_call_is_never_shorter_than_its_children),
        cmocka_unit_test(recursion_counts_once_in_each_thread),
        cmocka_unit_test(unfinished_and_untimed_calls_stay_out_of_the_percentiles),
        cmocka_unit_test(a_resumed_call_is_one_call_from_entry_to_return),
        cmocka_unit_test(one_symbol_of_one_library_is_one_row),
        cmocka_unit_test(a_filter_takes_its_threads_and_its_part_of_each_call),
        cmocka_unit_test(arguments_are_told_from_results),
        cmocka_unit_test(percentiles_are_within_a_percent_and_the_slowest_exact),
        cmocka_unit_test(buckets_are_those_of_the_format),
        cmocka_unit_test(histogram_counts_carry),
        cmocka_unit_test(folding_changes_no_figure),
        cmocka_unit_test(folding_keeps_exactly_the_long_calls),
        cmocka_unit_test(a_call_in_pieces_is_one_of_the_slowest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
