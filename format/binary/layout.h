/* The layout of a binary trace, which docs/trace-format.md specifies.
 *
 * A chunk holds one zstd frame for each stream. Steps are split over three of them, because their
 * parts compress in different ways: the order of calls repeats, and the times between them are
 * noise with a narrow spread. */
#pragma once
#include <glib.h>
#include <xxhash.h>

#define CUA_BINARY_MAGIC "\211CUA\r\n\032\n"

typedef struct {
    char magic[8];
    guint32 version;
} CuaFileHeader;

typedef struct {
    guint32 number; /* counts from 0, so that a missing chunk shows */
    guint32 size_bytes;
    guint64 checksum;
    guint64 header_checksum; /* tells a damaged size from a file that was cut off */
} CuaChunkHeader;

typedef enum {
    CUA_STREAM_RECORDS,
    CUA_STREAM_OPS,    /* 16-bit words */
    CUA_STREAM_DELTAS, /* a byte for each step that has a time */
    CUA_STREAM_VALUES, /* varints: long deltas, and the values of the other steps */
    CUA_STREAM_COUNT
} CuaStream;

enum {
    CUA_STREAM_MAX_BYTES = 16 << 20,
    CUA_CHUNK_MAX_BYTES = 32 << 20,
};

static inline guint64 cua_chunk_header_checksum(const CuaChunkHeader *header)
{
    return GUINT64_TO_LE(XXH3_64bits(header, offsetof(CuaChunkHeader, header_checksum)));
}
