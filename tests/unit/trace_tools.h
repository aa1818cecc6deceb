/* For the tests and fuzz targets of traces: files in memory, and streams in comparable form.
 *
 * All of it is inline, since a fuzz target is built from one source file. */
#pragma once
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "format/binary/fields.h"
#include "format/binary/layout.h"
#include "format/schema.h"
#include "format/trace.h"

typedef struct {
    int fd;
    char path[32];
} MemoryFile;

static inline MemoryFile memory_file(const void *bytes, gsize size)
{
    MemoryFile file = {.fd = memfd_create("trace", MFD_CLOEXEC)};
    g_assert_true(file.fd >= 0 && write(file.fd, bytes, size) == (ssize_t)size);
    g_snprintf(file.path, sizeof file.path, "/dev/fd/%d", file.fd);
    return file;
}

static inline void memory_file_close(MemoryFile *file)
{
    close(file->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MemoryFile, memory_file_close)

/* A sink that appends a stream to `bytes`, in a form that does not show where batches end. */
typedef struct {
    CuaSink sink;
    GString *bytes;
    gsize before_closing; /* the length after the last record that a reader cannot have made up */
} Flat;

static inline void flat_put(CuaSink *sink, const CuaEvent *event)
{
    Flat *flat = (Flat *)sink;
    gboolean is_closing = event->kind == CUA_EVENT_END || event->kind == CUA_EVENT_THREAD_END ||
                          event->kind == CUA_EVENT_PROCESS_END || event->kind == CUA_EVENT_CALLS;
    if (event->kind != CUA_EVENT_CALLS) {
        cua_varint_append(flat->bytes, event->kind);
        cua_fields_encode(event, flat->bytes);
    }
    for (guint32 i = 0; event->kind == CUA_EVENT_CALLS && i < event->calls.count; i++) {
        const CuaStep *step = &event->calls.steps[i];
        cua_varint_append(flat->bytes, event->calls.thread);
        g_string_append_len(flat->bytes, (const char *)step, sizeof *step);
        is_closing = step->kind == CUA_STEP_LEAVE;
    }
    if (!is_closing)
        flat->before_closing = flat->bytes->len;
}

static inline Flat flat_new(void)
{
    return (Flat){.sink = {.put = flat_put}, .bytes = g_string_new(NULL)};
}

static inline void flat_clear(Flat *flat)
{
    g_string_free(flat->bytes, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flat, flat_clear)

static inline gboolean flat_read(Flat *flat, const char *path, CuaTraceInfo *info, GError **error)
{
    return cua_trace_read((const char *[]){path, NULL}, &flat->sink, info, error);
}

/* A binary trace of one chunk, with right checksums around any streams. */
static inline GString *wrap_streams(const CuaByteCursor *streams, guint count)
{
    g_autoptr(GString) payload = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        gsize size = cua_cursor_left(&streams[i]), room = ZSTD_compressBound(size);
        g_autofree char *frame = g_malloc(room);
        g_string_append_len(payload, frame,
                            (gssize)ZSTD_compress(frame, room, streams[i].at, size, -5));
    }
    CuaChunkHeader header = {.size_bytes = GUINT32_TO_LE(payload->len),
                             .checksum = GUINT64_TO_LE(XXH3_64bits(payload->str, payload->len))};
    header.header_checksum = cua_chunk_header_checksum(&header);
    GString *trace = g_string_new_len(CUA_BINARY_MAGIC "\1\0\0\0", sizeof(CuaFileHeader));
    g_string_append_len(trace, (const char *)&header, sizeof header);
    return g_string_append_len(trace, payload->str, (gssize)payload->len);
}
