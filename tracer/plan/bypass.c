#include "tracer/plan/bypass.h"

#include "tracer/plan/imports.h"

/* Past this many direct calls, verifying and patching them would cost more than a run saves. */
enum { CALLS_MAX = 100000 };
enum { INLINE_MAX = 160 };

static CuaRange byte_at(guint64 address)
{
    return (CuaRange){address, address + 1};
}

static gboolean redirect(CuaDraft *draft, const CuaInstruction *site, guint32 target)
{
    if (!cua_draft_can_redirect(draft, site))
        return FALSE;
    cua_draft_redirect(draft, &(CuaRedirect){*site, CUA_REDIRECT_IN_PLACE, 0, target});
    return TRUE;
}

/* Turns the long calls and jumps to `address` towards its label. Returns whether there was any. */
static gboolean redirect_calls(CuaDraft *draft, guint64 address, guint32 target)
{
    gsize count;
    const CuaScanHit *hits = cua_references_hits(draft->references, byte_at(address), &count);
    gboolean any = FALSE;
    for (gsize i = 0; i < count; i++) {
        CuaInstruction call;
        if (hits[i].field && cua_code_instruction_over(draft->code, hits[i].field, &call) &&
            call.form.is_direct && call.target == address && !call.form.is_pinned &&
            !cua_instruction_is_short_branch(&call))
            any |= redirect(draft, &call, target);
    }
    return any;
}

/* The busiest functions are short. A copy up to the first way out needs no jump back. */
static guint64 end_of_copy(CuaDraft *draft, const CuaEntry *entry)
{
    CuaRange moved = entry->move.range;
    guint64 limit = MIN(entry->walk.end, entry->first + INLINE_MAX);
    CuaInstruction last = {.end = moved.start};
    while (!entry->has_landing_pads && cua_code_decode(draft->code, last.end, &last) &&
           last.end <= limit) {
        if (cua_instruction_is_call(&last) || last.form.flow == CUA_FLOW_SYSCALL ||
            !cua_code_can_copy(draft->code, &last) ||
            cua_marks_has_any(&draft->taken, (CuaRange){MAX(last.address, moved.end), last.end}))
            break;
        if (cua_instruction_ends_flow(&last))
            return last.form.flow == CUA_FLOW_STOP ? moved.end : MAX(last.end, moved.end);
    }
    return moved.end;
}

/* Returns a CuaShortcut for each slot that is likely to be bound to one of `functions`. */
static GArray *find_own_slots(CuaDraft *draft, GHashTable *functions)
{
    const CuaLayout *layout = draft->code->layout;
    GArray *slots = g_array_new(FALSE, FALSE, sizeof(CuaShortcut));
    gsize count;
    const CuaImport *imports = cua_elf_imports(layout->elf, &count);
    for (gsize i = 0; i < count; i++) {
        const CuaSymbol *own = cua_elf_find_export(layout->elf, imports[i].name);
        const CuaEntry *entry =
            own ? g_hash_table_lookup(functions, GSIZE_TO_POINTER(own->address)) : NULL;
        if (!entry || own->indirect || cua_layout_segment(layout, imports[i].slot))
            continue;
        CuaShortcut shortcut = {imports[i].slot, 0, end_of_copy(draft, entry), entry->index};
        g_array_append_val(slots, shortcut);
        cua_references_watch(draft->references, byte_at(imports[i].slot));
    }
    return slots;
}

/* The sites of a slot that has an import probe are turned already, so it gets no shortcut. */
static void add_shortcut(CuaDraft *draft, CuaShortcut shortcut)
{
    gsize count;
    const CuaScanHit *hits = cua_references_hits(draft->references, byte_at(shortcut.slot), &count);
    gboolean any = FALSE;
    for (gsize i = 0; i < count; i++) {
        CuaInstruction site;
        if (!cua_imports_site(draft->code, &hits[i], &site) ||
            !redirect(draft, &site, shortcut.target))
            continue;
        any = TRUE;
        /* Hits come in address order, and a PLT has few rivals. */
        guint64 stub = shortcut.stub ? 0 : cua_imports_stub(draft->code, &site);
        if (stub && !cua_marks_has_any(&draft->taken, (CuaRange){stub, site.end}))
            shortcut.stub = stub;
    }
    if (shortcut.stub)
        cua_references_watch(draft->references, byte_at(shortcut.stub));
    if (any)
        g_array_append_val(draft->shortcuts, shortcut);
}

static gsize count_hits(const CuaDraft *draft)
{
    gsize count;
    cua_references_hits(draft->references, draft->code->layout->span, &count);
    return count;
}

void cua_bypass_add(CuaDraft *draft, CuaEntry *entries, const gboolean *wanted, gsize count)
{
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    for (gsize i = 0; i < count; i++) {
        if (!wanted[i] || !entries[i].move.range.end)
            continue;
        g_hash_table_insert(functions, GSIZE_TO_POINTER(entries[i].address), &entries[i]);
        cua_references_watch(draft->references, byte_at(entries[i].address));
    }
    if (!g_hash_table_size(functions))
        return;

    g_autoptr(GArray) slots = find_own_slots(draft, functions);
    cua_references_scan(draft->references);
    for (guint i = 0; i < slots->len; i++)
        add_shortcut(draft, g_array_index(slots, CuaShortcut, i));
    cua_references_scan(draft->references);
    if (count_hits(draft) > CALLS_MAX)
        return;

    for (guint i = 0; i < draft->shortcuts->len; i++) {
        const CuaShortcut *shortcut = &g_array_index(draft->shortcuts, CuaShortcut, i);
        if (shortcut->stub)
            redirect_calls(draft, shortcut->stub, shortcut->target);
    }
    for (gsize i = 0; i < count; i++)
        if (wanted[i] && entries[i].move.range.end)
            entries[i].move.has_labels |= redirect_calls(draft, entries[i].address, i);
}
