/* Writing protobuf's wire format, for the few messages of the Perfetto export. */
#pragma once
#include "format/buffer.h"
#include "format/varint.h"

enum { CUA_PROTO_VARINT = 0, CUA_PROTO_BYTES = 2 };

static inline void cua_proto_pair(GString *to, guint tag, guint64 number)
{
    guint8 *at = (guint8 *)cua_buffer_reserve(to, 2 * (gsize)CUA_VARINT_MAX_BYTES);
    cua_buffer_commit(to, (char *)cua_varint_write(cua_varint_write(at, tag), number));
}

static inline void cua_proto_number(GString *to, guint field, guint64 number)
{
    cua_proto_pair(to, field << 3 | CUA_PROTO_VARINT, number);
}

/* Bytes that are not UTF-8 become U+FFFD. */
static inline void cua_proto_text(GString *to, guint field, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    cua_proto_pair(to, field << 3 | CUA_PROTO_BYTES, strlen(valid));
    g_string_append(to, valid);
}

/* Starts a nested message, and returns what cua_proto_close() needs. */
static inline gsize cua_proto_open(GString *to, guint field)
{
    cua_proto_pair(to, field << 3 | CUA_PROTO_BYTES, 0);
    return to->len;
}

static inline void cua_proto_close(GString *to, gsize start)
{
    guint8 length[CUA_VARINT_MAX_BYTES];
    gssize size = cua_varint_write(length, to->len - start) - length;
    to->str[start - 1] = (char)length[0];
    if (G_UNLIKELY(size > 1))
        g_string_insert_len(to, (gssize)start, (const char *)length + 1, size - 1);
}
