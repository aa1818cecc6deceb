/* Reads a binary trace a chunk at a time, and hands out its records. */
#include <string.h>
#include <zstd.h>

#include "format/binary/fields.h"
#include "format/binary/layout.h"
#include "format/binary/steps.h"
#include "format/codec.h"

typedef struct {
    CuaDecoder base;
    ZSTD_DCtx *zstd;
    guint32 chunk_count;
    guint64 chunk_offset;
    GString *chunk;
    GString *streams[CUA_STREAM_COUNT];
    CuaByteCursor records;
    CuaStepsIn in;
    guint64 time_ns;
    CuaStep *steps;
    guint32 step_capacity;
    GPtrArray *arrays;
} Decoder;

static gboolean bad_chunk(const Decoder *decoder, const char *cause, GError **error)
{
    return cua_trace_damaged(error, "the chunk at byte %" G_GUINT64_FORMAT " %s",
                             decoder->chunk_offset, cause);
}

static gboolean read_file_header(Decoder *decoder, GError **error)
{
    CuaFileHeader header;
    gsize size = cua_decoder_read(&decoder->base, &header, sizeof header, error);
    if (*error)
        return FALSE;
    if (memcmp(header.magic, CUA_BINARY_MAGIC, MIN(size, sizeof header.magic)) != 0)
        return cua_trace_foreign(error);
    return size == sizeof header && cua_trace_check_version(GUINT32_FROM_LE(header.version), error);
}

static CuaByteCursor cursor_over(const GString *bytes)
{
    const guint8 *start = (const guint8 *)bytes->str;
    return (CuaByteCursor){.at = start, .end = start + bytes->len};
}

/* A stream that the chunk does not have is empty. */
static gboolean unpack_stream(Decoder *decoder, CuaByteCursor *chunk, GString *stream)
{
    g_string_truncate(stream, 0);
    if (cua_cursor_left(chunk) == 0)
        return TRUE;
    gsize packed = ZSTD_findFrameCompressedSize(chunk->at, cua_cursor_left(chunk));
    guint64 size = ZSTD_getFrameContentSize(chunk->at, cua_cursor_left(chunk));
    if (ZSTD_isError(packed) || size > CUA_STREAM_MAX_BYTES)
        return FALSE;
    g_string_set_size(stream, size);
    const guint8 *frame = cua_cursor_take(chunk, packed);
    return frame && ZSTD_decompressDCtx(decoder->zstd, stream->str, size, frame, packed) == size;
}

static gboolean unpack_chunk(Decoder *decoder, GError **error)
{
    CuaByteCursor chunk = cursor_over(decoder->chunk);
    for (guint i = 0; i < CUA_STREAM_COUNT; i++)
        if (!unpack_stream(decoder, &chunk, decoder->streams[i]))
            return bad_chunk(decoder, "cannot be decompressed", error);
    decoder->records = cursor_over(decoder->streams[CUA_STREAM_RECORDS]);
    decoder->in.ops = cursor_over(decoder->streams[CUA_STREAM_OPS]);
    decoder->in.deltas = cursor_over(decoder->streams[CUA_STREAM_DELTAS]);
    decoder->in.values = cursor_over(decoder->streams[CUA_STREAM_VALUES]);
    decoder->time_ns = 0;
    return TRUE;
}

static gboolean read_chunk(Decoder *decoder, GError **error)
{
    if (decoder->base.read_bytes == 0 && !read_file_header(decoder, error))
        return FALSE;
    decoder->chunk_offset = decoder->base.read_bytes;

    CuaChunkHeader header;
    if (cua_decoder_read(&decoder->base, &header, sizeof header, error) < sizeof header)
        return FALSE;
    gsize size = GUINT32_FROM_LE(header.size_bytes);
    if (header.header_checksum != cua_chunk_header_checksum(&header))
        return bad_chunk(decoder, "has a header that fails its checksum", error);
    if (GUINT32_FROM_LE(header.number) != decoder->chunk_count++)
        return bad_chunk(decoder, "is out of sequence", error);
    if (size > CUA_CHUNK_MAX_BYTES)
        return bad_chunk(decoder, "is larger than any chunk can be", error);

    g_string_set_size(decoder->chunk, size);
    if (cua_decoder_read(&decoder->base, decoder->chunk->str, size, error) < size)
        return FALSE;
    if (GUINT64_FROM_LE(header.checksum) != XXH3_64bits(decoder->chunk->str, size))
        return bad_chunk(decoder, "fails its checksum", error);
    return unpack_chunk(decoder, error);
}

static gboolean decode_calls(Decoder *decoder, CuaByteCursor *fields, CuaEvent *event)
{
    event->kind = CUA_EVENT_CALLS;
    event->calls.thread = cua_cursor_varint32(fields);
    event->calls.count = cua_cursor_varint32(fields);
    guint64 jump = cua_cursor_varint(fields);
    if (fields->failed || event->calls.count > CUA_BATCH_MAX_STEPS)
        return FALSE;
    if (event->calls.count >= decoder->step_capacity) {
        decoder->step_capacity = 2 * event->calls.count + 1;
        decoder->steps = g_renew(CuaStep, decoder->steps, decoder->step_capacity);
    }
    event->calls.steps = decoder->steps;
    decoder->time_ns += (jump >> 1) ^ -(jump & 1);
    return cua_steps_decode(&decoder->in, decoder->steps, &event->calls.count, &decoder->time_ns);
}

static gboolean decode_record(Decoder *decoder, guint kind, CuaByteCursor *fields, CuaEvent *event)
{
    if (kind == CUA_EVENT_CALLS)
        return decode_calls(decoder, fields, event);
    g_ptr_array_set_size(decoder->arrays, 0);
    return cua_fields_decode(kind, fields, event, decoder->arrays);
}

static gboolean next(CuaDecoder *base, CuaEvent *event, GError **error)
{
    Decoder *decoder = (Decoder *)base;
    CuaByteCursor *records = &decoder->records;
    for (;;) {
        while (cua_cursor_left(records) == 0)
            if (!read_chunk(decoder, error))
                return FALSE;
        guint64 kind = cua_cursor_varint(records);
        guint64 size = cua_cursor_varint(records);
        const guint8 *start = cua_cursor_take(records, size);
        if (records->failed)
            return bad_chunk(decoder, "ends inside a record", error);
        if (kind >= CUA_EVENT_KIND_COUNT)
            continue;
        CuaByteCursor fields = {.at = start, .end = start + size};
        return decode_record(decoder, kind, &fields, event) ||
               bad_chunk(decoder, "holds a malformed record", error);
    }
}

static void free_decoder(CuaDecoder *base)
{
    Decoder *decoder = (Decoder *)base;
    ZSTD_freeDCtx(decoder->zstd);
    g_string_free(decoder->chunk, TRUE);
    for (guint i = 0; i < CUA_STREAM_COUNT; i++)
        g_string_free(decoder->streams[i], TRUE);
    g_free(decoder->steps);
    g_ptr_array_unref(decoder->arrays);
    g_free(decoder);
}

CuaDecoder *cua_binary_decoder_new(FILE *file)
{
    Decoder *decoder = g_new0(Decoder, 1);
    decoder->base = (CuaDecoder){next, free_decoder, .file = file, .summary = &decoder->in.summary};
    decoder->zstd = ZSTD_createDCtx();
    decoder->chunk = g_string_new(NULL);
    for (guint i = 0; i < CUA_STREAM_COUNT; i++)
        decoder->streams[i] = g_string_new(NULL);
    decoder->arrays = g_ptr_array_new_with_free_func(g_free);
    return &decoder->base;
}
