/* Seeded properties of both forms of a trace, and the rules that keep the binary one extensible. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/tee.h"
#include "tests/unit/trace_tools.h"

enum { THREADS = 3 };

typedef struct {
    GRand *random;
    CuaSink *sink;
    guint32 counts[CUA_SPACE_COUNT];
    guint32 depths[THREADS + 1];
    guint64 now_ns;
    GPtrArray *blocks;
} Maker;

static guint32 below(Maker *maker, guint32 limit)
{
    return g_rand_int(maker->random) % limit;
}

/* Of any length up to `bits`, so that every width of an encoding is met. */
static guint64 any_number(Maker *maker, guint bits)
{
    guint64 number = (guint64)g_rand_int(maker->random) << 32 | g_rand_int(maker->random);
    return number >> (63 - below(maker, bits));
}

static guint64 later(Maker *maker)
{
    return maker->now_ns += below(maker, 20) ? below(maker, 260) : any_number(maker, 44);
}

static void *block(Maker *maker, gsize size)
{
    g_ptr_array_add(maker->blocks, g_malloc0(size));
    return maker->blocks->pdata[maker->blocks->len - 1];
}

static const char *any_text(Maker *maker)
{
    static const char *const pieces[] = {"a", "\"", "\\",   "\n",   "\x1b",
                                         "é", "😀",  "\xff", "\xc3", "}"};
    char *text = block(maker, 32);
    for (guint i = below(maker, 6); i > 0; i--)
        g_strlcat(text, pieces[below(maker, G_N_ELEMENTS(pieces))], 32);
    return text;
}

static void fill_list(Maker *maker, CuaEvent *event, const CuaField *field)
{
    guint32 count = 2 * below(maker, 3);
    const char **texts = block(maker, count * sizeof *texts);
    guint32 *numbers = block(maker, count * sizeof *numbers);
    for (guint i = 0; i < count; i++) {
        texts[i] = any_text(maker);
        numbers[i] = 1 + below(maker, MAX(maker->counts[CUA_SPACE_FUNCTION], 1));
    }
    if (field->type == CUA_FIELD_TEXTS)
        CUA_FIELD(CuaStrings, event, field) = (CuaStrings){texts, count};
    else
        CUA_FIELD(CuaIds, event, field) = (CuaIds){numbers, count};
}

static guint64 number_for(Maker *maker, const CuaField *field)
{
    guint32 defined = maker->counts[field->space];
    switch (field->type) {
    case CUA_FIELD_BOOLEAN:
        return below(maker, 2);
    case CUA_FIELD_CHOICE:
        return below(maker, g_strv_length((char **)field->choices));
    case CUA_FIELD_ID:
        return defined + 1;
    case CUA_FIELD_REFERENCE:
        return field->rule == CUA_REFERENCE_OPTIONAL ? below(maker, defined + 1)
                                                     : 1 + below(maker, defined);
    case CUA_FIELD_INSTANT:
        return later(maker);
    case CUA_FIELD_DURATION:
        return any_number(maker, 40);
    default:
        return any_number(maker, field->type == CUA_FIELD_U64 ? 64 : 32);
    }
}

static CuaEvent any_record(Maker *maker, CuaEventKind kind)
{
    CuaEvent event = {.kind = kind};
    g_ptr_array_set_size(maker->blocks, 0);
    CUA_FOR_FIELDS (field, kind) {
        if (field->type <= CUA_FIELD_DURATION)
            cua_field_set_number(&event, field, number_for(maker, field));
        else if (field->type == CUA_FIELD_TEXT)
            CUA_FIELD(const char *, &event, field) = any_text(maker);
        else if (field->type == CUA_FIELD_CATEGORIES)
            (&CUA_FIELD(guint64, &event, field))[below(maker, CUA_CATEGORY_COUNT)] = later(maker);
        else
            fill_list(maker, &event, field);
    }
    if (cua_schema_id_field(kind))
        maker->counts[cua_schema_id_field(kind)->space]++;
    if (kind == CUA_EVENT_WAIT) {
        event.wait.cpu_ns = MIN(event.wait.cpu_ns, event.wait.duration_ns);
        maker->now_ns += event.wait.duration_ns;
    }
    if (kind == CUA_EVENT_LOAD)
        maker->now_ns += event.load.duration_ns;
    if (kind == CUA_EVENT_FOLDED)
        event.folded.max_start_ns = event.folded.start_ns;
    return event;
}

static void put_record(Maker *maker, CuaEventKind kind)
{
    CuaEvent event = any_record(maker, kind);
    /* Going through a copy tests that too. */
    g_autoptr(CuaEvent) copy = cua_event_copy(&event);
    g_ptr_array_set_size(maker->blocks, 0);
    maker->sink->put(maker->sink, copy);
}

static void add_step(GArray *steps, CuaStepKind kind, guint32 site, guint64 value)
{
    g_array_append_vals(steps, &(CuaStep){value, site, kind}, 1);
}

static void add_group(Maker *maker, GArray *steps, guint32 *depth)
{
    guint32 site = maker->counts[CUA_SPACE_SITE];
    site -= below(maker, MIN(site, 600));
    guint choice = below(maker, 40);
    if (choice < 20 && *depth > 0) {
        if (choice == 0)
            add_step(steps, CUA_STEP_DETAIL, 0, any_number(maker, 64));
        add_step(steps, choice == 1 ? CUA_STEP_LEAVE : CUA_STEP_RETURN, 0, later(maker));
        --*depth;
    } else if (choice == 20) {
        add_step(steps, CUA_STEP_STALL, 0, any_number(maker, 40));
    } else if (choice == 21) {
        add_step(steps, CUA_STEP_FOLDED, 0, any_number(maker, 40));
        add_step(steps, CUA_STEP_DETAIL, 0, any_number(maker, 50));
    } else if (choice == 22) {
        add_step(steps, CUA_STEP_RESUME, site, later(maker));
        add_step(steps, CUA_STEP_DETAIL, 0, maker->now_ns / 2);
        add_step(steps, CUA_STEP_DETAIL, 0, maker->now_ns / 3);
        ++*depth;
    } else {
        add_step(steps, choice == 23 ? CUA_STEP_COUNT : CUA_STEP_ENTER, site, later(maker));
        *depth += choice != 23;
        for (guint i = 0; choice % 4 == 3 && i < CUA_ARGUMENT_COUNT; i++)
            add_step(steps, CUA_STEP_DETAIL, 0, any_number(maker, 64));
        if (choice % 3 == 0)
            add_step(steps, CUA_STEP_STACK, 0, below(maker, maker->counts[CUA_SPACE_FRAME] + 1));
    }
}

static void put_calls(Maker *maker, guint32 thread, guint groups)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(CuaStep));
    for (guint i = 0; i < groups; i++)
        add_group(maker, steps, &maker->depths[thread]);
    for (; groups == 0 && maker->depths[thread] > 0; maker->depths[thread]--)
        add_step(steps, CUA_STEP_RETURN, 0, later(maker));
    CUA_PUT(maker->sink, CALLS, calls, thread, steps->len, (CuaStep *)steps->data);
}

static gboolean is_life_cycle(CuaEventKind kind)
{
    return kind == CUA_EVENT_RUN || kind == CUA_EVENT_END || kind == CUA_EVENT_PROCESS_START ||
           kind == CUA_EVENT_PROCESS_END || kind == CUA_EVENT_THREAD_START ||
           kind == CUA_EVENT_THREAD_END;
}

typedef struct {
    guint seed;
    guint records;
    guint longest_batch;
    guint sites;
} Shape;

static void make_stream(Shape shape, CuaSink *sink)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(shape.seed);
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(g_free);
    Maker maker = {.random = random, .sink = sink, .blocks = blocks};
    maker.now_ns = any_number(&maker, 58);
    put_record(&maker, CUA_EVENT_RUN);
    put_record(&maker, CUA_EVENT_PROCESS_START);
    put_record(&maker, CUA_EVENT_FUNCTION);
    for (guint i = 0; i < THREADS; i++)
        put_record(&maker, CUA_EVENT_THREAD_START);
    for (guint i = 0; i < shape.sites; i++)
        put_record(&maker, CUA_EVENT_SITE);

    for (guint i = 0; i < shape.records; i++) {
        CuaEventKind kind = below(&maker, CUA_EVENT_KIND_COUNT);
        if (kind == CUA_EVENT_CALLS || is_life_cycle(kind))
            put_calls(&maker, 1 + below(&maker, THREADS), 1 + below(&maker, shape.longest_batch));
        else
            put_record(&maker, kind);
    }

    for (guint32 thread = 1; thread <= THREADS; thread++) {
        put_calls(&maker, thread, 0);
        CUA_PUT(sink, THREAD_END, thread_end, thread, later(&maker), any_text(&maker));
    }
    put_record(&maker, CUA_EVENT_PROCESS_END);
    CUA_PUT(sink, END, end, .end_ns = later(&maker), .lost_events = any_number(&maker, 64));
}

/* Returns the file's bytes, and leaves in `written` what went into it. */
static GBytes *record(Shape shape, gboolean json, Flat *written)
{
    g_auto(MemoryFile) binary = memory_file("", 0);
    g_auto(MemoryFile) text = memory_file("", 0);
    CuaTraceWriter *writer = cua_trace_writer_open(binary.path, CUA_TRACE_RECORD, NULL);
    CuaTee tee;
    cua_tee_init(&tee);
    cua_tee_add(&tee, &written->sink);
    cua_tee_add(&tee, cua_trace_writer_sink(writer));
    make_stream(shape, &tee.sink);
    assert_true(cua_trace_writer_close(writer, NULL));
    if (json)
        assert_true(
            cua_trace_convert((const char *[]){binary.path, NULL}, text.path, TRUE, NULL, NULL));

    char *bytes;
    gsize size;
    assert_true(g_file_get_contents(json ? text.path : binary.path, &bytes, &size, NULL));
    return g_bytes_new_take(bytes, size);
}

static void check_round_trip(Shape shape)
{
    for (gboolean json = FALSE; json <= TRUE; json++) {
        g_auto(Flat) written = flat_new();
        g_auto(Flat) read = flat_new();
        g_autoptr(GBytes) bytes = record(shape, json, &written);
        g_auto(MemoryFile) file =
            memory_file(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
        CuaTraceInfo info;
        assert_true(flat_read(&read, file.path, &info, NULL));
        assert_false(info.truncated);
        assert_true(g_string_equal(written.bytes, read.bytes));
    }
}

static void any_stream_comes_back_exactly(void **state G_GNUC_UNUSED)
{
    for (guint seed = 1; seed <= 60; seed++)
        check_round_trip((Shape){seed, .records = 150, .longest_batch = 20, .sites = 1});
}

static void long_batches_cross_chunks(void **state G_GNUC_UNUSED)
{
    check_round_trip((Shape){1, .records = 40, .longest_batch = 20000, .sites = 500});
}

static void sites_outgrow_sixteen_bits(void **state G_GNUC_UNUSED)
{
    check_round_trip((Shape){2, .records = 100, .longest_batch = 300, .sites = 65700});
}

static void a_cut_off_file_gives_the_start_of_its_stream(void **state G_GNUC_UNUSED)
{
    for (gboolean json = FALSE; json <= TRUE; json++) {
        g_auto(Flat) written = flat_new();
        Shape shape = {3, .records = json ? 8 : 60, .longest_batch = json ? 3 : 9000, .sites = 1};
        g_autoptr(GBytes) bytes = record(shape, json, &written);
        gsize size = g_bytes_get_size(bytes), longest = 0;
        for (gsize cut = 0; cut < size - strlen("\n]}\n"); cut += json ? 1 : 1 + cut / 8) {
            g_auto(MemoryFile) file = memory_file(g_bytes_get_data(bytes, NULL), cut);
            g_auto(Flat) read = flat_new();
            g_autoptr(GError) error = NULL;
            CuaTraceInfo info;
            if (!flat_read(&read, file.path, &info, &error)) {
                assert_int_equal(longest, 0);
                assert_int_not_equal(error->code, CUA_TRACE_ERROR_DAMAGED);
                continue;
            }
            assert_true(info.truncated);
            assert_in_range(read.before_closing, longest, written.bytes->len);
            assert_memory_equal(read.bytes->str, written.bytes->str, read.before_closing);
            longest = read.before_closing;
        }
        assert_true(longest > written.bytes->len / 3);
    }
}

static void every_flipped_bit_is_noticed(void **state G_GNUC_UNUSED)
{
    g_auto(Flat) written = flat_new();
    gsize size;
    g_autofree guint8 *bytes = g_bytes_unref_to_data(
        record((Shape){4, .records = 20, .longest_batch = 5, .sites = 1}, FALSE, &written), &size);
    for (gsize i = 0; i < size; i++) {
        bytes[i] ^= 1 << i % 8;
        g_auto(MemoryFile) file = memory_file(bytes, size);
        g_auto(Flat) read = flat_new();
        assert_false(flat_read(&read, file.path, NULL, NULL));
        bytes[i] ^= 1 << i % 8;
    }
}

/* Returns whether the reader takes a batch, which it must then give back exactly. */
static gboolean reads_back(const CuaStep *steps, guint32 count)
{
    g_auto(MemoryFile) file = memory_file("", 0);
    g_auto(Flat) written = flat_new();
    g_auto(Flat) read = flat_new();
    CuaTraceWriter *writer = cua_trace_writer_open(file.path, CUA_TRACE_RECORD, NULL);
    CuaTee tee;
    cua_tee_init(&tee);
    cua_tee_add(&tee, &written.sink);
    cua_tee_add(&tee, cua_trace_writer_sink(writer));
    CUA_PUT(&tee.sink, RUN, run, .start_ns = 0);
    CUA_PUT(&tee.sink, PROCESS_START, process_start, .id = 1);
    CUA_PUT(&tee.sink, THREAD_START, thread_start, .id = 1, .process = 1);
    CUA_PUT(&tee.sink, FUNCTION, function, .id = 1);
    CUA_PUT(&tee.sink, SITE, site, .id = 1, .function = 1);
    CUA_PUT(&tee.sink, CALLS, calls, 1, count, steps);
    assert_true(cua_trace_writer_close(writer, NULL));
    if (!flat_read(&read, file.path, NULL, NULL))
        return FALSE;
    assert_int_equal(read.before_closing, written.bytes->len);
    assert_memory_equal(read.bytes->str, written.bytes->str, written.bytes->len);
    return TRUE;
}

/* Plain steps are coded and checked eight at a time, so each oddity is tried at every place. */
static void no_place_in_a_block_is_special(void **state G_GNUC_UNUSED)
{
    enum { COUNT = 40, GAP_NS = 200 };
    for (guint place = 0; place < COUNT; place++) {
        CuaStep steps[COUNT];
        for (guint i = 0; i < COUNT; i++) {
            guint64 time_ns = (G_GUINT64_CONSTANT(1) << 32) + ((gint64)i - place) * GAP_NS;
            steps[i] = (CuaStep){time_ns, i % 2 == 0, i % 2 ? CUA_STEP_RETURN : CUA_STEP_ENTER};
        }
        assert_true(reads_back(steps, COUNT));
        for (guint i = place; i < COUNT; i++)
            steps[i].value += place % 2 ? 255 - GAP_NS : G_GUINT64_CONSTANT(1) << 32;
        assert_true(reads_back(steps, COUNT));
        steps[place] = (CuaStep){steps[place].value, 2, CUA_STEP_ENTER};
        assert_false(reads_back(steps, COUNT));
        steps[place] = (CuaStep){steps[place].value, 0, CUA_STEP_RETURN};
        assert_int_equal(reads_back(steps, COUNT), place % 2);
    }
}

static void what_a_later_release_adds_is_passed_over(void **state G_GNUC_UNUSED)
{
    /* clang-format off */
    static const guint8 records[] = {
        CUA_EVENT_RUN, 2, 0, 100,                      /* stops after start_ns */
        99, 3, 1, 2, 3,                                /* an unknown kind */
        CUA_EVENT_PROCESS_START, 7, 1, 0, 0, 42, 100, 9, 9, /* two unknown fields */
        CUA_EVENT_THREAD_START, 4, 1, 1, 42, 100,
        CUA_EVENT_FUNCTION, 1, 1,
        CUA_EVENT_SITE, 2, 1, 1,
        CUA_EVENT_CALLS, 5, 1, 3, 0xc8, 1, 9,
    };
    /* clang-format on */
    static const guint8 ops[] = {1, 0, 0xff, 0xff, 7, 0, 0, 0, 0, 0}, deltas[] = {1, 2, 3};
    CuaByteCursor streams[] = {
        {records, records + sizeof records, FALSE},
        {ops, ops + sizeof ops, FALSE},
        {deltas, deltas + sizeof deltas, FALSE},
        {ops, ops, FALSE},
        {ops, ops + sizeof ops, FALSE},
    };
    g_autoptr(GString) trace = wrap_streams(streams, G_N_ELEMENTS(streams));
    g_auto(MemoryFile) file = memory_file(trace->str, trace->len);
    g_auto(Flat) read = flat_new();
    assert_true(flat_read(&read, file.path, NULL, NULL));

    g_auto(Flat) expected = flat_new();
    CuaSink *sink = &expected.sink;
    CUA_PUT(sink, RUN, run, .start_ns = 100);
    CUA_PUT(sink, PROCESS_START, process_start, .id = 1, .pid = 42, .start_ns = 100);
    CUA_PUT(sink, THREAD_START, thread_start, 1, 1, 42, 100);
    CUA_PUT(sink, FUNCTION, function, .id = 1);
    CUA_PUT(sink, SITE, site, .id = 1, .function = 1);
    CUA_PUT(sink, CALLS, calls, 1, 2,
            (CuaStep[]){{101, 1, CUA_STEP_ENTER}, {106, 0, CUA_STEP_RETURN}});
    assert_int_equal(read.before_closing, expected.bytes->len);
    assert_memory_equal(read.bytes->str, expected.bytes->str, expected.bytes->len);
}

static gsize field_size(const CuaField *field)
{
    if (field->type == CUA_FIELD_CATEGORIES)
        return CUA_CATEGORY_COUNT * sizeof(guint64);
    if (field->type > CUA_FIELD_TEXT)
        return sizeof(CuaIds);
    return field->type < CUA_FIELD_U64 ? sizeof(guint32) : sizeof(guint64);
}

static void the_schema_covers_every_member(void **state G_GNUC_UNUSED)
{
#define X(kind, type, member) sizeof(type),
    static const gsize sizes[] = {CUA_EVENTS(X)};
#undef X
    for (CuaEventKind kind = 0; kind < CUA_EVENT_KIND_COUNT; kind++) {
        gsize covered = 0;
        CUA_FOR_FIELDS (field, kind) {
            covered += -covered % MIN(field_size(field), sizeof(guint64));
            assert_int_equal(field->offset, offsetof(CuaEvent, run) + covered);
            covered += field_size(field);
        }
        if (kind != CUA_EVENT_CALLS)
            assert_in_range(sizes[kind] - covered, 0, sizeof(guint32));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_stream_comes_back_exactly),
        cmocka_unit_test(long_batches_cross_chunks),
        cmocka_unit_test(sites_outgrow_sixteen_bits),
        cmocka_unit_test(a_cut_off_file_gives_the_start_of_its_stream),
        cmocka_unit_test(every_flipped_bit_is_noticed),
        cmocka_unit_test(no_place_in_a_block_is_special),
        cmocka_unit_test(what_a_later_release_adds_is_passed_over),
        cmocka_unit_test(the_schema_covers_every_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
