/* What is written about calls: ltrace's log, the [perf] lines both ways, and the tables. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "analyzer/calls/call_log.h"
#include "analyzer/calls/perf_log.h"
#include "analyzer/calls/render.h"
#include "analyzer/calls/tree.h"
#include "filters/demangle.h"
#include "tests/unit/call_rig.h"

#define TEST(name) static void name(void **state G_GNUC_UNUSED)

static const CuaStyle wide = {.columns = 120};

static void assert_written(CuaLines *lines, const char *wanted)
{
    cua_lines_flush(lines);
    char text[4096] = {0};
    assert_true(pread(lines->fd, text, sizeof text - 1, 0) >= 0);
    assert_string_equal(text, wanted);
    close(lines->fd);
    cua_lines_clear(lines);
}

static void assert_holds(const GString *text, const char *part)
{
    if (!strstr(text->str, part))
        fail_msg("no '%s' in:\n%s", part, text->str);
}

/* The scripts are played by threads 1 and 2 in turn. */
static void assert_log(CuaCallLogOptions options, const char *const *scripts, const char *wanted)
{
    g_auto(CallRig) rig;
    rig_init(&rig, NULL, CUA_BY_FUNCTION);
    CuaLines lines;
    cua_lines_init(&lines, memfd_create("log", 0));
    CuaCallLog *log = cua_call_log_new(rig.names, &lines, &options);
    cua_tee_add(&rig.tee, cua_call_log_sink(log));
    rig_begin(&rig.tee.sink);
    CUA_PUT(&rig.tee.sink, FRAME, frame, 1, 0, 1, 0x1040, "_start", "", 0);
    CUA_PUT(&rig.tee.sink, FRAME, frame, 2, 1, 1, 0x11a0, "main", "main.c", 7);
    for (guint i = 0; scripts[i]; i++) {
        rig_play(&rig.tee.sink, 1 + i % 2, scripts[i]);
        cua_sink_flush(&rig.tee.sink);
        cua_sink_flush(&rig.tee.sink);
    }
    rig_end(&rig.tee.sink, 2000000000);
    cua_call_log_free(log);
    assert_written(&lines, wanted);
}

TEST(the_call_log_nests_as_ltrace_does)
{
    assert_log((CuaCallLogOptions){.durations = TRUE, .indent = 2},
               (const char *[]){"a@0 =1 =-2 =1000001 =0 =0x7ffd0123456789ab =0xcdef0000 b@1000 =81 "
                                ")161000 c!170000 =-1 "
                                ")1200000000 d@1200000001 ]1300000000",
                                NULL},
               "demo->a(1, -2, 0xf4241, 0, 0x7ffd0123456789ab, 0xcdef0000 <unfinished ...>\n"
               "  demo->b(...)                                   = 81 <0.000160>\n"
               "  demo->c(...)                                   = <untimed>\n"
               "<... a resumed> )                                = -1 <1.200000>\n"
               "demo->d(... <no return ...>\n"
               "+++ exited (status 3) +++\n");
}

TEST(registers_that_repeat_are_written_alike)
{
    const char *script = "a@0 =0 =7 =-7 =0x10000000 =1 =1 ]0 a@0 =0 =7 =-7 =0x10000000 =1 =2 ]0 "
                         "a@0 =0 =7 =-7 =0x10000000 =22 =2 ]0";
    assert_log((CuaCallLogOptions){0}, (const char *[]){script, NULL},
               "demo->a(0, 7, -7, 0x10000000, 1, 1 <no return ...>\n"
               "demo->a(0, 7, -7, 0x10000000, 1, 2 <no return ...>\n"
               "demo->a(0, 7, -7, 0x10000000, 22, 2 <no return ...>\n"
               "+++ exited (status 3) +++\n");
}

TEST(another_thread_interrupts_a_line)
{
    assert_log((CuaCallLogOptions){.ids = TRUE, .stamp = CUA_STAMP_EPOCH, .demangled = TRUE},
               (const char *[]){"a@1000", "b@2000 =0 )3000", "=1 )4000", NULL},
               "[pid 101] 1700000000.000001 demo->a()(... <unfinished ...>\n"
               "[pid 102] 1700000000.000002 demo->b()(...)       = 0\n"
               "[pid 101] 1700000000.000004 <... a() resumed> )  = 1\n"
               "[pid 100] 1700000002.000000 +++ exited (status 3) +++\n");
}

TEST(a_watched_log_shows_a_call_that_blocks)
{
    assert_log((CuaCallLogOptions){.live = TRUE, .stamp = CUA_STAMP_RELATIVE, .stack_depth = 2},
               (const char *[]){"a@1000 #2", "s0", "=1 )4000", NULL},
               "  0.000000 demo->a(... <unfinished ...>\n"
               " > demo(main) [0x11a0] main.c:7\n"
               " > demo(_start) [0x1040]\n"
               "  0.000003 <... a resumed> )                     = 1\n"
               "  1.999996 +++ exited (status 3) +++\n");
}

TEST(perf_lines_are_for_calls_that_returned)
{
    g_auto(CallRig) rig;
    rig_init(&rig, NULL, CUA_BY_FUNCTION);
    CuaLines lines;
    cua_lines_init(&lines, memfd_create("log", 0));
    CuaPerfWriter *writer = cua_perf_writer_new(rig.names, &lines, FALSE);
    cua_tee_add(&rig.tee, cua_perf_writer_sink(writer));
    rig_begin(&rig.tee.sink);
    rig_play(&rig.tee.sink, 1, "a@0 b@1 )999 c!1000 )1060999 d@2000000 ]3000000");
    cua_perf_writer_free(writer);
    assert_written(&lines, "[perf](demo) (b) 0\n[perf](demo) (a) 1060\n");
}

TEST(lines_that_cannot_be_written_are_counted)
{
    CuaLines lines;
    cua_lines_init(&lines, open("/dev/full", O_WRONLY));
    g_autoptr(GString) line = g_string_new("one line\n");
    for (int i = 0; i < 50000; i++)
        cua_lines_add(&lines, line);
    cua_lines_flush(&lines);
    assert_int_equal(lines.error, ENOSPC);
    assert_int_equal(lines.lost_lines, 50000);
    close(lines.fd);
    cua_lines_clear(&lines);
}

static void ignore_progress(guint64 done_bytes G_GNUC_UNUSED)
{
}

static CuaPerfCounts read_log(CallRig *rig, GString *text)
{
    rig_init(rig, NULL, CUA_BY_CALLER);
    g_autoptr(CuaPerfReader) reader = cua_perf_reader_new(&rig->tee.sink, cua_demangle);
    FILE *file = fmemopen(text->str, text->len, "r");
    CuaPerfCounts counts = cua_perf_reader_read(reader, file, ignore_progress);
    fclose(file);
    return counts;
}

TEST(perf_lines_are_found_among_other_output)
{
    g_autoptr(GString) text = g_string_new("hello [1]\n"
                                           "[perf](demo) (_Z1fi) 10\r\n"
                                           "no newline[perf](libx.so) (f(int)) 20 \r"
                                           "[perf](demo) (f(int)) 3x\n"
                                           "[perf](demo) (g(void (*) (int)) const) 5\n");
    g_string_append_printf(text, "%3000000s[perf](demo) (f(int)) 30", "");
    g_auto(CallRig) rig;
    CuaPerfCounts counts = read_log(&rig, text);
    assert_int_equal(counts.calls, 4);
    assert_int_equal(counts.garbled, 1);
    assert_int_equal(counts.first_garbled_line, 4);
    assert_int_equal(rig_api(&rig, "f(int)")->total_ns, 60000);
    assert_int_equal(rig_api(&rig, "g(void (*) (int)) const")->total_ns, 5000);
    assert_int_equal(rig.ranking->groups->len, 3);
}

TEST(any_text_reads_as_the_calls_that_it_holds)
{
    static const char *const pieces[] = {"[perf](", ") (", ") ", "12",  "\n",
                                         "f",       "(",   "\r", "\xff"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 900000; i++)
        g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    g_auto(CallRig) rig;
    CuaPerfCounts counts = read_log(&rig, text);
    assert_true(counts.calls > 0);
    assert_int_equal(rig_rank(&rig)->calls, counts.calls);
}

TEST(the_tree_follows_paths_and_joins_direct_recursion)
{
    g_auto(CallRig) rig;
    rig_init(&rig, NULL, CUA_BY_FUNCTION);
    g_autoptr(CuaTree) tree = cua_tree_new(rig.names, NULL);
    cua_tee_add(&rig.tee, cua_tree_sink(tree));
    rig_begin(&rig.tee.sink);
    rig_play(&rig.tee.sink, 1, "a@0 a@10 b@20 c@30 )40 )70 )80 c@90 )95 )100 c@100 )101");
    g_autoptr(GString) out = g_string_new(NULL);
    cua_tree_render(tree, out, &(CuaStyle){.columns = 40, .bounded = TRUE}, rig_rank(&rig), 0);
    assert_string_equal(out->str, "Call tree by total time\n"
                                  "   total   self  calls  function\n"
                                  "  100 ns  45 ns      2  a()\n"
                                  "   50 ns  40 ns      1  |- b()\n"
                                  "   10 ns  10 ns      1  |  `- c()\n"
                                  "    5 ns   5 ns      1  `- c()\n"
                                  "    1 ns   1 ns      1  c()\n");
}

TEST(caveats_name_what_is_rough_and_what_is_missing)
{
    g_auto(CallRig) rig;
    rig_init(&rig, NULL, CUA_BY_FUNCTION);
    CuaSink *sink = &rig.tee.sink;
    rig_begin(sink);
    g_autoptr(GString) out = g_string_new(NULL);
    cua_render_caveats(out, &wide, rig_rank(&rig), 10);
    assert_holds(out, "No calls were recorded: no function that the selection matches was called");

    CUA_PUT(sink, COST, cost, CUA_PROBE_JUMP, 10000, 30000);
    CUA_PUT(sink, UNPROBED, unprobed, "x\033", "", "not found", "y");
    CUA_PUT(sink, UNPROBED, unprobed, "x\033", "", "not found", "y");
    CUA_PUT(sink, UNPROBED, unprobed, "z", "", "not found", "");
    rig_play(sink, 1, "a@0 b@20 )31 b@50 )61 )90 c!100");
    cua_render_apis(out, &wide, rig_rank(&rig), 10);
    cua_render_caveats(out, &wide, rig.ranking, 10);
    assert_holds(out, "~20 ns");
    assert_holds(out, "c()  [counted only]");
    assert_holds(out, "--external, or exclude busy functions with a line such as !b ");
    assert_holds(out, "not found (2): x\\x1b (did you mean y?), z\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_call_log_nests_as_ltrace_does),
        cmocka_unit_test(registers_that_repeat_are_written_alike),
        cmocka_unit_test(another_thread_interrupts_a_line),
        cmocka_unit_test(a_watched_log_shows_a_call_that_blocks),
        cmocka_unit_test(perf_lines_are_for_calls_that_returned),
        cmocka_unit_test(lines_that_cannot_be_written_are_counted),
        cmocka_unit_test(perf_lines_are_found_among_other_output),
        cmocka_unit_test(any_text_reads_as_the_calls_that_it_holds),
        cmocka_unit_test(the_tree_follows_paths_and_joins_direct_recursion),
        cmocka_unit_test(caveats_name_what_is_rough_and_what_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
