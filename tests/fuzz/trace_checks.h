/* What must hold for any file at all that the reader accepts. */
#pragma once
#include "analyzer/export/export.h"
#include "tests/unit/trace_tools.h"

/* Whatever the reader hands out is itself a valid trace, which needs no further repair. */
static inline void check_is_settled(const char *const *paths, gboolean json)
{
    g_auto(Flat) first = flat_new();
    g_auto(Flat) second = flat_new();
    g_auto(MemoryFile) copy = memory_file("", 0);
    if (!cua_trace_read(paths, &first.sink, NULL, NULL))
        return;
    g_autoptr(GError) error = NULL;
    if (cua_trace_convert(paths, copy.path, json, NULL, &error))
        flat_read(&second, copy.path, NULL, &error);
    g_assert_no_error(error);
    g_assert_true(g_string_equal(first.bytes, second.bytes));
}

static inline void check_trace(const void *bytes, gsize size)
{
    static const CuaExportFormat *const formats[] = {&cua_export_perfetto, &cua_export_chrome,
                                                     &cua_export_folded, &cua_export_csv,
                                                     &cua_export_otlp};
    /* A segment with no id, which one that starts at 1000 carries on. */
    static const char earlier[] =
        "{\"events\":[{\"type\":\"run\",\"start_ns\":10},"
        "{\"type\":\"process_start\",\"id\":1,\"pid\":7,\"start_ns\":10},"
        "{\"type\":\"thread_start\",\"id\":1,\"process\":1,\"tid\":7,\"start_ns\":10},"
        "{\"type\":\"function\",\"id\":1},{\"type\":\"end\",\"end_ns\":1000}]}";
    g_auto(MemoryFile) file = memory_file(bytes, size);
    g_auto(Flat) flat = flat_new();
    if (!flat_read(&flat, file.path, NULL, NULL))
        return;

    const char *alone[] = {file.path, NULL};
    g_auto(MemoryFile) other = memory_file(earlier, strlen(earlier));
    check_is_settled(alone, size % 2 != 0);
    check_is_settled((const char *[]){file.path, other.path, NULL}, FALSE);

    g_autoptr(CuaOutput) output = cua_output_open("/dev/null", NULL);
    g_assert_true(cua_export(alone, formats[size % G_N_ELEMENTS(formats)], output,
                             &(CuaExportInfo){0}, NULL));
}
