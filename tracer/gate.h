/* The code at the start of each probe's place in an area; see tracer/plan/plan.h. */
#pragma once
#include <glib.h>

/* Under breakpoints a gate is one byte, which for an import is an int3. */
enum { CUA_TRAP_GATE_BYTES = 1 };

/* `external`: calls from inside the module pass the stub by. */
guint32 cua_gate_size(gboolean external);

typedef struct {
    guint8 *bytes;
    guint64 address;
    guint64 stub;
    guint64 module_start;
    guint64 module_end;
    gboolean external;
} CuaGateArea;

void cua_gate_write_header(const CuaGateArea *area);
/* `word` is what the stub learns; with `every_call`, also calls from inside the module reach it. */
void cua_gate_write(const CuaGateArea *area, guint32 offset, guint32 word, gboolean every_call);
/* Makes the gate before `body` straight, or not. FALSE unless it is a gate with that word. */
gboolean cua_gate_switch(guint8 *body, guint32 word, gboolean straight);
/* The one byte of a gate that traps, or that does not. */
guint8 cua_gate_byte(gboolean traps);
