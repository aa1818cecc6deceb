/* See format/x86_64/gate.h. */
#include "tracer/gate.h"

#include <string.h>

#include "format/x86_64/gate.h"

enum { CALL_BYTES = 6, FILTER_BYTES = 29, STUB_SLOT = 0, MODULE_SLOT = 8 };

typedef struct {
    const CuaGateArea *area;
    guint32 offset;
} Writer;

static void put(Writer *writer, const void *bytes, gsize size)
{
    memcpy(writer->area->bytes + writer->offset, bytes, size);
    writer->offset += size;
}

static void put_word(Writer *writer, guint32 word)
{
    put(writer, &word, sizeof word);
}

/* An instruction that ends in the distance from its own end to `target`. */
static void put_relative(Writer *writer, const char *opcode, guint64 target)
{
    put(writer, opcode, strlen(opcode));
    put_word(writer, (guint32)(target - (writer->area->address + writer->offset + 4)));
}

guint32 cua_gate_size(gboolean external)
{
    return CALL_BYTES + CUA_GATE_END_DISTANCE + (external ? FILTER_BYTES : 0);
}

guint8 cua_gate_byte(gboolean traps)
{
    return traps ? 0xcc : 0x90;
}

void cua_gate_write_header(const CuaGateArea *area)
{
    memcpy(area->bytes + STUB_SLOT, &area->stub, sizeof area->stub);
    memcpy(area->bytes + MODULE_SLOT, &area->module_start, sizeof area->module_start);
}

/* Leads calls from inside the module to `body`. */
static void put_filter(Writer *writer, guint32 body)
{
    const CuaGateArea *area = writer->area;
    put(writer, "\x48\x89\x44\x24\xf8", 5);                            /* mov %rax, -8(%rsp) */
    put(writer, "\x48\x8b\x04\x24", 4);                                /* mov (%rsp), %rax */
    put_relative(writer, "\x48\x2b\x05", area->address + MODULE_SLOT); /* sub start, %rax */
    put(writer, "\x48\x3d", 2);                                        /* cmp $size, %rax */
    put_word(writer, (guint32)(area->module_end - area->module_start));
    put(writer, "\x48\x8b\x44\x24\xf8", 5); /* mov -8(%rsp), %rax */
    put(writer, (const char[]){0x72, (char)(body - writer->offset - 2)}, 2); /* jb body */
}

static void put_call(Writer *writer)
{
    const CuaGateArea *area = writer->area;
    gint64 distance = (gint64)(area->stub - (area->address + writer->offset + CALL_BYTES));
    if (distance == (gint32)distance)
        put_relative(writer, "\x90\xe8", area->stub); /* nop; call stub */
    else
        put_relative(writer, "\xff\x15", area->address + STUB_SLOT); /* call *slot */
}

void cua_gate_write(const CuaGateArea *area, guint32 offset, guint32 word, gboolean every_call)
{
    static const guint8 before[] = {CUA_GATE_BEFORE_WORD}, after[] = {CUA_GATE_AFTER_WORD};
    G_STATIC_ASSERT(sizeof word + sizeof after == CUA_GATE_WORD_DISTANCE &&
                    sizeof before + CUA_GATE_WORD_DISTANCE == CUA_GATE_END_DISTANCE);
    Writer writer = {area, offset};
    guint32 body = offset + cua_gate_size(area->external);
    if (area->external && !every_call)
        put_filter(&writer, body);
    writer.offset = body - CUA_GATE_END_DISTANCE - CALL_BYTES; /* past the planner's no-ops */
    put_call(&writer);
    put(&writer, before, sizeof before);
    put_word(&writer, word);
    put(&writer, after, sizeof after);
}

gboolean cua_gate_switch(guint8 *body, guint32 word, gboolean straight)
{
    guint8 *place = body - CUA_GATE_SWITCH_DISTANCE;
    if ((*place != CUA_GATE_JUMPS && *place != CUA_GATE_STRAIGHT) ||
        memcmp(body - CUA_GATE_WORD_DISTANCE, &word, sizeof word) != 0)
        return FALSE;
    *place = straight ? CUA_GATE_STRAIGHT : CUA_GATE_JUMPS;
    return TRUE;
}
