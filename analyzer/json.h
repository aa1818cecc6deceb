/* Figures and users' text as members of JSON objects. Keys are our own, and so are not checked. */
#pragma once
#include "analyzer/text.h"

/* A new integer. */
static inline json_t *cua_json_figure(guint64 figure)
{
    return json_integer((json_int_t)MIN(figure, (guint64)G_MAXINT64));
}

static inline void cua_json_set_figure(json_t *object, const char *key, guint64 figure)
{
    json_object_set_new_nocheck(object, key, cua_json_figure(figure));
}

static inline void cua_json_set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new_nocheck(object, key, cua_text_json(text));
}
