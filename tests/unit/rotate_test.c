/* Random streams through the rotator: each segment reads alone, and together they lose nothing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib/gstdio.h>

#include "format/rotate.h"
#include "format/trace.h"

enum { SEEDS = 20, ROUNDS = 600, SITES = 5, THREADS_MAX = 4, CALLS_PER_SEGMENT = 7 };

typedef struct {
    CuaSink sink;
    guint64 counted_calls;
    guint64 entries;
    guint64 returns;
    guint64 wait_ns;
    guint64 wait_cpu_ns;
    guint64 cpu_ns;
    guint64 clamped_times;
    GHashTable *counted; /* the ids of the counted function, and of its sites negated */
} Totals;

static void add_steps(Totals *totals, const CuaCalls *calls)
{
    for (const CuaStep *step = calls->steps; step < calls->steps + calls->count; step++) {
        totals->entries += step->kind == CUA_STEP_ENTER;
        totals->returns += step->kind == CUA_STEP_RETURN;
        totals->counted_calls +=
            step->kind == CUA_STEP_ENTER &&
            g_hash_table_contains(totals->counted, GINT_TO_POINTER(-(int)step->site));
    }
}

static void add(CuaSink *sink, const CuaEvent *event)
{
    Totals *totals = (Totals *)sink;
    if (event->kind == CUA_EVENT_FUNCTION && g_str_equal(event->function.symbol, "_Z2f1v"))
        g_hash_table_add(totals->counted, GUINT_TO_POINTER(event->function.id));
    if (event->kind == CUA_EVENT_SITE &&
        g_hash_table_contains(totals->counted, GUINT_TO_POINTER(event->site.function)))
        g_hash_table_add(totals->counted, GINT_TO_POINTER(-(int)event->site.id));
    if (event->kind == CUA_EVENT_CALLS)
        add_steps(totals, &event->calls);
    if (event->kind == CUA_EVENT_WAIT) {
        totals->wait_ns += event->wait.duration_ns;
        totals->wait_cpu_ns += event->wait.cpu_ns;
    }
    if (event->kind == CUA_EVENT_SLICE)
        totals->cpu_ns += event->slice.ns[CUA_CPU];
    if (event->kind == CUA_EVENT_END)
        totals->clamped_times += event->end.clamped_times;
}

static Totals new_totals(void)
{
    return (Totals){.sink = {add, NULL}, .counted = g_hash_table_new(NULL, NULL)};
}

typedef struct {
    guint32 id; /* of the thread and of its process; 0 for a free place */
    guint depth;
    guint64 reported_ns;
} Task;

typedef struct {
    CuaSink *sink;
    GRand *random;
    guint64 now_ns;
    guint32 last_id;
    Task tasks[THREADS_MAX];
} Stream;

static void put_step(Stream *stream, Task *task, CuaStepKind kind)
{
    guint32 site = kind == CUA_STEP_ENTER ? g_rand_int_range(stream->random, 1, SITES + 1) : 0;
    CUA_PUT(stream->sink, CALLS, calls, task->id, 1, &(CuaStep){stream->now_ns, site, kind});
    task->depth += kind == CUA_STEP_ENTER ? 1 : -1;
}

static void start_task(Stream *stream, Task *task)
{
    guint32 id = ++stream->last_id;
    *task = (Task){id, 0, stream->now_ns};
    CUA_PUT(stream->sink, PROCESS_START, process_start, id, id > 1, id > 1, 100 + id,
            stream->now_ns);
    CUA_PUT(stream->sink, THREAD_START, thread_start, id, id, 100 + id, stream->now_ns);
}

/* The wait takes the later half of the time since the last, and so may cross several cuts. */
static void report(Stream *stream, Task *task)
{
    guint64 half_ns = (stream->now_ns - task->reported_ns) / 2;
    if (half_ns == 0)
        return;
    CUA_PUT(stream->sink, WAIT, wait, .thread = task->id, .category = CUA_SOCKET,
            .start_ns = stream->now_ns - half_ns, .duration_ns = half_ns, .cpu_ns = half_ns / 7,
            .stack = 2, .call = "recv", .target = "peer", .site = "",
            .functions = {(guint32[]){SITES}, 1});
    CUA_PUT(stream->sink, SLICE, slice, .thread = task->id, .start_ns = task->reported_ns,
            .end_ns = stream->now_ns, .ns = {[CUA_CPU] = half_ns / 3});
    task->reported_ns = stream->now_ns;
}

static void end_task(Stream *stream, Task *task)
{
    report(stream, task);
    while (task->depth)
        put_step(stream, task, CUA_STEP_LEAVE);
    CUA_PUT(stream->sink, THREAD_END, thread_end, task->id, stream->now_ns, "");
    CUA_PUT(stream->sink, PROCESS_END, process_end, .process = task->id, .end_ns = stream->now_ns);
    /* An origin may come late, even in a later segment. */
    CUA_PUT(stream->sink, ORIGIN, origin, MAX(task->id - 1, 1), FALSE, "job.sh:1");
    task->id = 0;
}

static void begin(Stream *stream)
{
    CuaSink *sink = stream->sink;
    CUA_PUT(sink, RUN, run, .flags = CUA_RUN_WAITS | CUA_RUN_CALLS, .start_ns = stream->now_ns,
            .id = "id", .boot_id = "boot", .host = "", .version = "");
    CUA_PUT(sink, MODULE, module, 1, "libx.so", "/libx.so", "");
    CUA_PUT(sink, FRAME, frame, 1, 0, 1, 0, "main", "", 0);
    CUA_PUT(sink, FRAME, frame, 2, 1, 1, 0, "recv", "", 0);
    for (guint32 i = 1; i <= SITES; i++) {
        g_autofree char *symbol = g_strdup_printf("_Z2f%uv", i);
        g_autofree char *name = g_strdup_printf("f%u()", i);
        CUA_PUT(sink, FUNCTION, function, i, 1, symbol, name);
        CUA_PUT(sink, SITE, site, i, i, CUA_PROBE_BREAKPOINT, 1, 0, "main");
    }
    start_task(stream, &stream->tasks[0]);
}

/* It lies an hour ahead, so no segment is given up for the time that the test takes. */
static void play(CuaSink *sink, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Stream stream = {.sink = sink, .random = random};
    stream.now_ns = (guint64)(g_get_monotonic_time() + G_TIME_SPAN_HOUR) * 1000;
    begin(&stream);
    for (guint round = 0; round < ROUNDS; round++) {
        Task *task = &stream.tasks[g_rand_int_range(random, 0, THREADS_MAX)];
        int dice = g_rand_int_range(random, 0, 100);
        stream.now_ns += g_rand_int_range(random, 1, 100000);
        if (!task->id)
            start_task(&stream, task);
        else if (dice < 2 && task != stream.tasks)
            end_task(&stream, task);
        else if (dice < 8)
            report(&stream, task);
        else
            put_step(&stream, task, dice < 55 || !task->depth ? CUA_STEP_ENTER : CUA_STEP_RETURN);
    }
    for (guint i = THREADS_MAX; i-- > 0;) {
        if (stream.tasks[i].id)
            end_task(&stream, &stream.tasks[i]);
    }
    CUA_PUT(sink, END, end, .end_ns = stream.now_ns);
}

static void check_seed(const char *folder, guint32 seed)
{
    g_autofree char *path = g_build_filename(folder, "svc.trace", NULL);
    CuaRotation rotation = {.path = path, .symbol = "f1", .calls = CALLS_PER_SEGMENT};
    CuaRotator *rotator = cua_rotator_new(&rotation, NULL);
    play(cua_rotator_sink(rotator), seed);
    g_auto(GStrv) paths = NULL;
    assert_true(cua_rotator_close(rotator, &paths, NULL));
    assert_true(g_strv_length(paths) > 3);

    Totals wanted = new_totals(), found = new_totals();
    play(&wanted.sink, seed);
    for (char **segment = paths; *segment; segment++) {
        g_autoptr(GError) error = NULL;
        CuaTraceInfo info;
        guint64 before = found.counted_calls;
        g_hash_table_remove_all(found.counted);
        if (!cua_trace_read((const char *[]){*segment, NULL}, &found.sink, &info, &error))
            fail_msg("seed %u: %s", seed, error->message);
        assert_false(info.truncated);
        assert_in_range(found.counted_calls - before, segment[1] ? CALLS_PER_SEGMENT : 1,
                        CALLS_PER_SEGMENT);
        g_unlink(*segment);
    }
    assert_int_equal(found.entries, wanted.entries);
    assert_int_equal(found.returns, wanted.returns);
    assert_int_equal(found.wait_ns, wanted.wait_ns);
    assert_int_equal(found.wait_cpu_ns, wanted.wait_cpu_ns);
    assert_int_equal(found.cpu_ns, wanted.cpu_ns);
    assert_int_equal(found.clamped_times, 0);
    g_hash_table_unref(wanted.counted);
    g_hash_table_unref(found.counted);
}

static void segments_stand_alone_and_add_up(void **state G_GNUC_UNUSED)
{
    g_autofree char *folder = g_dir_make_tmp("cua-rotate.XXXXXX", NULL);
    for (guint32 seed = 1; seed <= SEEDS; seed++)
        check_seed(folder, seed);
    g_rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(segments_stand_alone_and_add_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
