/* The fields of one record as members of a JSON object, without loss.
 *
 * A number that a double cannot hold is a decimal string, and a text that is not UTF-8 is an object
 * with its bytes in base64, so that a trace survives tools like jq. */
#pragma once
#include <jansson.h>

#include "format/event.h"

#define CUA_JSON_FORMAT "cua-trace"
#define CUA_JSON_EXACT_MAX ((G_GUINT64_CONSTANT(1) << 53) - 1)

enum { CUA_JSON_RECORD_MAX_BYTES = 16 << 20 };

json_t *cua_json_from_event(const CuaEvent *event);
/* Appends the compact text of any value. */
void cua_json_append(GString *text, const json_t *value);

/* Returns NULL, or the name of a field that is malformed. Missing fields are zero, and unknown ones
 * are ignored. The event points into `object`, and into blocks added to `blocks`, to g_free(). */
const char *cua_json_to_event(const json_t *object, CuaEventKind kind, CuaEvent *event,
                              GPtrArray *blocks);
gboolean cua_json_to_number(const json_t *value, guint64 *number);
