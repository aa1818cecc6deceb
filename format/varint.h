/* Variable-length integers (LEB128, as in protobuf), and a cursor that cannot leave its bytes. */
#pragma once
#include <glib.h>

enum { CUA_VARINT_MAX_BYTES = 10 };

/* Returns the byte after the number. */
static inline guint8 *cua_varint_write(guint8 *to, guint64 value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = value | 0x80;
    *to++ = value;
    return to;
}

static inline void cua_varint_append(GString *to, guint64 value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(to, (char)(value | 0x80));
    g_string_append_c(to, (char)value);
}

/* A read past the end gives nothing and sets `failed`, so a run of reads needs one check. */
typedef struct {
    const guint8 *at;
    const guint8 *end;
    gboolean failed;
} CuaByteCursor;

static inline gsize cua_cursor_left(const CuaByteCursor *cursor)
{
    return cursor->end - cursor->at;
}

static inline guint64 cua_cursor_varint(CuaByteCursor *cursor)
{
    guint64 value = 0;
    for (guint shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        guint8 byte = *cursor->at++;
        value |= (guint64)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = TRUE;
    return 0;
}

static inline guint32 cua_cursor_varint32(CuaByteCursor *cursor)
{
    guint64 value = cua_cursor_varint(cursor);
    cursor->failed |= value > G_MAXUINT32;
    return value;
}

/* Returns the next `size` bytes, or NULL. */
static inline const guint8 *cua_cursor_take(CuaByteCursor *cursor, guint64 size)
{
    if (size > cua_cursor_left(cursor)) {
        cursor->failed = TRUE;
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}
