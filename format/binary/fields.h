/* The fields of one record in binary form, in the order of its schema. */
#pragma once
#include "format/event.h"
#include "format/varint.h"

void cua_fields_encode(const CuaEvent *event, GString *to);

/* Fills `event` from `from`, and returns whether it was well formed. Missing fields are zero and
 * further bytes are ignored. Texts point into `from`; arrays are added to `arrays`, to g_free(). */
gboolean cua_fields_decode(CuaEventKind kind, CuaByteCursor *from, CuaEvent *event,
                           GPtrArray *arrays);
