/* Reads a JSON trace a record at a time.
 *
 * jansson parses whole values only, so this file steps through the outer object and its array of
 * events, and gives jansson each key and each element. */
#include <string.h>

#include "format/codec.h"
#include "format/json/values.h"
#include "format/schema.h"

enum { READ_BYTES = 256 * 1024 };

typedef enum { AT_START, IN_EVENTS, AT_END } Place;

typedef struct {
    CuaDecoder base;
    GString *text;
    gsize offset;
    gboolean has_all;
    Place place;
    gboolean is_trace; /* something has shown that it is meant to be one */
    gboolean has_events;
    guint64 version;
    json_t *record;
    GPtrArray *blocks;
    GArray *steps;
} Decoder;

static gsize buffered(const Decoder *decoder)
{
    return decoder->text->len - decoder->offset;
}

static guint64 position(const Decoder *decoder)
{
    return decoder->base.read_bytes - buffered(decoder);
}

static gboolean bad_text(const Decoder *decoder, const char *cause, GError **error)
{
    if (!decoder->is_trace)
        return cua_trace_foreign(error);
    return cua_trace_damaged(error, "near byte %" G_GUINT64_FORMAT ", %s", position(decoder),
                             cause);
}

/* At least doubles what is buffered, so that a long value is parsed only a few times over. */
static gboolean read_more(Decoder *decoder, GError **error)
{
    if (decoder->has_all)
        return FALSE;
    gsize kept = buffered(decoder);
    gsize wanted = MIN(MAX(kept, READ_BYTES), CUA_JSON_RECORD_MAX_BYTES - kept);
    if (wanted == 0) {
        g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_LIMIT,
                    "has a record at byte %" G_GUINT64_FORMAT
                    " that is over the limit of %d MB; split or shorten it",
                    position(decoder), CUA_JSON_RECORD_MAX_BYTES >> 20);
        return FALSE;
    }
    g_string_erase(decoder->text, 0, (gssize)decoder->offset);
    decoder->offset = 0;
    g_string_set_size(decoder->text, kept + wanted);
    gsize got = cua_decoder_read(&decoder->base, decoder->text->str + kept, wanted, error);
    g_string_truncate(decoder->text, kept + got);
    decoder->has_all = got < wanted;
    return !*error;
}

/* The next byte that is not white space, or EOF. */
static int peek(Decoder *decoder, GError **error)
{
    guint64 limit = position(decoder) + CUA_JSON_RECORD_MAX_BYTES;
    while (position(decoder) < limit) {
        decoder->offset += strspn(decoder->text->str + decoder->offset, " \t\r\n");
        if (buffered(decoder) > 0)
            return (guint8)decoder->text->str[decoder->offset];
        if (!read_more(decoder, error))
            return EOF;
    }
    bad_text(decoder, "there is nothing but white space", error);
    return EOF;
}

/* Takes one of `allowed` and returns it. Returns 0 at the end of the file, or with an error. */
static int expect(Decoder *decoder, const char *allowed, GError **error)
{
    int byte = peek(decoder, error);
    if (byte == EOF)
        return 0;
    if (byte == 0 || !strchr(allowed, byte)) {
        g_autofree char *cause = g_strdup_printf("one of '%s' is expected", allowed);
        return bad_text(decoder, cause, error);
    }
    decoder->offset++;
    return byte;
}

/* Returns NULL at the end of the file, or with an error. */
static json_t *parse_value(Decoder *decoder, GError **error)
{
    json_error_t fault;
    json_t *value = NULL;
    gboolean reaches_end;
    do {
        json_decref(value);
        value = json_loadb(decoder->text->str + decoder->offset, buffered(decoder),
                           JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &fault);
        /* The position stops short of a character that is incomplete. */
        gsize slack = !value && json_error_code(&fault) == json_error_invalid_utf8 ? 3 : 0;
        reaches_end = fault.position + slack >= buffered(decoder);
    } while (reaches_end && read_more(decoder, error));

    if (*error) {
        json_decref(value);
        return NULL;
    }
    decoder->offset += fault.position;
    if (!value && !reaches_end) {
        g_autofree char *cause = g_strescape(fault.text, "\"");
        bad_text(decoder, cause, error);
    }
    return value;
}

static gboolean check_member(Decoder *decoder, const char *key, GError **error)
{
    gboolean is_format = g_str_equal(key, "format"), is_version = g_str_equal(key, "version");
    /* Other tools' traces are objects too, and may be huge. */
    if (!decoder->is_trace && !is_format && !is_version)
        return cua_trace_foreign(error);
    json_auto_t *value = parse_value(decoder, error);
    if (!value)
        return FALSE;
    if (is_format && g_strcmp0(json_string_value(value), CUA_JSON_FORMAT) != 0)
        return cua_trace_foreign(error);
    decoder->is_trace |= is_format;
    if (is_version && !cua_json_to_number(value, &decoder->version))
        return bad_text(decoder, "the version is not a number", error);
    return !decoder->is_trace || cua_trace_check_version(decoder->version, error);
}

/* Reads members of the outer object, from one of `openers` on, and returns whether that led into
 * the events. */
static gboolean read_members(Decoder *decoder, const char *openers, GError **error)
{
    int mark = expect(decoder, openers, error);
    for (; mark != 0 && mark != '}'; mark = expect(decoder, ",}", error)) {
        json_auto_t *key = parse_value(decoder, error);
        if (!key && (*error || decoder->is_trace))
            return FALSE;
        if (!json_is_string(key))
            return bad_text(decoder, "a key is expected", error);
        if (!expect(decoder, ":", error))
            return FALSE;
        if (!decoder->has_events && g_str_equal(json_string_value(key), "events"))
            return decoder->has_events = expect(decoder, "[", error) != 0;
        if (!check_member(decoder, json_string_value(key), error))
            return FALSE;
    }
    if (mark != 0 && (!decoder->is_trace || peek(decoder, error) != EOF))
        bad_text(decoder, "text follows its end", error);
    return FALSE;
}

/* Moves to the next element of the events, and returns whether there is one. */
static gboolean find_record(Decoder *decoder, GError **error)
{
    if (decoder->place == AT_START) {
        decoder->place = read_members(decoder, "{", error) ? IN_EVENTS : AT_END;
        if (decoder->place == IN_EVENTS && peek(decoder, error) != ']')
            return !*error;
    }
    if (decoder->place == AT_END)
        return FALSE;
    int mark = expect(decoder, ",]", error);
    if (mark == ']') {
        decoder->place = AT_END;
        read_members(decoder, ",}", error);
    }
    return mark == ',';
}

static guint step_kind(char letter)
{
    guint kind = 0;
    while (kind < CUA_STEP_KIND_COUNT && cua_step_schemas[kind].letter != letter)
        kind++;
    return kind;
}

/* Returns NULL, or the name of a member that is malformed. */
static const char *decode_steps(Decoder *decoder, CuaCalls *calls)
{
    const json_t *letters = json_object_get(decoder->record, "steps");
    const json_t *sites = json_object_get(decoder->record, "sites");
    const json_t *values = json_object_get(decoder->record, "values");
    gsize count = json_string_length(letters), site_count = 0;
    guint64 time_ns;
    if (!json_is_string(letters) || count > CUA_BATCH_MAX_STEPS)
        return "steps";
    if (!cua_json_to_number(json_object_get(decoder->record, "start_ns"), &time_ns))
        return "start_ns";

    CuaStep *steps = (CuaStep *)g_array_set_size(decoder->steps, count)->data;
    calls->steps = steps;
    for (gsize i = 0; i < count; i++) {
        guint64 site = 0, value;
        if (!cua_json_to_number(json_array_get(values, i), &value))
            return "values";
        guint kind = step_kind(json_string_value(letters)[i]);
        if (kind == CUA_STEP_KIND_COUNT)
            continue;
        if (cua_step_schemas[kind].has_site &&
            (!cua_json_to_number(json_array_get(sites, site_count++), &site) || site > G_MAXUINT32))
            return "sites";
        if (cua_step_schemas[kind].has_time)
            value = time_ns += value;
        steps[calls->count++] = (CuaStep){value, site, kind};
    }
    if (site_count != json_array_size(sites))
        return "sites";
    return count == json_array_size(values) ? NULL : "values";
}

static guint record_kind(const char *type)
{
    guint kind = 0;
    while (kind < CUA_EVENT_KIND_COUNT && !g_str_equal(cua_record_schemas[kind].name, type))
        kind++;
    return kind;
}

static gboolean decode_record(Decoder *decoder, CuaEventKind kind, CuaEvent *event, GError **error)
{
    decoder->is_trace = TRUE;
    g_ptr_array_set_size(decoder->blocks, 0);
    const char *field = cua_json_to_event(decoder->record, kind, event, decoder->blocks);
    if (!field && kind == CUA_EVENT_CALLS)
        field = decode_steps(decoder, &event->calls);
    if (!field)
        return TRUE;
    g_autofree char *cause = g_strdup_printf("in a record of type %s, '%s' is malformed",
                                             cua_record_schemas[kind].name, field);
    return bad_text(decoder, cause, error);
}

static gboolean next(CuaDecoder *base, CuaEvent *event, GError **error)
{
    Decoder *decoder = (Decoder *)base;
    while (find_record(decoder, error)) {
        json_decref(decoder->record);
        decoder->record = parse_value(decoder, error);
        if (!decoder->record)
            return FALSE;
        const char *type = json_string_value(json_object_get(decoder->record, "type"));
        if (!type)
            return bad_text(decoder, "a record has no type", error);
        guint kind = record_kind(type);
        if (kind < CUA_EVENT_KIND_COUNT)
            return decode_record(decoder, kind, event, error);
    }
    return FALSE;
}

static void free_decoder(CuaDecoder *base)
{
    Decoder *decoder = (Decoder *)base;
    g_string_free(decoder->text, TRUE);
    json_decref(decoder->record);
    g_ptr_array_unref(decoder->blocks);
    g_array_unref(decoder->steps);
    g_free(decoder);
}

CuaDecoder *cua_json_decoder_new(FILE *file)
{
    Decoder *decoder = g_new0(Decoder, 1);
    decoder->base = (CuaDecoder){next, free_decoder, .file = file};
    decoder->version = CUA_TRACE_VERSION;
    decoder->text = g_string_new(NULL);
    decoder->blocks = g_ptr_array_new_with_free_func(g_free);
    decoder->steps = g_array_new(FALSE, FALSE, sizeof(CuaStep));
    return &decoder->base;
}
