/* Made-up recordings for the tests of the analysis, written in milliseconds.
 *
 * A process and its main thread share one id; its pid is 1000 more, and so is a thread's tid. */
#pragma once
#include "analyzer/report/report.h"

typedef struct {
    CuaReport *report;
    CuaSink *sink;
    guint32 last_id;
    guint32 last_frame;
    GArray *processes; /* CuaProcessEnd: what story_end() will send */
    GArray *threads;   /* CuaThreadEnd */
} Story;

/* An instant of the stream, and a duration. */
guint64 story_at(double time_ms);
guint64 story_ns(double duration_ms);

/* `options` may be NULL. */
Story *story_new(guint32 run_flags, const CuaReportOptions *options);
void story_free(Story *story);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Story, story_free)
#define STORY(name) g_autoptr(Story) name = story_new(CUA_RUN_WAITS, NULL)

guint32 story_process(Story *story, guint32 parent, const char *command, double start_ms,
                      double end_ms);
/* The record that will end the latest process. */
CuaProcessEnd *story_exit(Story *story);
guint32 story_thread(Story *story, guint32 process, const char *name, double start_ms,
                     double end_ms);
/* A stack of one frame. */
guint32 story_frame(Story *story, const char *function);

void story_put_wait(Story *story, double start_ms, double end_ms, CuaWait wait);
/* The rest is members of CuaWait. */
#define STORY_WAIT(story, thread_id, kind, start_ms, end_ms, ...)                                  \
    story_put_wait(story, start_ms, end_ms,                                                        \
                   (CuaWait){.thread = (thread_id), .category = CUA_##kind, __VA_ARGS__})
/* A slice that is all CPU time. */
void story_run(Story *story, guint32 thread, double start_ms, double end_ms);

/* Ends the stream and finishes the report. */
const CuaFindings *story_end(Story *story);
/* The time of a category on the critical path, to the nearest millisecond. */
guint64 story_ms(const Story *story, CuaCategory category);
void story_expect(const char *text, const char *part);
