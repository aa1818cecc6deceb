/* Time that a thread spends on other threads' work, on made-up recordings. */
#include <setjmp.h>

#include "tests/unit/story.h"

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

/* Nine waits time out, and the worker ends the tenth. */
static guint32 wait_in_steps(Story *story, double step_ms)
{
    guint32 id = story_process(story, 0, "prog", 0, 10 * step_ms);
    guint32 worker = story_thread(story, id, "worker", 0, 10 * step_ms);
    for (int i = 0; i < 9; i++)
        STORY_WAIT(story, id, SLEEP, i * step_ms, (i + 1) * step_ms, .call = "sem_timedwait",
                   .flags = CUA_WAIT_TIMED_OUT);
    STORY_WAIT(story, id, LOCK, 9 * step_ms, 10 * step_ms, .call = "sem_timedwait",
               .flags = CUA_WAIT_CONDITION, .peer_thread = worker);
    return worker;
}

TEST(waits_that_time_out_lead_to_the_thread_that_ends_them)
{
    STORY(story);
    story_run(story, wait_in_steps(story, 50), 0, 500);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_CPU), 500);
}

TEST(time_outs_before_the_work_began_stay_sleeps)
{
    STORY(story);
    guint32 worker = wait_in_steps(story, 50);
    story_run(story, worker, 0, 100);
    STORY_WAIT(story, worker, LOCK, 100, 320, .flags = CUA_WAIT_CONDITION);
    story_run(story, worker, 320, 500);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SLEEP), 320);
    assert_int_equal(story_ms(story, CUA_CPU), 180);
}

TEST(a_pool_with_a_small_job_for_each_tick_does_not_explain_the_ticks)
{
    STORY(story);
    guint32 worker = wait_in_steps(story, 5);
    for (int i = 0; i < 9; i++)
        STORY_WAIT(story, worker, LOCK, 5 * i + 0.5, 5 * i + 5, .flags = CUA_WAIT_CONDITION);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SLEEP), 45);
}

/* So many polls time out, but for the tenth, which the end of a child wakes. */
static guint32 poll_beside_child(Story *story, int ticks)
{
    guint32 id = story_process(story, 0, "prog", 0, 50 * ticks);
    guint32 child = story_process(story, id, "child", 0, 500);
    for (int i = 0; i < ticks; i++) {
        if (i == 9)
            STORY_WAIT(story, id, PIPE, 450, 500, .call = "poll", .peer_process = child);
        else
            STORY_WAIT(story, id, SLEEP, 50 * i, 50 * i + 50, .call = "poll",
                       .flags = CUA_WAIT_TIMED_OUT);
    }
    return child;
}

TEST(polls_that_time_out_lead_to_the_child_that_ends_them)
{
    STORY(story);
    story_run(story, poll_beside_child(story, 10), 0, 500);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_CPU), 500);
}

TEST(a_loop_that_ticks_on_was_not_waiting_for_the_child)
{
    STORY(story);
    story_run(story, poll_beside_child(story, 20), 0, 500);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SLEEP), 950);
}

TEST(nor_was_one_whose_child_waited_for_orders)
{
    static const CuaWait ways[] = {{.category = CUA_PIPE, .call = "read"},
                                   {.category = CUA_SOCKET, .call = "accept4"},
                                   {.category = CUA_SOCKET, .call = "epoll_wait"}};
    for (guint i = 0; i < G_N_ELEMENTS(ways); i++) {
        STORY(story);
        CuaWait wait = ways[i];
        wait.thread = poll_beside_child(story, 10);
        story_put_wait(story, 0, 450, wait);
        story_run(story, wait.thread, 450, 500);
        story_end(story);
        assert_int_equal(story_ms(story, CUA_SLEEP), 450);
    }
}

TEST(a_single_time_out_is_a_timer)
{
    STORY(story);
    guint32 id = story_process(story, 0, "prog", 0, 500);
    guint32 child = story_process(story, id, "load", 0, 500);
    story_run(story, child, 0, 500);
    STORY_WAIT(story, id, SLEEP, 0, 490, .call = "poll", .flags = CUA_WAIT_TIMED_OUT);
    STORY_WAIT(story, id, PIPE, 490, 500, .call = "poll", .peer_process = child);
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SLEEP), 490);
}

TEST(a_verdict_of_sleep_names_a_thread_that_computed_meanwhile)
{
    STORY(story);
    guint32 id = story_process(story, 0, "prog", 0, 500);
    story_run(story, story_thread(story, id, "solver", 0, 500), 0, 500);
    STORY_WAIT(story, id, SLEEP, 0, 500, .call = "nanosleep");
    story_end(story);
    story_expect(cua_report_verdict(story->report),
                 "Off the critical path, 500 ms went to running on the CPU: thread \"solver\"");
}

/* The main thread is parked throughout, while two others take turns for the first 300 ms. */
static void pass_work_around(Story *story, guint32 flags)
{
    guint32 id = story_process(story, 0, "prog", 0, 500);
    story_run(story, story_thread(story, id, "monitor", 0, 500), 0, 500);
    guint32 threads[] = {story_thread(story, id, "a", 0, 500),
                         story_thread(story, id, "b", 0, 500)};
    STORY_WAIT(story, id, SLEEP, 0, 500, .call = "futex", .flags = flags);
    for (int i = 0; i < 50; i++) {
        if (i < 30)
            story_run(story, threads[i % 2], 10 * i, 10 * i + 10);
        for (int j = 0; j < 2; j++)
            if (i >= 30 || j != i % 2)
                STORY_WAIT(story, threads[j], SLEEP, 10 * i, 10 * i + 10, .call = "futex",
                           .flags = flags);
    }
    story_end(story);
}

TEST(go_sleeps_only_while_no_goroutine_runs)
{
    STORY(story);
    pass_work_around(story, CUA_WAIT_SAMPLED);
    assert_int_equal(story_ms(story, CUA_CPU), 300);
    assert_int_equal(story_ms(story, CUA_SLEEP), 200);
}

TEST(another_program_sleeps_whatever_its_threads_do)
{
    STORY(story);
    pass_work_around(story, CUA_WAIT_SAMPLED | CUA_WAIT_TIMED_OUT);
    assert_int_equal(story_ms(story, CUA_SLEEP), 500);
}

/* After a poll come 400 ms of short waits for a lock, with a worker running for 300 ms. */
static void wait_briefly(Story *story, const char *program)
{
    guint32 id = story_process(story, 0, program, 0, 402);
    guint32 worker = story_thread(story, id, "worker", 2, 302);
    STORY_WAIT(story, id, LOCK, 0, 2, .call = "epoll_wait");
    CUA_PUT(story->sink, SLICE, slice, id, FALSE, story_at(2), story_at(402),
            .ns[CUA_LOCK] = story_ns(400), .counts[CUA_LOCK] = 1000);
    story_run(story, worker, 2, 302);
    story_end(story);
}

TEST(the_short_waits_of_node_are_its_pools_work)
{
    STORY(story);
    wait_briefly(story, "node");
    assert_int_equal(story_ms(story, CUA_CPU), 300);
}

TEST(those_of_another_event_loop_stay_contention)
{
    STORY(story);
    wait_briefly(story, "server");
    assert_int_equal(story_ms(story, CUA_LOCK), 402);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_that_time_out_lead_to_the_thread_that_ends_them),
        cmocka_unit_test(time_outs_before_the_work_began_stay_sleeps),
        cmocka_unit_test(a_pool_with_a_small_job_for_each_tick_does_not_explain_the_ticks),
        cmocka_unit_test(polls_that_time_out_lead_to_the_child_that_ends_them),
        cmocka_unit_test(a_loop_that_ticks_on_was_not_waiting_for_the_child),
        cmocka_unit_test(nor_was_one_whose_child_waited_for_orders),
        cmocka_unit_test(a_single_time_out_is_a_timer),
        cmocka_unit_test(a_verdict_of_sleep_names_a_thread_that_computed_meanwhile),
        cmocka_unit_test(go_sleeps_only_while_no_goroutine_runs),
        cmocka_unit_test(another_program_sleeps_whatever_its_threads_do),
        cmocka_unit_test(the_short_waits_of_node_are_its_pools_work),
        cmocka_unit_test(those_of_another_event_loop_stay_contention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
