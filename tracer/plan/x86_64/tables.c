#include "tracer/plan/x86_64/tables.h"

#include <string.h>

#include "format/compare.h"

enum { TARGET_BITS = 16, ROWS_MAX = 65536 };

typedef struct {
    CuaCode *code;
    CuaRange function;
    guint64 first;
} Owner;

static guint16 target_bit(const Owner *owner, guint64 address)
{
    guint64 offset = address - owner->function.start;
    return offset < TARGET_BITS ? 1 << offset : 0;
}

static gboolean splits_instruction(CuaCode *code, guint64 address)
{
    CuaInstruction there;
    return cua_code_instruction_over(code, address, &there) && there.address != address;
}

/* Reads rows of `row_size` bytes, each to be added to `base`, while they lead to instructions.
 * Nothing says where a table ends, but what follows it soon fails that test. */
static guint16 read_table(const Owner *owner, CuaRange table, gsize row_size, guint64 base)
{
    const CuaLayout *layout = owner->code->layout;
    gsize size;
    const guint8 *bytes = cua_elf_bytes_at(layout->elf, table.start, &size);
    if (!bytes)
        return 0;

    gsize count = MIN(MIN(size, table.end - table.start) / row_size, ROWS_MAX);
    gboolean leads_inside = FALSE;
    guint16 targets = 0;
    for (gsize i = 0; i < count; i++) {
        guint64 row = 0;
        memcpy(&row, bytes + i * row_size, row_size);
        guint64 address = base + (row_size == sizeof row ? row : (guint64)(gint32)row);
        gboolean is_inside = cua_range_has(owner->function, address);
        if (!cua_layout_segment(layout, address) ||
            (is_inside && splits_instruction(owner->code, address)))
            break;
        /* A case may lie in a cold part, but none is another function. */
        const CuaSymbol *symbol = is_inside ? NULL : cua_code_symbol(owner->code, address);
        if (symbol && symbol->exported)
            break;
        leads_inside |= is_inside && address > owner->first;
        targets |= target_bit(owner, address);
    }
    /* An array of function pointers may hold the function itself; that is no loop. */
    return leads_inside ? targets : 0;
}

/* Any address that the function computes may be that of a table. Returns the labels among them. */
static guint16 find_tables(const Owner *owner, GArray *tables)
{
    guint16 labels = 0;
    CuaInstruction instruction = {.end = owner->function.start};
    while (instruction.end < owner->function.end &&
           cua_code_decode(owner->code, instruction.end, &instruction)) {
        const CuaForm *form = &instruction.form;
        if (form->op == CUA_OP_LEA && form->base == CUA_BASE_PC)
            g_array_append_val(tables, instruction.target);
        if (!owner->code->layout->is_fixed || form->is_direct)
            continue;
        if (form->displacement_size == sizeof(gint32) && form->base == CUA_BASE_OTHER)
            g_array_append_vals(tables, &(guint64){cua_instruction_displacement(&instruction)}, 1);
        if (form->immediate_size >= sizeof(gint32)) {
            guint64 address = cua_instruction_immediate(&instruction);
            g_array_append_val(tables, address);
            labels |= address > owner->first ? target_bit(owner, address) : 0;
        }
    }
    return labels;
}

guint16 cua_tables_targets(CuaCode *code, CuaRange function, guint64 first)
{
    Owner owner = {code, function, first};
    g_autoptr(GArray) tables = g_array_new(FALSE, FALSE, sizeof(guint64));
    guint16 targets = find_tables(&owner, tables);
    g_array_sort(tables, cua_compare_u64);
    for (guint i = 0; i < tables->len; i++) {
        CuaRange table = {g_array_index(tables, guint64, i),
                          i + 1 < tables->len ? g_array_index(tables, guint64, i + 1)
                                              : G_MAXUINT64};
        targets |= read_table(&owner, table, sizeof(gint32), table.start);
        targets |= read_table(&owner, table, sizeof(guint64), 0);
    }
    return targets;
}
