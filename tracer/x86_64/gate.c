/* A gate keeps the contract of cua_stub in preload/x86_64/stub.S. */
#include "tracer/gate.h"

#include <string.h>

enum { PLAIN_BYTES = 22, FILTER_BYTES = 24, STUB_SLOT = 0, MODULE_SLOT = 8 };

typedef struct {
    const CuaGateArea *area;
    guint32 offset;
} Writer;

static void put(Writer *writer, const char *bytes, gsize size)
{
    memcpy(writer->area->bytes + writer->offset, bytes, size);
    writer->offset += size;
}

static void put_word(Writer *writer, guint32 word)
{
    put(writer, (const char *)&word, sizeof word);
}

/* An instruction that ends in the distance from its own end to `target`. */
static void put_relative(Writer *writer, const char *opcode, guint64 target)
{
    put(writer, opcode, strlen(opcode));
    put_word(writer, (guint32)(target - (writer->area->address + writer->offset + 4)));
}

guint32 cua_gate_size(gboolean external)
{
    return PLAIN_BYTES + (external ? FILTER_BYTES : 0);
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

void cua_gate_write(const CuaGateArea *area, guint32 offset, guint32 word, gboolean every_call)
{
    Writer writer = {area, offset};
    guint32 body = offset + cua_gate_size(area->external);
    put(&writer, "\x48\x89\x44\x24\xf8", 5); /* mov %rax, -8(%rsp) */
    if (area->external && !every_call) {
        put(&writer, "\x48\x8b\x04\x24", 4);                                /* mov (%rsp), %rax */
        put_relative(&writer, "\x48\x2b\x05", area->address + MODULE_SLOT); /* sub start, %rax */
        put(&writer, "\x48\x3d", 2);                                        /* cmp $size, %rax */
        put_word(&writer, (guint32)(area->module_end - area->module_start));
        put(&writer, "\x48\x8b\x44\x24\xf8", 5); /* mov -8(%rsp), %rax */
        put(&writer, (const char[]){0x72, (char)(body - writer.offset - 2)}, 2); /* jb body */
    }
    put_relative(&writer, "\x48\x8d\x05", area->address + body); /* lea body, %rax */
    gint64 distance = (gint64)(area->stub - (area->address + writer.offset + 5));
    if (distance == (gint32)distance)
        put_relative(&writer, "\xe9", area->stub); /* jmp stub */
    else
        put_relative(&writer, "\xff\x25", area->address + STUB_SLOT); /* jmp *slot */
    writer.offset = body - sizeof word;
    put_word(&writer, word);
}
