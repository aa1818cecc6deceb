/* Users' text in the exports that are JSON. */
#pragma once
#include "analyzer/text.h"
#include "format/json/values.h"

/* Appends `text` as a JSON string. */
static inline void cua_json_append_text(GString *to, const char *text)
{
    json_auto_t *string = cua_text_json(text);
    cua_json_append(to, string);
}
