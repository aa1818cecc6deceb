/* Gathers records and steps into chunks, and compresses and writes each. */
#include <errno.h>
#include <string.h>
#include <zstd.h>

#include "format/binary/fields.h"
#include "format/binary/layout.h"
#include "format/binary/steps.h"
#include "format/buffer.h"
#include "format/codec.h"
#include "format/schema.h"

enum {
    /* The streams of a chunk stay in the second-level cache until they are compressed. */
    CHUNK_STEPS = 64 * 1024,
    CHUNK_RECORD_BYTES = 128 * 1024,
    STEP_CAPACITY = CHUNK_STEPS + 2 * CUA_BATCH_STEPS,
};

/* Deltas are noise, in which zstd finds no repeats. Coding them by entropy would double the cost
 * of a call, so their level is one at which zstd only copies. */
static const int levels[CUA_STREAM_COUNT] = {
    [CUA_STREAM_RECORDS] = 1,
    [CUA_STREAM_OPS] = -1,
    [CUA_STREAM_DELTAS] = -100000,
    [CUA_STREAM_VALUES] = 1,
};

typedef struct {
    CuaEncoder base;
    ZSTD_CCtx *zstd;
    guint32 chunk_number;
    GString *fields;
    GString *records;
    GString *chunk;
    CuaStepsOut first;
    CuaStepsOut next;
    guint32 step_count;
    guint64 time_ns; /* of the last step in the chunk */
} Encoder;

static void append_stream(Encoder *encoder, CuaStream stream, const void *start, const void *end)
{
    gsize size = (const char *)end - (const char *)start;
    gsize offset = encoder->chunk->len;
    gsize room = ZSTD_compressBound(size);
    g_string_set_size(encoder->chunk, offset + room);
    gsize packed = ZSTD_compressCCtx(encoder->zstd, encoder->chunk->str + offset, room, start, size,
                                     levels[stream]);
    if (ZSTD_isError(packed))
        cua_output_fail(encoder->base.output, ENOMEM);
    else if (size > CUA_STREAM_MAX_BYTES)
        cua_output_fail(encoder->base.output, EMSGSIZE);
    else
        g_string_truncate(encoder->chunk, offset + packed);
}

static void flush(CuaEncoder *base)
{
    Encoder *encoder = (Encoder *)base;
    GString *records = encoder->records, *chunk = encoder->chunk;
    if (records->len == 0)
        return;

    gsize start = chunk->len + sizeof(CuaChunkHeader);
    g_string_set_size(chunk, start);
    append_stream(encoder, CUA_STREAM_RECORDS, records->str, records->str + records->len);
    if (encoder->step_count > 0) {
        append_stream(encoder, CUA_STREAM_OPS, encoder->first.ops, encoder->next.ops);
        append_stream(encoder, CUA_STREAM_DELTAS, encoder->first.deltas, encoder->next.deltas);
        append_stream(encoder, CUA_STREAM_VALUES, encoder->first.values, encoder->next.values);
    }
    CuaChunkHeader header = {
        .number = GUINT32_TO_LE(encoder->chunk_number),
        .size_bytes = GUINT32_TO_LE(chunk->len - start),
        .checksum = GUINT64_TO_LE(XXH3_64bits(chunk->str + start, chunk->len - start)),
    };
    header.header_checksum = cua_chunk_header_checksum(&header);
    memcpy(chunk->str + start - sizeof header, &header, sizeof header);
    cua_output_drain(base->output, chunk);

    g_string_truncate(records, 0);
    encoder->chunk_number++;
    encoder->next = encoder->first;
    encoder->step_count = 0;
    encoder->time_ns = 0;
    base->pending_bytes = 0;
}

static void append_record(Encoder *encoder, CuaEventKind kind, const void *fields, gsize size)
{
    guint8 *to =
        (guint8 *)cua_buffer_reserve(encoder->records, size + 2 * (gsize)CUA_VARINT_MAX_BYTES);
    to = cua_varint_write(cua_varint_write(to, kind), size);
    cua_buffer_commit(encoder->records, mempcpy(to, fields, size));
}

static void put_calls(Encoder *encoder, const CuaCalls *calls)
{
    /* Batches of different threads go back and forth in time, so this one delta has a sign. */
    guint64 start_ns =
        cua_step_schemas[calls->steps[0].kind].has_time ? calls->steps[0].value : encoder->time_ns;
    guint64 jump_ns = start_ns - encoder->time_ns;

    guint8 fields[3 * CUA_VARINT_MAX_BYTES];
    guint8 *end = cua_varint_write(fields, calls->thread);
    end = cua_varint_write(end, calls->count);
    end = cua_varint_write(end, (jump_ns << 1) ^ -(jump_ns >> 63));
    append_record(encoder, CUA_EVENT_CALLS, fields, end - fields);

    encoder->time_ns = start_ns;
    cua_steps_encode(&encoder->next, calls->steps, calls->count, &encoder->time_ns);
    encoder->step_count += calls->count;
}

static void put(CuaEncoder *base, const CuaEvent *event)
{
    Encoder *encoder = (Encoder *)base;
    if (event->kind == CUA_EVENT_CALLS) {
        put_calls(encoder, &event->calls);
    } else {
        g_string_truncate(encoder->fields, 0);
        cua_fields_encode(event, encoder->fields);
        append_record(encoder, event->kind, encoder->fields->str, encoder->fields->len);
    }
    base->pending_bytes = encoder->step_count + encoder->records->len / 4;
    if (encoder->step_count >= CHUNK_STEPS || encoder->records->len >= CHUNK_RECORD_BYTES)
        flush(base);
}

static void free_encoder(CuaEncoder *base)
{
    Encoder *encoder = (Encoder *)base;
    ZSTD_freeCCtx(encoder->zstd);
    g_string_free(encoder->fields, TRUE);
    g_string_free(encoder->records, TRUE);
    g_string_free(encoder->chunk, TRUE);
    g_free(encoder->first.ops);
    g_free(encoder->first.deltas);
    g_free(encoder->first.values);
    g_free(encoder);
}

CuaEncoder *cua_binary_encoder_new(CuaOutput *output)
{
    CuaFileHeader header = {.version = GUINT32_TO_LE(CUA_TRACE_VERSION)};
    memcpy(header.magic, CUA_BINARY_MAGIC, sizeof header.magic);

    Encoder *encoder = g_new0(Encoder, 1);
    encoder->base = (CuaEncoder){put, flush, free_encoder, .output = output};
    encoder->zstd = ZSTD_createCCtx();
    encoder->fields = g_string_new(NULL);
    encoder->records = g_string_new(NULL);
    encoder->chunk = g_string_new_len((const char *)&header, sizeof header);
    encoder->first.ops = g_malloc_n(STEP_CAPACITY, CUA_STEP_MAX_OPS * sizeof(guint16));
    encoder->first.deltas = g_malloc(STEP_CAPACITY);
    encoder->first.values = g_malloc_n(STEP_CAPACITY, CUA_VARINT_MAX_BYTES);
    encoder->next = encoder->first;
    return &encoder->base;
}
