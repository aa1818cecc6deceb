/* Feeds the reader the streams of a chunk, behind checksums that mutation alone would never get
 * right. Three bytes give the sizes of the step streams, which follow; the rest is records. */
#include "tests/fuzz/trace_checks.h"

static void append_record(GString *records, const CuaEvent *event)
{
    g_autoptr(GString) fields = g_string_new(NULL);
    cua_fields_encode(event, fields);
    cua_varint_append(records, event->kind);
    cua_varint_append(records, fields->len);
    g_string_append_len(records, fields->str, (gssize)fields->len);
}

/* Defines one id of each kind, so that short inputs get past the check for undefined ones. */
static GString *opening_records(void)
{
    GString *records = g_string_new(NULL);
    const CuaEvent events[] = {
        {CUA_EVENT_RUN, .run = {.flags = CUA_RUN_WAITS, .start_ns = 1000}},
        {CUA_EVENT_PROCESS_START, .process_start = {.id = 1, .pid = 7, .start_ns = 1000}},
        {CUA_EVENT_THREAD_START, .thread_start = {1, 1, 7, 1000}},
        {CUA_EVENT_MODULE, .module = {.id = 1}},
        {CUA_EVENT_FRAME, .frame = {.id = 1}},
        {CUA_EVENT_FUNCTION, .function = {.id = 1}},
        {CUA_EVENT_SITE, .site = {.id = 1, .function = 1}},
    };
    for (guint i = 0; i < G_N_ELEMENTS(events); i++)
        append_record(records, &events[i]);
    return records;
}

int LLVMFuzzerTestOneInput(const guint8 *bytes, size_t size)
{
    CuaByteCursor input = {.at = bytes, .end = bytes + size};
    const guint8 *sizes = cua_cursor_take(&input, CUA_STREAM_COUNT - 1);
    if (!sizes)
        return 0;
    CuaByteCursor streams[CUA_STREAM_COUNT];
    for (guint i = 1; i < CUA_STREAM_COUNT; i++) {
        const guint8 *start = cua_cursor_take(&input, MIN(sizes[i - 1], cua_cursor_left(&input)));
        streams[i] = (CuaByteCursor){.at = start, .end = input.at};
    }
    g_autoptr(GString) records = opening_records();
    g_string_append_len(records, (const char *)input.at, (gssize)cua_cursor_left(&input));
    const guint8 *start = (const guint8 *)records->str;
    streams[CUA_STREAM_RECORDS] = (CuaByteCursor){.at = start, .end = start + records->len};

    g_autoptr(GString) trace = wrap_streams(streams, CUA_STREAM_COUNT);
    check_trace(trace->str, trace->len);
    return 0;
}
