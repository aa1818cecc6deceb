#include "format/binary/fields.h"

#include <string.h>

#include "format/schema.h"

/* The terminator lets a reader hand out texts without copying them. */
static void encode_text(const char *text, GString *to)
{
    text = text ? text : "";
    g_string_append_len(to, text, (gssize)strlen(text) + 1);
}

static void encode_field(const CuaEvent *event, const CuaField *field, GString *to)
{
    switch (field->type) {
    case CUA_FIELD_TEXT:
        encode_text(CUA_FIELD(const char *, event, field), to);
        break;
    case CUA_FIELD_TEXTS: {
        const CuaStrings *texts = &CUA_FIELD(CuaStrings, event, field);
        cua_varint_append(to, texts->count);
        for (guint32 i = 0; i < texts->count; i++)
            encode_text(texts->items[i], to);
        break;
    }
    case CUA_FIELD_NUMBERS:
    case CUA_FIELD_REFERENCES: {
        const CuaIds *ids = &CUA_FIELD(CuaIds, event, field);
        cua_varint_append(to, ids->count);
        for (guint32 i = 0; i < ids->count; i++)
            cua_varint_append(to, ids->items[i]);
        break;
    }
    case CUA_FIELD_CATEGORIES: {
        const guint64 *values = &CUA_FIELD(guint64, event, field);
        guint count = CUA_CATEGORY_COUNT;
        while (count > 0 && values[count - 1] == 0)
            count--;
        cua_varint_append(to, count);
        for (guint i = 0; i < count; i++)
            cua_varint_append(to, values[i]);
        break;
    }
    default:
        cua_varint_append(to, cua_field_number(event, field));
    }
}

void cua_fields_encode(const CuaEvent *event, GString *to)
{
    CUA_FOR_FIELDS (field, event->kind)
        encode_field(event, field, to);
}

static const char *decode_text(CuaByteCursor *from)
{
    gsize length = strnlen((const char *)from->at, cua_cursor_left(from));
    return (const char *)cua_cursor_take(from, length + 1);
}

/* Every item takes at least a byte, which bounds what a count can make us allocate. */
static guint32 decode_count(CuaByteCursor *from)
{
    guint64 count = cua_cursor_varint(from);
    from->failed |= count > cua_cursor_left(from);
    return from->failed ? 0 : count;
}

static CuaStrings decode_texts(CuaByteCursor *from, GPtrArray *arrays)
{
    guint32 count = decode_count(from);
    const char **items = g_new(const char *, count);
    g_ptr_array_add(arrays, items);
    for (guint32 i = 0; i < count && !from->failed; i++)
        items[i] = decode_text(from);
    return (CuaStrings){items, count};
}

static CuaIds decode_numbers(CuaByteCursor *from, GPtrArray *arrays)
{
    guint32 count = decode_count(from);
    guint32 *items = g_new(guint32, count);
    g_ptr_array_add(arrays, items);
    for (guint32 i = 0; i < count; i++)
        items[i] = cua_cursor_varint32(from);
    return (CuaIds){items, count};
}

static void decode_categories(CuaByteCursor *from, guint64 *values)
{
    guint32 count = decode_count(from);
    for (guint32 i = 0; i < count; i++)
        values[MIN(i, CUA_OTHER)] += cua_cursor_varint(from);
}

static void decode_field(CuaByteCursor *from, CuaEvent *event, const CuaField *field,
                         GPtrArray *arrays)
{
    switch (field->type) {
    case CUA_FIELD_TEXT:
        CUA_FIELD(const char *, event, field) = decode_text(from);
        break;
    case CUA_FIELD_TEXTS:
        CUA_FIELD(CuaStrings, event, field) = decode_texts(from, arrays);
        break;
    case CUA_FIELD_NUMBERS:
    case CUA_FIELD_REFERENCES:
        CUA_FIELD(CuaIds, event, field) = decode_numbers(from, arrays);
        break;
    case CUA_FIELD_CATEGORIES:
        decode_categories(from, &CUA_FIELD(guint64, event, field));
        break;
    default:
        if (!cua_field_set_number(event, field, cua_cursor_varint(from)))
            from->failed = TRUE;
    }
}

gboolean cua_fields_decode(CuaEventKind kind, CuaByteCursor *from, CuaEvent *event,
                           GPtrArray *arrays)
{
    cua_event_init(event, kind);
    CUA_FOR_FIELDS (field, kind)
        if (cua_cursor_left(from) > 0)
            decode_field(from, event, field, arrays);
    return !from->failed;
}
