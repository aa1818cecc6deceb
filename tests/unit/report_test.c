/* Verdicts, filters, the terminal report and diffs, on made-up recordings. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/diff/diff.h"
#include "analyzer/diff/profile.h"
#include "analyzer/diff/stable.h"
#include "tests/unit/story.h"

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

static Story *batch_job(int runs, const CuaReportOptions *options)
{
    Story *story = story_new(CUA_RUN_WAITS, options);
    guint32 shell = story_process(story, 0, "/bin/bash ./convert.sh", 0, 1200.0 * runs);
    for (int i = 0; i < runs; i++) {
        double start_ms = 1200.0 * i;
        g_autofree char *command = g_strdup_printf("tool%d in%d.png", i % 500, i);
        guint32 tool = story_process(story, shell, command, start_ms, start_ms + 200);
        story_run(story, tool, start_ms, start_ms + 150);
        STORY_WAIT(story, tool, LOCK, start_ms + 150, start_ms + 200, .call = "flock",
                   .target = "/db\033[2J.lock", .site = "db.c:12");
        STORY_WAIT(story, shell, CHILD, start_ms, start_ms + 200, .peer_process = tool);
        guint32 pause = story_process(story, shell, "sleep 1", start_ms + 200, start_ms + 1200);
        CUA_PUT(story->sink, ORIGIN, origin, pause, FALSE, "convert.sh:7");
        STORY_WAIT(story, pause, SLEEP, start_ms + 200, start_ms + 1200, .site = "sleep+0x26");
        STORY_WAIT(story, shell, CHILD, start_ms + 200, start_ms + 1200, .peer_process = pause);
    }
    story_end(story);
    return story;
}

static char *printed(const CuaReport *report)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    cua_report_print(report, out);
    fclose(out);
    return text;
}

TEST(the_verdict_says_how_much_on_what_and_where)
{
    g_autoptr(Story) story = batch_job(41, NULL);
    assert_string_equal(cua_report_verdict(story->report),
                        "41.0 s of 49.2 s (83%) went to sleeping: 41 runs of \"sleep 1\", started "
                        "from convert.sh:7.");
    const CuaCommandRow *row = cua_report_findings(story->report)->commands->pdata[0];
    assert_string_equal(row->command, "sleep 1");
    assert_int_equal(row->runs, 41);
}

TEST(ten_thousand_processes_fit_one_screen)
{
    g_autoptr(Story) story = batch_job(5000, NULL);
    g_autofree char *text = printed(story->report);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    assert_in_range(g_strv_length(lines), 20, 46);
    story_expect(text, "sleep 1  x5,000");
    assert_null(strchr(text, '\033'));
}

TEST(only_narrows_the_verdict_and_the_hot_spots)
{
    g_autoptr(Story) story = batch_job(1, &(CuaReportOptions){.categories = 1 << CUA_LOCK});
    story_expect(cua_report_verdict(story->report),
                 "50.0 ms of 1.20 s (4.2%) went to waiting for a lock");
    story_expect(cua_report_verdict(story->report), "at db.c:12");
    assert_int_equal(cua_report_findings(story->report)->hotspots->len, 1);
}

TEST(a_window_and_a_pid_narrow_the_time)
{
    CuaFilter window = {.from_ns = story_ns(100), .to_ns = story_ns(300)};
    g_autoptr(Story) story = batch_job(2, &(CuaReportOptions){.filter = window});
    assert_int_equal(story_ms(story, CUA_CPU), 50);
    assert_int_equal(story_ms(story, CUA_LOCK), 50);
    assert_int_equal(story_ms(story, CUA_SLEEP), 100);

    const CuaTimeline *timeline = cua_report_timeline(story->report);
    g_autoptr(CuaFindings) tool = cua_findings_new(timeline, &(CuaFilter){.pid = 1004}, 0, NULL);
    assert_int_equal(tool->from_ns, story_at(1200));
    assert_int_equal(cua_breakdown_total(&tool->breakdown), story_ns(200));
    assert_int_equal(tool->processes->len, 1);

    g_autoptr(GError) error = NULL;
    assert_null(cua_findings_new(timeline, &(CuaFilter){.pid = 7}, 0, &error));
    story_expect(error->message, "no process 7");
}

TEST(one_place_that_waits_on_many_files_is_one_cause)
{
    g_autoptr(Story) story = story_new(CUA_RUN_WAITS, NULL);
    guint32 id = story_process(story, 0, "save", 0, 500);
    for (int i = 0; i < 100; i++) {
        g_autofree char *path = g_strdup_printf("/data/%d", i);
        STORY_WAIT(story, id, FILE, 5 * i, 5 * i + 5, .target = path, .site = "save.c:9");
    }
    story_end(story);
    story_expect(cua_report_verdict(story->report), "on /data/0 and 99 more at save.c:9");
}

static Story *one_call(guint32 flags)
{
    Story *story = story_new(flags, NULL);
    guint32 id = story_process(story, 0, "prog", 0, 100);
    CUA_PUT(story->sink, FUNCTION, function, 1, 0, "api_load", "api_load");
    CUA_PUT(story->sink, SITE, site, 1, 1, .caller = "");
    CuaStep steps[] = {{story_at(10), 1, CUA_STEP_ENTER}, {story_at(90), 0, CUA_STEP_RETURN}};
    CUA_PUT(story->sink, CALLS, calls, id, 2, steps);
    if (flags & CUA_RUN_WAITS)
        story_run(story, id, 0, 100);
    story_end(story);
    return story;
}

TEST(the_verdict_names_the_probed_function)
{
    g_autoptr(Story) story = one_call(CUA_RUN_WAITS | CUA_RUN_CALLS);
    story_expect(cua_report_verdict(story->report), "CPU");
    story_expect(cua_report_verdict(story->report), "80.0 ms inside api_load");
}

static void call(Story *story, guint32 thread, guint32 site, double start_ms, double end_ms)
{
    CuaStep steps[] = {{story_at(start_ms), site, CUA_STEP_ENTER},
                       {story_at(end_ms), 0, CUA_STEP_RETURN}};
    CUA_PUT(story->sink, CALLS, calls, thread, 2, steps);
}

/* Thread 1 is on the path and thread 2 is not. Site 1 calls api_own, and site 2 api_other. */
static Story *two_threads(void)
{
    Story *story = story_new(CUA_RUN_WAITS | CUA_RUN_CALLS, NULL);
    story_thread(story, story_process(story, 0, "prog", 0, 1000), "helper", 0, 1000);
    for (guint32 id = 1; id <= 2; id++) {
        const char *name = id == 1 ? "api_own" : "api_other";
        CUA_PUT(story->sink, FUNCTION, function, id, 0, name, name);
        CUA_PUT(story->sink, SITE, site, id, id, .caller = "");
    }
    return story;
}

TEST(the_verdict_names_no_function_that_waited_off_the_path)
{
    g_autoptr(Story) story = two_threads();
    STORY_WAIT(story, 1, SLEEP, 0, 600, .site = "main.c:3");
    STORY_WAIT(story, 1, SLEEP, 600, 1000, .functions = {(guint32[]){1}, 1});
    call(story, 1, 1, 600, 1000);
    STORY_WAIT(story, 2, SLEEP, 0, 1000, .functions = {(guint32[]){2}, 1});
    call(story, 2, 2, 0, 1000);
    story_end(story);
    story_expect(cua_report_verdict(story->report), ", with 400 ms inside api_own.");
}

TEST(the_verdict_names_no_function_that_ran_off_the_path)
{
    for (guint32 caller = 1; caller <= 2; caller++) {
        g_autoptr(Story) story = two_threads();
        call(story, caller, caller, 0, 900);
        story_run(story, 1, 0, 1000);
        story_run(story, 2, 0, 1000);
        story_end(story);
        const char *verdict = cua_report_verdict(story->report);
        if (caller == 1)
            story_expect(verdict, "900 ms inside api_own");
        else
            assert_null(strstr(verdict, "inside"));
    }
}

TEST(without_waits_no_time_is_called_cpu)
{
    g_autoptr(Story) story = one_call(CUA_RUN_CALLS);
    assert_int_equal(story_ms(story, CUA_OTHER), 100);
    assert_string_equal(cua_report_verdict(story->report),
                        "80.0 ms of 100 ms (80%) went to 1 call of api_load.");
}

TEST(volatile_names_do_not_break_a_match)
{
    static const char *const pairs[][2] = {
        {"as -o /tmp/ccXyZabc.o /tmp/cc4hq8wz.s", "as -o /tmp/ccqR7uuu.o /tmp/ccAAbbcc.s"},
        {"/tmp/tmp.Zq1/a/data.lock", "/tmp/other/data.lock"},
        {"rm out/tmpab_cdxyz", "rm out/tmpqwertyui"},
        {"curl http://localhost:40123/", "curl http://localhost:8080/"},
        {"mutex 0x55d0c8e2a004", "mutex 0x7ffe10203040"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autofree char *first = cua_stable_text(pairs[i][0]);
        g_autofree char *second = cua_stable_text(pairs[i][1]);
        assert_string_equal(first, second);
    }
    g_autofree char *command = cua_stable_text("python3 tool.py --fast \xff");
    assert_string_equal(command, "python3 tool.py --fast \xff");
    g_autofree char *peer = cua_stable_target(CUA_SOCKET, "10.0.0.7:40123");
    assert_string_equal(peer, "10.0.0.7");
}

static void add_run(CuaDiff *diff, CuaDiffSide side, double cpu_ms, double queued_ms, double dns_ms)
{
    g_autoptr(Story) story = story_new(CUA_RUN_WAITS, NULL);
    double ready_ms = cpu_ms + queued_ms;
    guint32 id = story_process(story, 0, "prog", 0, ready_ms + dns_ms);
    CUA_PUT(story->sink, SLICE, slice, id, FALSE, story_at(0), story_at(ready_ms),
            .ns = {[CUA_CPU] = story_ns(cpu_ms), [CUA_RUNQUEUE] = story_ns(queued_ms)});
    STORY_WAIT(story, id, DNS, ready_ms, ready_ms + dns_ms, .target = "config.internal");
    story_end(story);
    cua_diff_add(diff, side, story->report);
}

static gboolean regresses(double base_ms, double cpu_ms, double queued_ms)
{
    g_autoptr(CuaDiff) diff = cua_diff_new(CUA_DIFF_TOLERANCE);
    add_run(diff, CUA_DIFF_NEW, cpu_ms, queued_ms, 0);
    add_run(diff, CUA_DIFF_BASE, base_ms, 0, 0);
    return cua_diff_regressed(diff);
}

TEST(the_gate_needs_both_the_tolerance_and_the_noise_passed)
{
    assert_true(regresses(500, 650, 0));
    assert_false(regresses(500, 590, 0));
    assert_false(regresses(650, 500, 0));
    assert_false(regresses(5, 14, 0));
    assert_false(regresses(500, 500, 900));
    assert_true(regresses(500, 650, 900));
}

/* Two processes take turns over a pipe, so each one's wait for a core is the other's pipe wait. */
static void add_exchange(CuaDiff *diff, CuaDiffSide side, double cpu_ms, double queued_ms)
{
    g_autoptr(Story) story = story_new(CUA_RUN_WAITS, NULL);
    double turn_ms = cpu_ms + queued_ms;
    for (guint32 id = 0; id < 2;) {
        id = story_process(story, id, "peer", 0, 2 * turn_ms);
        CUA_PUT(story->sink, SLICE, slice, id, FALSE, story_at(0), story_at(2 * turn_ms),
                .ns = {[CUA_CPU] = story_ns(cpu_ms),
                       [CUA_RUNQUEUE] = story_ns(queued_ms),
                       [CUA_PIPE] = story_ns(turn_ms)},
                .counts[CUA_PIPE] = 5000);
    }
    story_end(story);
    cua_diff_add(diff, side, story->report);
}

TEST(a_peers_wait_for_a_core_is_no_regression)
{
    for (int slower = 0; slower < 2; slower++) {
        g_autoptr(CuaDiff) diff = cua_diff_new(CUA_DIFF_TOLERANCE);
        add_exchange(diff, CUA_DIFF_BASE, 250, 0);
        add_exchange(diff, CUA_DIFF_NEW, slower ? 325 : 250, 400);
        assert_int_equal(cua_diff_regressed(diff), slower);
    }
}

static void add_exit(CuaDiff *diff, CuaDiffSide side, double exit_ms)
{
    g_autoptr(Story) story = story_new(CUA_RUN_WAITS, NULL);
    guint32 id = story_process(story, 0, "prog", 0, 500 + exit_ms);
    STORY_WAIT(story, id, SLEEP, 0, 500);
    CUA_PUT(story->sink, PHASE, phase, id, CUA_PHASE_EXIT, story_at(500));
    STORY_WAIT(story, id, FILE, 500, 500 + exit_ms);
    story_end(story);
    cua_diff_add(diff, side, story->report);
}

TEST(a_phase_fails_the_gate_by_itself_but_not_on_a_hiccup)
{
    for (int slower = 0; slower < 2; slower++) {
        g_autoptr(CuaDiff) diff = cua_diff_new(CUA_DIFF_TOLERANCE);
        add_exit(diff, CUA_DIFF_BASE, 1);
        add_exit(diff, CUA_DIFF_NEW, slower ? 70 : 22);
        assert_int_equal(cua_diff_regressed(diff), slower);
    }
}

TEST(a_diff_leads_with_the_cause)
{
    g_autoptr(CuaDiff) diff = cua_diff_new(CUA_DIFF_TOLERANCE);
    add_run(diff, CUA_DIFF_BASE, 1000, 0, 100);
    add_run(diff, CUA_DIFF_NEW, 1400, 3000, 1800);
    json_auto_t *document = cua_diff_json(diff);
    story_expect(json_string_value(json_object_get(document, "verdict")),
                 "2.10 s slower; 1.70 s of that is DNS, looking up config.internal");
}

TEST(the_spread_of_repeats_is_the_noise)
{
    g_autoptr(CuaDiff) diff = cua_diff_new(CUA_DIFF_TOLERANCE);
    for (int i = 0; i < 5; i++)
        add_run(diff, CUA_DIFF_BASE, 300 + 100 * i, 0, 0);
    add_run(diff, CUA_DIFF_NEW, 750, 0, 0);
    assert_false(cua_diff_regressed(diff));
    add_run(diff, CUA_DIFF_NEW, 1100, 0, 0);
    assert_true(cua_diff_regressed(diff));
}

TEST(a_summary_can_be_drawn_in_mid_stream)
{
    g_autoptr(Story) story = story_new(CUA_RUN_WAITS | CUA_RUN_ATTACHED, NULL);
    guint32 id = story_process(story, 0, "service", 0, 900);
    STORY_WAIT(story, id, SOCKET, 0, 300, .target = "db:5432");
    g_autofree char *summary = cua_report_summary(story->report, 50);
    story_expect(summary, "300 ms of 300 ms");
    g_auto(GStrv) lines = g_strsplit(summary, "\n", -1);
    for (char **line = lines; *line; line++)
        assert_true(strlen(*line) <= 50);
    STORY_WAIT(story, id, SOCKET, 300, 900, .flags = CUA_WAIT_CONTINUED, .target = "db:5432");
    story_end(story);
    assert_int_equal(story_ms(story, CUA_SOCKET), 900);
}

TEST(an_interpreter_goes_by_its_script)
{
    static const char *const cases[][2] = {
        {"python3 -W ignore job.py", "job.py"},
        {"python3.11 -uX dev -Werror job.py", "job.py"},
        {"python3 -m pytest tests", "pytest"},
        {"python3 -mjson.tool in.json", "python3"},
        {"python3 -uc pass x", "python3"},
        {"python3 - in.csv", "python3"},
        {"python3 -W", "python3"},
        {"perl -I lib -Mstrict t.pl", "t.pl"},
        {"perl -pi.bak -e s/a/b/ file", "perl"},
        {"ruby -r json app.rb", "app.rb"},
        {"php -d memory_limit=1G -f x.php", "x.php"},
        {"node --require hook app.js", "app.js"},
        {"node --eval=1 x", "node"},
        {"bash +x -euo pipefail s.sh", "s.sh"},
        {"bash -ec true x", "bash"},
        {"sh - s.sh", "s.sh"},
        {"sh -- -s.sh", "-s.sh"},
        {"shred -n 1 x", "shred"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Story) story = story_new(CUA_RUN_WAITS, NULL);
        story_process(story, 0, cases[i][0], 0, 1);
        assert_string_equal(cua_process_program(story_end(story)->processes->pdata[0])->name,
                            cases[i][1]);
    }
}

TEST(aligned_profiles_take_no_room_for_what_they_lack)
{
    g_autoptr(GPtrArray) profiles =
        g_ptr_array_new_with_free_func((GDestroyNotify)cua_profile_free);
    guint measures = 0;
    for (int i = 0; i < 20; i++) {
        g_autoptr(Story) story = story_new(CUA_RUN_WAITS, NULL);
        g_autofree char *peer = g_strdup_printf("10.0.0.%d:80", i);
        STORY_WAIT(story, story_process(story, 0, "service", 0, 9), SOCKET, 0, 9, .target = peer);
        story_end(story);
        CuaProfile *profile = cua_profile_new(story->report);
        measures += profile->measures->len;
        g_ptr_array_add(profiles, profile);
    }
    g_autoptr(GPtrArray) rows = cua_profiles_align(profiles);
    for (guint i = 0; i < rows->len; i++)
        measures -= ((const GArray *)rows->pdata[i])->len;
    assert_int_equal(measures, 0);
    const GArray *last = rows->pdata[rows->len - 1];
    assert_int_equal(last->len, 1);
    assert_int_equal(g_array_index(last, CuaSighting, 0).profile, 19);
}

TEST(a_report_on_one_process_has_one_wall_time)
{
    g_autoptr(Story) story = batch_job(2, &(CuaReportOptions){.filter.pid = 1004});
    assert_int_equal(cua_report_ranking(story->report)->wall_ns, story_ns(200));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verdict_says_how_much_on_what_and_where),
        cmocka_unit_test(ten_thousand_processes_fit_one_screen),
        cmocka_unit_test(only_narrows_the_verdict_and_the_hot_spots),
        cmocka_unit_test(a_window_and_a_pid_narrow_the_time),
        cmocka_unit_test(one_place_that_waits_on_many_files_is_one_cause),
        cmocka_unit_test(the_verdict_names_the_probed_function),
        cmocka_unit_test(the_verdict_names_no_function_that_waited_off_the_path),
        cmocka_unit_test(the_verdict_names_no_function_that_ran_off_the_path),
        cmocka_unit_test(without_waits_no_time_is_called_cpu),
        cmocka_unit_test(volatile_names_do_not_break_a_match),
        cmocka_unit_test(the_gate_needs_both_the_tolerance_and_the_noise_passed),
        cmocka_unit_test(a_peers_wait_for_a_core_is_no_regression),
        cmocka_unit_test(a_phase_fails_the_gate_by_itself_but_not_on_a_hiccup),
        cmocka_unit_test(a_diff_leads_with_the_cause),
        cmocka_unit_test(the_spread_of_repeats_is_the_noise),
        cmocka_unit_test(a_summary_can_be_drawn_in_mid_stream),
        cmocka_unit_test(an_interpreter_goes_by_its_script),
        cmocka_unit_test(aligned_profiles_take_no_room_for_what_they_lack),
        cmocka_unit_test(a_report_on_one_process_has_one_wall_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
