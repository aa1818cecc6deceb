/* Writes traces whose every figure is known, for the tests of the page and its benchmark.
 *
 *   make_trace story LOOKUP_MS OUT   one second of a script, a sleep and a client with API calls
 *   make_trace calls COUNT OUT       one thread that makes this many calls, up to twelve deep
 *   make_trace processes COUNT OUT   a build of this many processes, four at a time */
#include <stdio.h>

#include "format/trace.h"

#define US G_GUINT64_CONSTANT(1000)
#define MS (1000 * US)
#define START (5000 * MS)
#define WORDS(...)                                                                                 \
    (CuaStrings)                                                                                   \
    {                                                                                              \
        (const char *[]){__VA_ARGS__}, G_N_ELEMENTS(((const char *[]){__VA_ARGS__}))               \
    }
#define HOSTILE "</script><img src=x onerror=\"document.title='owned'\"><!--\xff"

static CuaSink *sink;
static CuaStep steps[4096];
static guint32 step_count;

static void begin_run(guint32 flags, CuaStrings command)
{
    CUA_PUT(sink, RUN, run, .flags = flags, .start_ns = START, .threshold_ns = MS, .id = "id",
            .boot_id = "boot", .host = "host", .version = "0", .command = command);
    CUA_PUT(sink, MODULE, module, 1, "libapi.so", "/lib/libapi.so", "");
}

/* Process, main thread and pid (plus 100) all have one number. */
static void begin_process(guint32 id, guint32 parent, guint64 ns, CuaStrings argv, const char *site)
{
    CUA_PUT(sink, PROCESS_START, process_start, id, parent, parent, 100 + id, START + ns);
    CUA_PUT(sink, THREAD_START, thread_start, id, id, 100 + id, START + ns);
    CUA_PUT(sink, EXEC, exec, id, START + ns, argv.items[0], "/work", argv, {0});
    CUA_PUT(sink, ORIGIN, origin, id, FALSE, site);
}

/* Whatever the thread did not wait, it ran. */
static void end_thread(guint32 id, guint64 start_ns, guint64 end_ns, guint64 waited_ns,
                       const char *name)
{
    CUA_PUT(sink, SLICE, slice, .thread = id, .start_ns = START + start_ns,
            .end_ns = START + end_ns, .ns[CUA_CPU] = end_ns - start_ns - waited_ns);
    CUA_PUT(sink, THREAD_END, thread_end, id, START + end_ns, name);
}

static void end_process(guint32 id, guint64 start_ns, guint64 end_ns, guint64 waited_ns)
{
    end_thread(id, start_ns, end_ns, waited_ns, "");
    CUA_PUT(sink, PROCESS_END, process_end, .process = id, .flags = CUA_EXIT_HAS_STATUS,
            .end_ns = START + end_ns);
}

static void put_wait(CuaWait wait, guint64 start_ns, guint64 end_ns)
{
    wait.start_ns = START + start_ns;
    wait.duration_ns = end_ns - start_ns;
    wait.target = wait.target ?: "";
    wait.site = wait.site ?: "";
    sink->put(sink, &(CuaEvent){.kind = CUA_EVENT_WAIT, .wait = wait});
}

static void wait_for_child(guint32 child, guint64 start_ns, guint64 end_ns)
{
    put_wait((CuaWait){1, CUA_CHILD, .peer_process = child, .call = "wait4"}, start_ns, end_ns);
}

/* Function and site have one number. */
static void define_function(guint32 id, const char *name)
{
    CUA_PUT(sink, FUNCTION, function, id, 1, name, name);
    CUA_PUT(sink, SITE, site, id, id, CUA_PROBE_JUMP, 1, 16 * (guint64)id, "main");
}

static void flush_steps(guint32 thread)
{
    CUA_PUT(sink, CALLS, calls, thread, step_count, steps);
    step_count = 0;
}

/* A site of 0 returns. */
static void step(guint32 thread, guint32 site, guint64 ns)
{
    if (step_count == G_N_ELEMENTS(steps))
        flush_steps(thread);
    steps[step_count++] = (CuaStep){START + ns, site, site ? CUA_STEP_ENTER : CUA_STEP_RETURN};
}

static void tell_of_client(guint64 looked_up_ns)
{
    enum { CLIENT = 3, WORKER = 4, FETCH = 1, PARSE = 2, TICK = 3, ODD = 4 };
    begin_process(CLIENT, 1, 400 * MS, WORDS("client", HOSTILE), "job.sh:8");
    CUA_PUT(sink, THREAD_START, thread_start, WORKER, CLIENT, 104, START + 410 * MS);
    define_function(FETCH, "fetch");
    define_function(PARSE, "parse");
    define_function(TICK, "tick");
    define_function(ODD, HOSTILE);
    CUA_PUT(sink, FRAME, frame, 1, 0, 1, 0x10, "main", "client.c", 120);
    CUA_PUT(sink, FRAME, frame, 2, 1, 1, 0x20, "resolve", "client.c", 88);

    step(CLIENT, FETCH, 420 * MS);
    step(CLIENT, PARSE, 430 * MS);
    step(CLIENT, 0, 440 * MS);
    flush_steps(CLIENT);
    put_wait((CuaWait){CLIENT, CUA_DNS, .stack = 2, .call = "getaddrinfo",
                       .target = "config.internal", .site = "client.c:88",
                       .functions = {(guint32[]){FETCH}, 1}},
             450 * MS, looked_up_ns);
    guint64 ns = looked_up_ns + 50 * MS;
    step(CLIENT, 0, ns);
    for (int i = 0; i < 1000; i++, ns += 100 * US) {
        step(CLIENT, TICK, ns);
        step(CLIENT, 0, ns + (i == 500 ? 90 : 50) * US);
    }
    step(CLIENT, ODD, ns);
    step(CLIENT, 0, ns + 5 * MS);
    flush_steps(CLIENT);

    put_wait((CuaWait){WORKER, CUA_LOCK, .call = "flock", .target = HOSTILE}, 420 * MS, 440 * MS);
    end_thread(WORKER, 410 * MS, 450 * MS, 20 * MS, "worker");
    end_process(CLIENT, 400 * MS, looked_up_ns + 160 * MS, looked_up_ns - 450 * MS);
}

/* With a look-up of 350 ms, it takes one second. */
static guint64 tell_story(guint64 lookup_ms)
{
    begin_run(CUA_RUN_WAITS | CUA_RUN_CALLS, WORDS("job.sh"));
    begin_process(1, 0, 0, WORDS("job.sh"), "");
    CUA_PUT(sink, PHASE, phase, 1, CUA_PHASE_LOAD, START);
    CUA_PUT(sink, PHASE, phase, 1, CUA_PHASE_INIT, START + 20 * MS);
    CUA_PUT(sink, PHASE, phase, 1, CUA_PHASE_MAIN, START + 100 * MS);

    begin_process(2, 1, 100 * MS, WORDS("sleep", "0.28"), "job.sh:7");
    put_wait((CuaWait){2, CUA_SLEEP, .call = "nanosleep"}, 110 * MS, 390 * MS);
    end_process(2, 100 * MS, 400 * MS, 280 * MS);
    wait_for_child(2, 100 * MS, 400 * MS);

    guint64 looked_up_ns = (450 + lookup_ms) * MS;
    tell_of_client(looked_up_ns);
    wait_for_child(3, 400 * MS, looked_up_ns + 160 * MS);
    end_process(1, 0, looked_up_ns + 200 * MS, looked_up_ns + 60 * MS);
    return looked_up_ns + 200 * MS;
}

static guint64 make_calls(guint64 count)
{
    enum { FUNCTIONS = 600, DEEPEST = 12 };
    begin_run(CUA_RUN_CALLS, WORDS("loop"));
    begin_process(1, 0, 0, WORDS("loop"), "");
    for (guint32 id = 1; id <= FUNCTIONS; id++) {
        g_autofree char *name = g_strdup_printf("api_%u", id);
        define_function(id, name);
    }
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint64 ns = 0;
    for (guint depth = 0; count || depth;) {
        guint32 dice = g_rand_int(random);
        ns += 10 + dice % 128;
        gboolean enters = count && (dice >> 8) % DEEPEST >= depth;
        step(1, enters ? 1 + depth * FUNCTIONS / DEEPEST + (dice >> 16) % (FUNCTIONS / DEEPEST) : 0,
             ns);
        count -= enters;
        depth = enters ? depth + 1 : depth - 1;
    }
    flush_steps(1);
    end_process(1, 0, ns + US, 0);
    return ns + US;
}

static guint64 make_processes(guint64 count)
{
    enum { JOBS = 4 };
    const guint64 stagger_ns = 10 * MS;
    begin_run(CUA_RUN_WAITS, WORDS("make", "-j4"));
    begin_process(1, 0, 0, WORDS("make", "-j4"), "");
    g_autofree char *long_option = g_strdup_printf("-DN=%0200d", 0);
    guint64 end_ns = 0;
    for (guint32 id = 2; id <= count; id++) {
        g_autofree char *source = g_strdup_printf("unit_%u.c", id);
        guint64 start_ns = (id - 2) * stagger_ns;
        begin_process(id, 1, start_ns, WORDS("cc", long_option, "-c", source), "Makefile:3");
        put_wait((CuaWait){id, CUA_FILE, .call = "read", .target = source}, start_ns + MS,
                 start_ns + 5 * MS);
        wait_for_child(id, end_ns, start_ns + JOBS * stagger_ns);
        end_ns = start_ns + JOBS * stagger_ns;
        end_process(id, start_ns, end_ns, 4 * MS);
    }
    end_process(1, 0, end_ns + MS, end_ns);
    return end_ns + MS;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: make_trace story|calls|processes NUMBER OUT\n", stderr);
        return 2;
    }
    g_autoptr(GError) error = NULL;
    CuaTraceWriter *writer = cua_trace_writer_open(argv[3], CUA_TRACE_CONVERT, &error);
    if (writer) {
        sink = cua_trace_writer_sink(writer);
        guint64 number = g_ascii_strtoull(argv[2], NULL, 10);
        guint64 end_ns = g_str_equal(argv[1], "story")   ? tell_story(number)
                         : g_str_equal(argv[1], "calls") ? make_calls(number)
                                                         : make_processes(number);
        CUA_PUT(sink, END, end, .end_ns = START + end_ns);
        cua_trace_writer_close(writer, &error);
    }
    if (error)
        fprintf(stderr, "make_trace: %s\n", error->message);
    return error != NULL;
}
