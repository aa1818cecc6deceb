#include "format/json/values.h"

#include <string.h>

#include "format/schema.h"

static json_t *from_number(guint64 number)
{
    if (number <= CUA_JSON_EXACT_MAX)
        return json_integer((json_int_t)number);
    return json_sprintf("%" G_GUINT64_FORMAT, number);
}

static json_t *from_text(const char *text)
{
    json_t *string = json_string(text ? text : "");
    if (string || !text)
        return string;
    g_autofree char *readable = g_utf8_make_valid(text, -1);
    g_autofree char *base64 = g_base64_encode((const guchar *)text, strlen(text));
    return json_pack("{ssss}", "text", readable, "base64", base64);
}

static json_t *from_texts(const CuaStrings *texts)
{
    json_t *array = json_array();
    for (guint32 i = 0; i < texts->count; i++)
        json_array_append_new(array, from_text(texts->items[i]));
    return array;
}

static json_t *from_numbers(const CuaIds *ids)
{
    json_t *array = json_array();
    for (guint32 i = 0; i < ids->count; i++)
        json_array_append_new(array, json_integer(ids->items[i]));
    return array;
}

static json_t *from_categories(const guint64 *values)
{
    json_t *object = json_object();
    for (guint i = 0; i < CUA_CATEGORY_COUNT; i++)
        if (values[i])
            json_object_set_new(object, cua_category_name(i), from_number(values[i]));
    return object;
}

static json_t *from_field(const CuaEvent *event, const CuaField *field)
{
    switch (field->type) {
    case CUA_FIELD_BOOLEAN:
        return json_boolean(cua_field_number(event, field));
    case CUA_FIELD_CHOICE:
        return json_string(field->choices[cua_field_number(event, field)]);
    case CUA_FIELD_TEXT:
        return from_text(CUA_FIELD(const char *, event, field));
    case CUA_FIELD_TEXTS:
        return from_texts(&CUA_FIELD(CuaStrings, event, field));
    case CUA_FIELD_NUMBERS:
    case CUA_FIELD_REFERENCES:
        return from_numbers(&CUA_FIELD(CuaIds, event, field));
    case CUA_FIELD_CATEGORIES:
        return from_categories(&CUA_FIELD(guint64, event, field));
    default:
        return from_number(cua_field_number(event, field));
    }
}

json_t *cua_json_from_event(const CuaEvent *event)
{
    json_t *object = json_pack("{ss}", "type", cua_record_schemas[event->kind].name);
    CUA_FOR_FIELDS (field, event->kind)
        json_object_set_new(object, field->name, from_field(event, field));
    return object;
}

static int append_bytes(const char *bytes, size_t size, void *text)
{
    g_string_append_len(text, bytes, (gssize)size);
    return 0;
}

void cua_json_append(GString *text, const json_t *value)
{
    json_dump_callback(value, append_bytes, text, JSON_COMPACT | JSON_ENCODE_ANY);
}

gboolean cua_json_to_number(const json_t *value, guint64 *number)
{
    if (json_is_integer(value)) {
        *number = json_integer_value(value);
        return json_integer_value(value) >= 0;
    }
    if (json_is_string(value))
        return g_ascii_string_to_unsigned(json_string_value(value), 10, 0, G_MAXUINT64, number,
                                          NULL);
    /* Some tools write a round number as 1e+15. */
    double real = json_real_value(value);
    if (!json_is_real(value) || real < 0 || real > (double)CUA_JSON_EXACT_MAX)
        return FALSE;
    *number = (guint64)real;
    return (double)*number == real;
}

static void *keep(GPtrArray *blocks, void *block)
{
    g_ptr_array_add(blocks, block);
    return block;
}

static gboolean to_text(const json_t *value, const char **text, GPtrArray *blocks)
{
    const char *base64 = json_string_value(json_object_get(value, "base64"));
    *text = json_string_value(value);
    if (base64) {
        gsize size;
        g_autofree guchar *bytes = g_base64_decode(base64, &size);
        *text = keep(blocks, g_strndup((const char *)bytes, size));
    }
    return *text != NULL;
}

static gboolean to_texts(const json_t *array, CuaStrings *texts, GPtrArray *blocks)
{
    texts->count = json_array_size(array);
    const char **items = keep(blocks, g_new(const char *, texts->count));
    texts->items = items;
    for (guint32 i = 0; i < texts->count; i++)
        if (!to_text(json_array_get(array, i), &items[i], blocks))
            return FALSE;
    return json_is_array(array);
}

static gboolean to_numbers(const json_t *array, CuaIds *ids, GPtrArray *blocks)
{
    ids->count = json_array_size(array);
    guint32 *items = keep(blocks, g_new(guint32, ids->count));
    ids->items = items;
    for (guint32 i = 0; i < ids->count; i++) {
        guint64 number;
        if (!cua_json_to_number(json_array_get(array, i), &number) || number > G_MAXUINT32)
            return FALSE;
        items[i] = number;
    }
    return json_is_array(array);
}

static gboolean to_categories(const json_t *object, guint64 *values)
{
    for (guint i = 0; i < CUA_CATEGORY_COUNT; i++) {
        const json_t *value = json_object_get(object, cua_category_name(i));
        if (value && !cua_json_to_number(value, &values[i]))
            return FALSE;
    }
    return json_is_object(object);
}

static gboolean to_choice(const json_t *value, const char *const *choices, guint32 *choice)
{
    for (*choice = 0; choices[*choice]; ++*choice)
        if (g_strcmp0(choices[*choice], json_string_value(value)) == 0)
            return TRUE;
    return FALSE;
}

static gboolean to_field(const json_t *value, CuaEvent *event, const CuaField *field,
                         GPtrArray *blocks)
{
    guint64 number;
    switch (field->type) {
    case CUA_FIELD_BOOLEAN:
        CUA_FIELD(guint32, event, field) = json_is_true(value);
        return json_is_boolean(value);
    case CUA_FIELD_CHOICE:
        return to_choice(value, field->choices, &CUA_FIELD(guint32, event, field));
    case CUA_FIELD_TEXT:
        return to_text(value, &CUA_FIELD(const char *, event, field), blocks);
    case CUA_FIELD_TEXTS:
        return to_texts(value, &CUA_FIELD(CuaStrings, event, field), blocks);
    case CUA_FIELD_NUMBERS:
    case CUA_FIELD_REFERENCES:
        return to_numbers(value, &CUA_FIELD(CuaIds, event, field), blocks);
    case CUA_FIELD_CATEGORIES:
        return to_categories(value, &CUA_FIELD(guint64, event, field));
    default:
        return cua_json_to_number(value, &number) && cua_field_set_number(event, field, number);
    }
}

const char *cua_json_to_event(const json_t *object, CuaEventKind kind, CuaEvent *event,
                              GPtrArray *blocks)
{
    cua_event_init(event, kind);
    CUA_FOR_FIELDS (field, kind) {
        const json_t *value = json_object_get(object, field->name);
        if (value && !to_field(value, event, field, blocks))
            return field->name;
    }
    return NULL;
}
