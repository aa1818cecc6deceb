/* Spans and the critical path, on made-up recordings. */
#include <setjmp.h>
#include <signal.h>

#include "tests/unit/story.h"

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

static guint32 sleeper(Story *story, guint32 parent, const char *command, double start_ms,
                       double end_ms)
{
    guint32 id = story_process(story, parent, command, start_ms, end_ms);
    STORY_WAIT(story, id, SLEEP, start_ms, end_ms, .call = "nanosleep");
    return id;
}

static guint32 worker(Story *story, guint32 parent, double start_ms, double end_ms)
{
    guint32 id = story_process(story, parent, "work", start_ms, end_ms);
    story_run(story, id, start_ms, end_ms);
    return id;
}

TEST(a_slice_is_fitted_around_its_waits)
{
    STORY(story);
    guint32 id = story_process(story, 0, "prog", 0, 300);
    STORY_WAIT(story, id, FILE, 20, 60, .cpu_ns = story_ns(10));
    /* Too much: the run-queue delay gives way. Then far too much, and then too little. */
    CUA_PUT(story->sink, SLICE, slice, id, FALSE, story_at(0), story_at(100),
            .ns = {[CUA_CPU] = story_ns(50), [CUA_RUNQUEUE] = story_ns(30)});
    CUA_PUT(story->sink, SLICE, slice, id, FALSE, story_at(100), story_at(200),
            .ns = {[CUA_CPU] = story_ns(100), [CUA_SLEEP] = story_ns(100)});
    CUA_PUT(story->sink, SLICE, slice, id, FALSE, story_at(200), story_at(300),
            .ns[CUA_CPU] = story_ns(25));
    story_end(story);
    assert_int_equal(story_ms(story, CUA_CPU), 10 + 50 + 50 + 25);
    assert_int_equal(story_ms(story, CUA_RUNQUEUE), 10);
    assert_int_equal(story_ms(story, CUA_FILE), 30);
    assert_int_equal(story_ms(story, CUA_SLEEP), 50);
    assert_int_equal(story_ms(story, CUA_OTHER), 75);
}

TEST(a_timed_wait_beats_a_sampled_one)
{
    STORY(story);
    guint32 id = story_process(story, 0, "prog", 0, 100);
    STORY_WAIT(story, id, PIPE, 0, 60, .flags = CUA_WAIT_SAMPLED);
    STORY_WAIT(story, id, SOCKET, 50, 120);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_PIPE), 50);
    assert_int_equal(story_ms(story, CUA_SOCKET), 50);
}

TEST(the_last_piece_of_a_wait_names_all_of_it)
{
    STORY(story);
    guint32 id = story_process(story, 0, "prog", 0, 2000);
    STORY_WAIT(story, id, SLEEP, 0, 1000);
    STORY_WAIT(story, id, SLEEP, 1000, 2000, .flags = CUA_WAIT_CONTINUED);
    STORY_WAIT(story, id, SOCKET, 2000, 2000, .flags = CUA_WAIT_CONTINUED, .target = "db:5432");
    const CuaHotspot *hotspot = story_end(story)->hotspots->pdata[0];
    assert_int_equal(story_ms(story, CUA_SOCKET), 2000);
    assert_int_equal(hotspot->count, 1);
    assert_string_equal(hotspot->target, "db:5432");
}

TEST(a_stop_is_cut_out_of_waits_and_slices_unless_the_process_ran_on)
{
    STORY(story);
    guint32 id = story_process(story, 0, "prog", 0, 1000);
    STORY_WAIT(story, id, SOCKET, 0, 500, .target = "db:5432", .flags = CUA_WAIT_TIMED_OUT);
    CUA_PUT(story->sink, SLICE, slice, id, FALSE, story_at(500), story_at(800),
            .ns = {[CUA_CPU] = story_ns(100), [CUA_RUNQUEUE] = story_ns(200)});
    story_run(story, id, 800, 1000);
    CUA_PUT(story->sink, STOP, stop, id, story_at(50), story_ns(300));
    CUA_PUT(story->sink, STOP, stop, id, story_at(550), story_ns(200));
    CUA_PUT(story->sink, STOP, stop, id, story_at(850), story_ns(100));
    story_end(story);
    assert_int_equal(story_ms(story, CUA_OTHER), 500);
    assert_int_equal(story_ms(story, CUA_SOCKET), 200);
    assert_int_equal(story_ms(story, CUA_CPU), 300);
    story_expect(cua_report_verdict(story->report), "(50%) went to being stopped by a signal");
    const CuaHotspot *socket = cua_report_findings(story->report)->hotspots->pdata[2];
    assert_int_equal(socket->category, CUA_SOCKET);
    assert_int_equal(socket->count, 1);
    assert_int_equal(socket->timeouts, 1);
}

TEST(the_verdict_sums_the_stops_of_several_commands)
{
    STORY(story);
    guint32 shell = story_process(story, 0, "sh", 0, 1000);
    for (int i = 0; i < 2; i++) {
        guint32 child = sleeper(story, shell, i ? "one" : "other", 500 * i, 500 * i + 500);
        STORY_WAIT(story, shell, CHILD, 500 * i, 500 * i + 500, .peer_process = child);
        CUA_PUT(story->sink, STOP, stop, shell, story_at(500 * i + 50), story_ns(400));
        CUA_PUT(story->sink, STOP, stop, child, story_at(500 * i + 50), story_ns(400));
    }
    story_end(story);
    story_expect(cua_report_verdict(story->report), "800 ms of 1.00 s (80%) went to being stopped");
}

TEST(a_poll_that_a_stop_interrupts_is_named_by_the_next)
{
    STORY(story);
    guint32 id = story_process(story, 0, "python3", 0, 1000);
    STORY_WAIT(story, id, SLEEP, 0, 800, .call = "epoll_wait");
    STORY_WAIT(story, id, LOCK, 800, 805, .call = "pthread_cond_timedwait");
    STORY_WAIT(story, id, SOCKET, 805, 1000, .call = "epoll_wait", .target = "db:5432");
    CUA_PUT(story->sink, STOP, stop, id, story_at(500), story_ns(300));
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SOCKET), 695);
}

TEST(totals_explain_a_process_without_slices)
{
    STORY(story);
    story_process(story, 0, "prog", 0, 500);
    story_exit(story)->flags |= CUA_EXIT_HAS_TOTALS;
    story_exit(story)->user_ns = story_ns(200);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_CPU), 200);
    assert_int_equal(story_ms(story, CUA_OTHER), 300);
}

TEST(loading_names_the_library)
{
    STORY(story);
    guint32 id = story_process(story, 0, "prog", 0, 100);
    CUA_PUT(story->sink, MODULE, module, 1, "libslow.so", "/libslow.so", "");
    CUA_PUT(story->sink, PHASE, phase, id, CUA_PHASE_LOAD, story_at(0));
    CUA_PUT(story->sink, PHASE, phase, id, CUA_PHASE_INIT, story_at(90));
    CUA_PUT(story->sink, LOAD, load, id, 1, FALSE, story_at(5), story_ns(85));
    STORY_WAIT(story, id, SLEEP, 10, 70, .call = "usleep");
    story_end(story);
    assert_int_equal(story_ms(story, CUA_LOAD), 30);
    story_expect(cua_report_verdict(story->report), "sleeping: usleep while loading libslow.so");
}

TEST(parallel_jobs_follow_the_chain_that_set_the_time)
{
    STORY(story);
    guint32 make = story_process(story, 0, "make", 0, 870);
    sleeper(story, make, "sleep 0.1", 0, 100);
    for (int i = 0; i < 6; i++)
        worker(story, make, 0, 300);
    sleeper(story, make, "sleep 0.77", 100, 870);
    STORY_WAIT(story, make, CHILD, 0, 100);
    STORY_WAIT(story, make, SLEEP, 100, 300, .call = "pselect");
    STORY_WAIT(story, make, CHILD, 300, 870);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SLEEP), 870);
    story_expect(cua_report_verdict(story->report), "(770 ms) is \"sleep 0.77\"");
}

TEST(a_server_that_is_stopped_last_is_not_the_cause)
{
    STORY(story);
    guint32 shell = story_process(story, 0, "sh", 0, 600);
    guint32 server = sleeper(story, shell, "server", 0, 600);
    story_exit(story)->status = SIGTERM;
    guint32 client = worker(story, shell, 0, 500);
    STORY_WAIT(story, shell, CHILD, 0, 500, .peer_process = client);
    STORY_WAIT(story, shell, CHILD, 500, 600, .peer_process = server);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_CPU), 500);
}

TEST(sleeps_between_polls_belong_to_the_child)
{
    STORY(story);
    guint32 python = story_process(story, 0, "python3", 0, 500);
    worker(story, python, 0, 480);
    for (int i = 0; i < 10; i++)
        STORY_WAIT(story, python, SLEEP, 50 * i, 50 * i + 50, .call = "clock_nanosleep");
    story_end(story);
    assert_int_equal(story_ms(story, CUA_CPU), 480);
    assert_int_equal(story_ms(story, CUA_SLEEP), 20);
}

TEST(sleeps_that_outlast_a_child_stay_sleeps)
{
    STORY(story);
    guint32 parent = story_process(story, 0, "prog", 0, 500);
    worker(story, parent, 0, 220);
    for (int i = 0; i < 10; i++)
        STORY_WAIT(story, parent, SLEEP, 50 * i, 50 * i + 50, .call = "clock_nanosleep");
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SLEEP), 500);
}

/* A script starts a job of 340 ms, and sleeps for 100 ms so many times. */
static void nap_beside_job(Story *story, int naps)
{
    guint32 script = story_process(story, 0, "sh", 0, 100 * naps);
    worker(story, script, 0, 340);
    for (int i = 0; i < naps; i++) {
        guint32 nap = sleeper(story, script, "sleep 0.1", 100 * i + 1, 100 * i + 100);
        STORY_WAIT(story, script, CHILD, 100 * i, 100 * i + 100, .peer_process = nap);
    }
    story_end(story);
}

TEST(runs_of_sleep_between_polls_belong_to_the_job)
{
    STORY(story);
    nap_beside_job(story, 4);
    assert_int_equal(story_ms(story, CUA_CPU), 340);
}

TEST(runs_of_sleep_that_outlast_a_job_stay_sleeps)
{
    STORY(story);
    nap_beside_job(story, 6);
    assert_int_equal(story_ms(story, CUA_CPU), 0);
}

TEST(polling_for_a_servers_end_leaves_the_work_before_it_on_the_path)
{
    STORY(story);
    guint32 script = story_process(story, 0, "sh", 0, 800);
    STORY_WAIT(story, story_process(story, script, "server", 0, 750), SOCKET, 0, 750);
    STORY_WAIT(story, script, CHILD, 1, 500, .peer_process = worker(story, script, 1, 500));
    for (int i = 5; i < 8; i++) {
        guint32 nap = sleeper(story, script, "sleep 0.1", 100 * i, 100 * i + 100);
        STORY_WAIT(story, script, CHILD, 100 * i, 100 * i + 100, .peer_process = nap);
    }
    story_end(story);
    assert_int_equal(story_ms(story, CUA_CPU), 500);
    assert_int_equal(story_ms(story, CUA_SOCKET), 250);
}

TEST(a_child_that_outlives_the_recording_was_not_polled)
{
    STORY(story);
    guint32 parent = story_process(story, 0, "service", 0, 500);
    worker(story, parent, 0, 500);
    story_exit(story)->flags = CUA_EXIT_RELEASED;
    for (int i = 0; i < 10; i++)
        STORY_WAIT(story, parent, SLEEP, 50 * i, 50 * i + 50, .call = "clock_nanosleep");
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SLEEP), 500);
}

TEST(a_pipeline_leads_to_its_slow_stage)
{
    STORY(story);
    guint32 shell = story_process(story, 0, "sh", 0, 403);
    sleeper(story, shell, "sleep 0.4", 1, 401);
    guint32 cat = story_process(story, shell, "cat", 2, 403);
    STORY_WAIT(story, cat, PIPE, 2, 402, .call = "read");
    STORY_WAIT(story, shell, CHILD, 2, 403, .peer_process = cat);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SLEEP), 399);
}

TEST(short_pipe_waits_lead_to_the_stage_at_work)
{
    STORY(story);
    guint32 shell = story_process(story, 0, "sh", 0, 400);
    guint32 source = story_process(story, shell, "seq", 0, 400);
    worker(story, shell, 0, 400);
    CUA_PUT(story->sink, SLICE, slice, source, FALSE, story_at(0), story_at(400),
            .ns = {[CUA_CPU] = story_ns(40), [CUA_PIPE] = story_ns(360)});
    STORY_WAIT(story, shell, CHILD, 0, 400, .peer_process = source);
    story_end(story);
    story_expect(cua_report_verdict(story->report), "(100%) went to running on the CPU: \"work\"");
}

TEST(processes_that_wait_for_each_other_end_the_path)
{
    STORY(story);
    guint32 parent = story_process(story, 0, "parent", 0, 100);
    guint32 child = story_process(story, parent, "child", 0, 100);
    STORY_WAIT(story, parent, PIPE, 0, 100, .peer_process = child);
    STORY_WAIT(story, child, PIPE, 0, 100, .peer_process = parent);
    assert_int_equal(story_end(story)->path->len, 1);
    assert_int_equal(story_ms(story, CUA_PIPE), 100);
}

static void park_main_thread(Story *story, const char *function)
{
    guint32 id = story_process(story, 0, "prog", 0, 500);
    guint32 idle = story_thread(story, id, "idle", 0, 500);
    guint32 timer = story_thread(story, id, "timer", 0, 500);
    guint32 fetcher = story_thread(story, id, "fetcher", 0, 500);
    STORY_WAIT(story, id, LOCK, 0, 400, .flags = CUA_WAIT_CONDITION,
               .stack = story_frame(story, function));
    story_run(story, id, 400, 500);
    STORY_WAIT(story, idle, SOCKET, 0, 500, .call = "accept");
    for (int i = 0; i < 50; i++)
        STORY_WAIT(story, timer, SLEEP, 10 * i, 10 * i + 10);
    STORY_WAIT(story, fetcher, DNS, 0, 399, .target = "config.internal");
    STORY_WAIT(story, fetcher, LOCK, 399, 500, .flags = CUA_WAIT_CONDITION);
    story_end(story);
}

TEST(a_parked_thread_leads_to_the_one_that_woke_it)
{
    STORY(story);
    park_main_thread(story, "PyThread_acquire_lock_timed");
    assert_int_equal(story_ms(story, CUA_DNS), 399);
    story_expect(cua_report_verdict(story->report), "config.internal in thread \"fetcher\"");
}

TEST(a_programs_own_condition_names_the_busiest_sibling)
{
    STORY(story);
    park_main_thread(story, "main");
    assert_int_equal(story_ms(story, CUA_LOCK), 400);
    story_expect(cua_report_verdict(story->report), "thread \"fetcher\", was waiting for DNS");
}

TEST(a_runtimes_timed_wait_is_a_sleep)
{
    STORY(story);
    guint32 id = story_process(story, 0, "java", 0, 100);
    STORY_WAIT(story, id, LOCK, 0, 100, .flags = CUA_WAIT_CONDITION | CUA_WAIT_TIMED_OUT,
               .stack = story_frame(story, "JVM_Sleep"));
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SLEEP), 100);
}

TEST(a_long_chain_of_forks_is_reported)
{
    STORY(story);
    guint32 parent = 0;
    for (int i = 0; i < 20000; i++) {
        parent = story_process(story, parent, "fork", 0, 100);
        STORY_WAIT(story, parent, CHILD, 0, 100);
    }
    story_end(story);
    assert_int_equal(story_ms(story, CUA_CHILD), 100);
}

static void add_random_records(Story *story, GRand *rand, guint32 thread)
{
    static const char *const calls[] = {"nanosleep", "epoll_wait", "futex", "read", "write"};
    for (int i = g_rand_int_range(rand, 0, 12); i > 0; i--) {
        double start_ms = g_rand_int_range(rand, 0, 200);
        double end_ms = start_ms + g_rand_int_range(rand, 0, 80);
        story_put_wait(story, start_ms, end_ms,
                       (CuaWait){thread, g_rand_int_range(rand, 0, CUA_CATEGORY_COUNT),
                                 g_rand_int_range(rand, 0, 16),
                                 .cpu_ns = story_ns(g_rand_int_range(rand, 0, 9)),
                                 .peer_process = g_rand_int_range(rand, 0, 40),
                                 .peer_thread = g_rand_int_range(rand, 0, 80),
                                 .call = calls[g_rand_int_range(rand, 0, G_N_ELEMENTS(calls))]});
        if (g_rand_boolean(rand))
            story_run(story, thread, start_ms / 2, end_ms);
    }
}

static void check_tiling(const CuaFindings *findings)
{
    guint64 time_ns = findings->from_ns;
    for (guint i = 0; i < findings->path->len; i++) {
        CuaPathStretch stretch = g_array_index(findings->path, CuaPathStretch, i);
        assert_int_equal(stretch.start_ns, time_ns);
        time_ns = stretch.end_ns;
    }
    assert_int_equal(time_ns, findings->to_ns);
    for (guint i = 0; i < findings->timeline->threads->len; i++) {
        const CuaTimelineThread *thread = findings->timeline->threads->pdata[i];
        CuaBreakdown sum = {0};
        cua_thread_measure(thread, 0, G_MAXUINT64, &sum);
        assert_int_equal(cua_breakdown_total(&sum), thread->end_ns - thread->start_ns);
    }
}

TEST(any_records_give_every_nanosecond_one_category)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(5);
    FILE *nowhere = fopen("/dev/null", "w");
    for (int round = 0; round < 500; round++) {
        STORY(story);
        guint32 process = 0;
        for (int i = g_rand_int_range(rand, 0, 12); i > 0; i--) {
            double start_ms = g_rand_int_range(rand, 0, 150);
            double end_ms = g_rand_int_range(rand, 50, 250);
            guint32 parent = g_rand_int_range(rand, 0, (int)process + 1);
            guint32 thread = process && g_rand_boolean(rand)
                                 ? story_thread(story, process, "", start_ms, end_ms)
                                 : (process = story_process(story, parent, "p", start_ms, end_ms));
            CUA_PUT(story->sink, PHASE, phase, process, g_rand_int_range(rand, 0, CUA_PHASE_COUNT),
                    story_at(g_rand_int_range(rand, 0, 250)));
            add_random_records(story, rand, thread);
            for (int stops = g_rand_int_range(rand, -2, 4); stops > 0; stops--)
                CUA_PUT(story->sink, STOP, stop, process, story_at(g_rand_int_range(rand, 0, 250)),
                        story_ns(g_rand_int_range(rand, 0, 60)));
            g_free(cua_report_summary(story->report, 40 + i));
        }
        check_tiling(story_end(story));
        cua_report_print(story->report, nowhere);
        cua_report_write_json(story->report, NULL, nowhere);
    }
    fclose(nowhere);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slice_is_fitted_around_its_waits),
        cmocka_unit_test(a_timed_wait_beats_a_sampled_one),
        cmocka_unit_test(the_last_piece_of_a_wait_names_all_of_it),
        cmocka_unit_test(a_stop_is_cut_out_of_waits_and_slices_unless_the_process_ran_on),
        cmocka_unit_test(the_verdict_sums_the_stops_of_several_commands),
        cmocka_unit_test(a_poll_that_a_stop_interrupts_is_named_by_the_next),
        cmocka_unit_test(totals_explain_a_process_without_slices),
        cmocka_unit_test(loading_names_the_library),
        cmocka_unit_test(parallel_jobs_follow_the_chain_that_set_the_time),
        cmocka_unit_test(a_server_that_is_stopped_last_is_not_the_cause),
        cmocka_unit_test(sleeps_between_polls_belong_to_the_child),
        cmocka_unit_test(sleeps_that_outlast_a_child_stay_sleeps),
        cmocka_unit_test(runs_of_sleep_between_polls_belong_to_the_job),
        cmocka_unit_test(runs_of_sleep_that_outlast_a_job_stay_sleeps),
        cmocka_unit_test(polling_for_a_servers_end_leaves_the_work_before_it_on_the_path),
        cmocka_unit_test(a_child_that_outlives_the_recording_was_not_polled),
        cmocka_unit_test(a_pipeline_leads_to_its_slow_stage),
        cmocka_unit_test(short_pipe_waits_lead_to_the_stage_at_work),
        cmocka_unit_test(processes_that_wait_for_each_other_end_the_path),
        cmocka_unit_test(a_parked_thread_leads_to_the_one_that_woke_it),
        cmocka_unit_test(a_programs_own_condition_names_the_busiest_sibling),
        cmocka_unit_test(a_runtimes_timed_wait_is_a_sleep),
        cmocka_unit_test(a_long_chain_of_forks_is_reported),
        cmocka_unit_test(any_records_give_every_nanosecond_one_category),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
