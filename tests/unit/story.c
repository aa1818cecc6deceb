#include "tests/unit/story.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

enum { START_MS = 5000, FIRST_PID = 1000 };

guint64 story_ns(double duration_ms)
{
    return (guint64)(duration_ms * CUA_MS + 0.5);
}

guint64 story_at(double time_ms)
{
    return story_ns(START_MS + time_ms);
}

Story *story_new(guint32 run_flags, const CuaReportOptions *options)
{
    Story *story = g_new0(Story, 1);
    story->report = cua_report_new(options);
    story->sink = cua_report_sink(story->report);
    story->processes = g_array_new(FALSE, FALSE, sizeof(CuaProcessEnd));
    story->threads = g_array_new(FALSE, FALSE, sizeof(CuaThreadEnd));
    CUA_PUT(story->sink, RUN, run, .flags = run_flags, .start_ns = story_at(0), .id = "",
            .boot_id = "", .host = "", .version = "");
    return story;
}

void story_free(Story *story)
{
    cua_report_free(story->report);
    g_array_unref(story->processes);
    g_array_unref(story->threads);
    g_free(story);
}

static void start_thread(Story *story, guint32 id, guint32 process, const char *name,
                         double start_ms, double end_ms)
{
    CUA_PUT(story->sink, THREAD_START, thread_start, id, process, FIRST_PID + id,
            story_at(start_ms));
    g_array_append_val(story->threads, ((CuaThreadEnd){id, story_at(end_ms), name}));
}

guint32 story_process(Story *story, guint32 parent, const char *command, double start_ms,
                      double end_ms)
{
    guint32 id = ++story->last_id;
    g_auto(GStrv) words = g_strsplit(command, " ", -1);
    CUA_PUT(story->sink, PROCESS_START, process_start, id, parent, parent, FIRST_PID + id,
            story_at(start_ms));
    start_thread(story, id, id, "", start_ms, end_ms);
    CUA_PUT(story->sink, EXEC, exec, id, story_at(start_ms), words[0], "/",
            .argv = {(const char *const *)words, g_strv_length(words)});
    CuaProcessEnd end = {id, CUA_EXIT_HAS_STATUS, .end_ns = story_at(end_ms)};
    g_array_append_val(story->processes, end);
    return id;
}

CuaProcessEnd *story_exit(Story *story)
{
    return &g_array_index(story->processes, CuaProcessEnd, story->processes->len - 1);
}

guint32 story_thread(Story *story, guint32 process, const char *name, double start_ms,
                     double end_ms)
{
    start_thread(story, ++story->last_id, process, name, start_ms, end_ms);
    return story->last_id;
}

guint32 story_frame(Story *story, const char *function)
{
    CUA_PUT(story->sink, FRAME, frame, ++story->last_frame, .function = function, .file = "");
    return story->last_frame;
}

void story_put_wait(Story *story, double start_ms, double end_ms, CuaWait wait)
{
    wait.start_ns = story_at(start_ms);
    wait.duration_ns = story_at(end_ms) - wait.start_ns;
    wait.call = wait.call ? wait.call : "";
    wait.target = wait.target ? wait.target : "";
    wait.site = wait.site ? wait.site : "";
    story->sink->put(story->sink, &(CuaEvent){CUA_EVENT_WAIT, .wait = wait});
}

void story_run(Story *story, guint32 thread, double start_ms, double end_ms)
{
    CUA_PUT(story->sink, SLICE, slice, thread, FALSE, story_at(start_ms), story_at(end_ms),
            .ns[CUA_CPU] = story_ns(end_ms - start_ms));
}

const CuaFindings *story_end(Story *story)
{
    guint64 end_ns = story_at(0);
    for (guint i = 0; i < story->threads->len; i++)
        story->sink->put(story->sink,
                         &(CuaEvent){CUA_EVENT_THREAD_END,
                                     .thread_end = g_array_index(story->threads, CuaThreadEnd, i)});
    for (guint i = 0; i < story->processes->len; i++) {
        CuaProcessEnd end = g_array_index(story->processes, CuaProcessEnd, i);
        story->sink->put(story->sink, &(CuaEvent){CUA_EVENT_PROCESS_END, .process_end = end});
        end_ns = MAX(end_ns, end.end_ns);
    }
    CUA_PUT(story->sink, END, end, .end_ns = end_ns);
    assert_true(cua_report_finish(story->report, NULL));
    const CuaFindings *findings = cua_report_findings(story->report);
    assert_int_equal(cua_breakdown_total(&findings->breakdown),
                     findings->to_ns - findings->from_ns);
    return findings;
}

guint64 story_ms(const Story *story, CuaCategory category)
{
    return (cua_report_findings(story->report)->breakdown.ns[category] + CUA_MS / 2) / CUA_MS;
}

void story_expect(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in: %s", part, text);
}
