/* Writes a JSON trace, one record a line. */
#include <errno.h>

#include "format/buffer.h"
#include "format/codec.h"
#include "format/digits.h"
#include "format/json/values.h"
#include "format/schema.h"

enum { WRITE_BYTES = 128 * 1024 };

typedef struct {
    CuaEncoder base;
    GString *text;
    gboolean has_records;
} Encoder;

static char *write_number(char *to, guint64 number)
{
    if (G_LIKELY(number <= CUA_JSON_EXACT_MAX))
        return cua_digits_decimal(to, number);
    *to++ = '"';
    to = cua_digits_decimal(to, number);
    *to++ = '"';
    return to;
}

static char *write_item(char *to, guint64 number)
{
    if (to[-1] != '[')
        *to++ = ',';
    return write_number(to, number);
}

static guint64 first_time_ns(const CuaCalls *calls)
{
    for (guint32 i = 0; i < calls->count; i++)
        if (cua_step_schemas[calls->steps[i].kind].has_time)
            return calls->steps[i].value;
    return 0;
}

/* A batch is letters and numbers alone, which need no escapes, so it does without jansson and its
 * allocation for every number. */
static void append_calls(GString *text, const CuaCalls *calls)
{
    enum { FRAME_BYTES = 128, STEP_BYTES = 2 * (CUA_DIGITS_MAX + 3) + 1 };
    const CuaStep *end = calls->steps + calls->count;
    guint64 time_ns = first_time_ns(calls);
    char *to = cua_buffer_reserve(text, FRAME_BYTES + (gsize)calls->count * STEP_BYTES);
    to = write_number(stpcpy(to, "{\"type\":\"calls\",\"thread\":"), calls->thread);
    to = write_number(stpcpy(to, ",\"start_ns\":"), time_ns);

    to = stpcpy(to, ",\"steps\":\"");
    for (const CuaStep *step = calls->steps; step < end; step++)
        *to++ = cua_step_schemas[step->kind].letter;

    to = stpcpy(to, "\",\"sites\":[");
    for (const CuaStep *step = calls->steps; step < end; step++)
        if (cua_step_schemas[step->kind].has_site)
            to = write_item(to, step->site);

    to = stpcpy(to, "],\"values\":[");
    for (const CuaStep *step = calls->steps; step < end; step++) {
        gboolean has_time = cua_step_schemas[step->kind].has_time;
        to = write_item(to, has_time ? step->value - time_ns : step->value);
        time_ns = has_time ? step->value : time_ns;
    }
    cua_buffer_commit(text, stpcpy(to, "]}"));
}

static void flush(CuaEncoder *base)
{
    cua_output_drain(base->output, ((Encoder *)base)->text);
    base->pending_bytes = 0;
}

static void put(CuaEncoder *base, const CuaEvent *event)
{
    Encoder *encoder = (Encoder *)base;
    GString *text = encoder->text;
    g_string_append(text, encoder->has_records ? ",\n" : "\n");
    encoder->has_records = TRUE;

    gsize start = text->len;
    if (event->kind == CUA_EVENT_CALLS) {
        append_calls(text, &event->calls);
    } else {
        json_auto_t *object = cua_json_from_event(event);
        cua_json_append(text, object);
    }
    if (text->len - start >= CUA_JSON_RECORD_MAX_BYTES)
        cua_output_fail(base->output, EMSGSIZE);
    if (event->kind == CUA_EVENT_END)
        g_string_append(text, "\n]}\n");

    base->pending_bytes = text->len;
    if (text->len >= WRITE_BYTES)
        flush(base);
}

static void free_encoder(CuaEncoder *base)
{
    g_string_free(((Encoder *)base)->text, TRUE);
    g_free(base);
}

CuaEncoder *cua_json_encoder_new(CuaOutput *output)
{
    Encoder *encoder = g_new0(Encoder, 1);
    encoder->base = (CuaEncoder){put, flush, free_encoder, .output = output};
    encoder->text = g_string_new(NULL);
    g_string_printf(encoder->text, "{\"format\":\"%s\",\"version\":%d,\"events\":[",
                    CUA_JSON_FORMAT, CUA_TRACE_VERSION);
    return &encoder->base;
}
