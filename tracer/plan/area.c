#include "tracer/plan/area.h"

#include <string.h>

#include "format/compare.h"

enum { GATE_ALIGNMENT = 16 };

typedef struct {
    CuaPlan *plan;
    CuaDraft *draft;
    GHashTable *labels; /* a moved instruction or a GOT slot → its copy or gate in the area */
} Writer;

static guint32 here(const Writer *writer)
{
    return writer->plan->area.bytes->len;
}

static void add_label(Writer *writer, guint64 address, guint32 offset)
{
    g_hash_table_insert(writer->labels, GSIZE_TO_POINTER(address), GUINT_TO_POINTER(offset));
}

static guint32 find_label(const Writer *writer, guint64 address)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(writer->labels, GSIZE_TO_POINTER(address)));
}

/* Returns a patch that changes nothing yet, valid until the next is added. */
static CuaOpenPatch *add_patch(Writer *writer, guint32 target, guint64 address, guint size)
{
    CuaOpenPatch open = {.patch = {.address = address, .target = target, .size = size}};
    const CuaCodeSegment *segment = cua_layout_segment(writer->draft->code->layout, address);
    memcpy(open.patch.before, cua_segment_bytes(segment, address), size);
    memcpy(open.patch.after, open.patch.before, size);
    GArray *patches = g_array_append_val(writer->plan->patches, open);
    return &g_array_index(patches, CuaOpenPatch, patches->len - 1);
}

static void add_jump(Writer *writer, guint32 target, guint64 address, guint32 to)
{
    CuaOpenPatch *open = add_patch(writer, target, address, CUA_JUMP_SIZE);
    open->field = cua_patch_jump(open->patch.after);
    open->to = to;
}

static void add_trap(Writer *writer, CuaTrap trap)
{
    cua_patch_trap(add_patch(writer, trap.target, trap.address, CUA_TRAP_SIZE)->patch.after);
    g_array_append_val(writer->plan->traps, trap);
}

static void copy_instruction(Writer *writer, const CuaInstruction *instruction)
{
    gboolean is_turned = cua_instruction_has_target(instruction) &&
                         cua_marks_has(&writer->draft->turned, instruction->end - 1);
    cua_emit_copy(&writer->plan->area, instruction, is_turned);
}

/* A further copy, without labels, branches into the first. */
static void write_body(Writer *writer, const CuaEntry *entry, guint64 end, gboolean adds_labels)
{
    if (adds_labels)
        add_label(writer, entry->address, here(writer));

    CuaInstruction last = {.end = entry->first};
    while (last.end < end) {
        gboolean only_padding_is_left =
            last.end >= entry->walk.end && !adds_labels && cua_instruction_ends_flow(&last);
        if (only_padding_is_left || !cua_code_decode(writer->draft->code, last.end, &last))
            break;
        if (adds_labels)
            add_label(writer, last.address, here(writer));
        copy_instruction(writer, &last);
    }
    cua_emit_way_back(&writer->plan->area, &last);
}

static void patch_entry(Writer *writer, const CuaEntry *entry, guint32 gate)
{
    const CuaMove *move = &entry->move;
    if (move->width == CUA_JUMP_SIZE) {
        add_jump(writer, entry->index, entry->first, gate);
    } else if (move->width == CUA_SHORT_JUMP_SIZE) {
        guint8 *bytes = add_patch(writer, entry->index, entry->first, move->width)->patch.after;
        cua_patch_short_jump(bytes);
        cua_patch_short_branch(bytes, move->width, entry->first, move->island);
        add_jump(writer, entry->index, move->island, gate);
    } else {
        add_trap(writer, (CuaTrap){entry->first, entry->index, gate, TRUE});
    }
}

static void write_probe(Writer *writer, const CuaEntry *entry, guint32 gate_size)
{
    CuaEmitter *area = &writer->plan->area;
    CuaPlanProbe *probe = &writer->plan->probes[entry->index];
    cua_emit_align(area, GATE_ALIGNMENT);
    probe->gate = here(writer);
    if (probe->way == CUA_WAY_IMPORT) {
        add_label(writer, entry->address, here(writer));
        cua_emit_no_ops(area, gate_size);
        cua_emit_jump_through(area, entry->address);
    } else {
        cua_emit_no_ops(area, gate_size);
        write_body(writer, entry, entry->move.range.end, entry->move.has_labels);
        patch_entry(writer, entry, probe->gate);
    }
}

static void write_detour(Writer *writer, const CuaDetour *detour)
{
    add_jump(writer, detour->target, detour->range.start, here(writer));
    CuaInstruction last = {.end = detour->range.start};
    while (last.end < detour->range.end && cua_code_decode(writer->draft->code, last.end, &last))
        copy_instruction(writer, &last);
    cua_emit_way_back(&writer->plan->area, &last);
}

static void write_shortcut(Writer *writer, const CuaShortcut *shortcut, const CuaEntry *entry)
{
    guint32 start = cua_emit_guard(&writer->plan->area, shortcut->slot, entry->address);
    write_body(writer, entry, shortcut->end, FALSE);
    add_label(writer, shortcut->slot, start);
    if (shortcut->stub)
        add_label(writer, shortcut->stub, start);
}

static void write_redirect(Writer *writer, const CuaRedirect *redirect)
{
    const CuaInstruction *instruction = &redirect->instruction;
    if (cua_marks_has_any(&writer->draft->taken,
                          (CuaRange){instruction->address, instruction->end}))
        return; /* it was moved, and its copy is turned */

    if (redirect->way == CUA_REDIRECT_TRAP) {
        writer->plan->probes[redirect->target].needs_trap = TRUE;
        add_trap(writer, (CuaTrap){instruction->address, redirect->target, here(writer), FALSE});
        copy_instruction(writer, instruction);
        cua_emit_way_back(&writer->plan->area, instruction);
        return;
    }

    guint size = instruction->form.size;
    guint32 to = find_label(writer, instruction->target);
    CuaOpenPatch *open = add_patch(writer, redirect->target, instruction->address, size);
    if (redirect->way == CUA_REDIRECT_ISLAND) {
        cua_patch_short_branch(open->patch.after, size, instruction->address, redirect->island);
        add_jump(writer, redirect->target, redirect->island, to);
    } else {
        open->field = cua_patch_redirect(open->patch.after, instruction);
        open->to = to;
    }
}

static void resolve_labels(const Writer *writer)
{
    const CuaEmitter *area = &writer->plan->area;
    for (guint i = 0; i < area->fixups->len; i++) {
        const CuaFixup *fixup = &g_array_index(area->fixups, CuaFixup, i);
        if (fixup->kind == CUA_FIXUP_LABEL)
            cua_emit_distance(area->bytes->data + fixup->offset, fixup->offset + fixup->end,
                              find_label(writer, fixup->address));
    }
}

void cua_area_write(CuaPlan *plan, CuaDraft *draft, const CuaEntry *entries, gsize count,
                    const CuaPlanOptions *options)
{
    g_autoptr(GHashTable) labels = g_hash_table_new(NULL, NULL);
    Writer writer = {plan, draft, labels};
    cua_emit_no_ops(&plan->area, options->header_size);
    for (gsize i = 0; i < count; i++)
        if (plan->probes[i].way != CUA_WAY_UNPROBED)
            write_probe(&writer, &entries[i], options->gate_size);
    for (guint i = 0; i < draft->shortcuts->len; i++) {
        const CuaShortcut *shortcut = &g_array_index(draft->shortcuts, CuaShortcut, i);
        write_shortcut(&writer, shortcut, &entries[shortcut->target]);
    }
    for (guint i = 0; i < draft->detours->len; i++)
        write_detour(&writer, &g_array_index(draft->detours, CuaDetour, i));
    for (guint i = 0; i < draft->redirects->len; i++)
        write_redirect(&writer, &g_array_index(draft->redirects, CuaRedirect, i));
    resolve_labels(&writer);
    g_array_sort(plan->patches, cua_compare_u64);
    g_array_sort(plan->traps, cua_compare_u64);
}
