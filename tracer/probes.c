#include "tracer/probes.h"

#include <string.h>

#include "tracer/gate.h"

static void add_function(GArray *wants, const CuaSymbol *symbol, CuaProbeRole role,
                         gboolean selected)
{
    CuaWant want = {{symbol->address, symbol->size, NULL}, symbol->name, role, selected};
    g_array_append_val(wants, want);
}

/* A function that the user selected too keeps one probe, which serves both. */
static void add_own(GArray *wants, CuaElf *elf, const char *name, CuaProbeRole role)
{
    const CuaSymbol *symbol = cua_elf_find(elf, name);
    if (!symbol || symbol->indirect || symbol->data)
        return;
    for (guint i = 0; i < wants->len; i++) {
        CuaWant *want = &g_array_index(wants, CuaWant, i);
        if (want->target.address == symbol->address) {
            want->role = role;
            return;
        }
    }
    add_function(wants, symbol, role, FALSE);
}

static void add_own_probes(GArray *wants, CuaElf *elf, gboolean is_main, CuaPlanStyle style)
{
    const char *name = cua_elf_name(elf);
    gboolean is_static = is_main && !cua_elf_interpreter(elf);
    gboolean is_libc = is_static || g_str_has_prefix(name, "libc.");
    gboolean is_loader = g_str_has_prefix(name, "ld-") || g_str_has_prefix(name, "ld.");
    if (is_loader || is_libc) /* musl's loader is its libc */
        add_own(wants, elf, "_dl_debug_state", CUA_PROBE_LOADER);
    static const char *const jumps[] = {"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"};
    for (gsize i = 0; is_libc && i < G_N_ELEMENTS(jumps); i++)
        add_own(wants, elf, jumps[i], CUA_PROBE_MARKS);
    /* Jump probes see an exception through their thunks. */
    if (style == CUA_PLAN_TRAPS &&
        (is_main || g_str_has_prefix(name, "libgcc_s.") || g_str_has_prefix(name, "libunwind.")))
        add_own(wants, elf, "_Unwind_RaiseException", CUA_PROBE_MARKS);
    if (style == CUA_PLAN_TRAPS &&
        (is_main || g_str_has_prefix(name, "libstdc++.") || g_str_has_prefix(name, "libc++abi.")))
        add_own(wants, elf, "__cxa_begin_catch", CUA_PROBE_MARKS);
}

/* A glob may take in both an IFUNC and the name of its resolver. */
static gboolean is_a_resolver(const GPtrArray *functions, guint index)
{
    const CuaSymbol *const *symbols = (const CuaSymbol *const *)functions->pdata;
    return (index > 0 && symbols[index - 1]->address == symbols[index]->address) ||
           (index + 1 < functions->len && symbols[index + 1]->address == symbols[index]->address);
}

GArray *cua_probes_wanted(CuaSession *session, CuaFile *file, gboolean is_main, CuaPlanStyle style)
{
    CuaSelection *selection = session->options.selection;
    guint generation = 2 * cua_selection_generation(selection) + style;
    GArray **wants = &file->wants[is_main != 0];
    if (*wants && file->generations[is_main != 0] == generation)
        return *wants;
    file->generations[is_main != 0] = generation;
    if (*wants)
        g_array_unref(*wants);
    *wants = g_array_new(FALSE, FALSE, sizeof(CuaWant));

    g_autoptr(GPtrArray) functions = cua_selection_pick_functions(selection, file->elf, is_main);
    g_autoptr(GPtrArray) resolvers = g_ptr_array_new();
    for (guint i = 0; i < functions->len; i++) {
        const CuaSymbol *symbol = functions->pdata[i];
        if (symbol->indirect)
            g_ptr_array_add(resolvers, (gpointer)symbol);
        else if (!is_a_resolver(functions, i))
            add_function(*wants, symbol, CUA_PROBE_TIMED, TRUE);
    }
    cua_selection_sort_as_listed(selection, file->elf, is_main, resolvers);
    for (guint i = 0; i < resolvers->len; i++)
        add_function(*wants, resolvers->pdata[i], CUA_PROBE_RESOLVER, TRUE);
    add_own_probes(*wants, file->elf, is_main, style);
    g_autoptr(GPtrArray) imports = cua_selection_pick_imports(selection, file->elf, is_main);
    for (guint i = 0; i < imports->len; i++) {
        const CuaImport *import = imports->pdata[i];
        CuaWant want = {{import->slot, 0, import}, import->name, CUA_PROBE_TIMED, TRUE};
        g_array_append_val(*wants, want);
    }
    return *wants;
}

static CuaProbe probe_for(CuaFile *file, const CuaWant *want, const CuaPlanProbe *planned,
                          CuaPlanStyle style)
{
    CuaProbe probe = {.role = want->role,
                      .kind = planned->way == CUA_WAY_TRAP ? CUA_PROBE_TRAP : CUA_PROBE_JUMP,
                      .selected = (gboolean)want->selected,
                      .is_import = want->target.import != NULL,
                      .file = file,
                      .address = want->target.address,
                      .symbol = want->symbol};
    if (style == CUA_PLAN_TRAPS)
        probe.kind = CUA_PROBE_BREAKPOINT;
    if (probe.role == CUA_PROBE_TIMED && planned->reads_return)
        probe.role = CUA_PROBE_COUNTED;
    return probe;
}

static CuaProbeSet *plan_set(CuaSession *session, CuaFile *file, CuaPlanStyle style,
                             const GArray *wants, const GPtrArray *beside)
{
    const CuaWant *items = (const CuaWant *)wants->data;
    g_autofree CuaPlanTarget *targets = g_new(CuaPlanTarget, wants->len);
    gboolean any_selected = FALSE;
    g_autofree gboolean *is_call = g_new(gboolean, wants->len);
    for (guint i = 0; i < wants->len; i++) {
        targets[i] = items[i].target;
        any_selected |= items[i].selected;
        is_call[i] = items[i].role == CUA_PROBE_TIMED;
    }
    if (!file->planner)
        file->planner = cua_planner_new(file->elf);

    CuaProbeSet *set = g_malloc(sizeof *set + wants->len * sizeof *set->probes);
    set->count = wants->len;
    set->gate_size =
        style == CUA_PLAN_TRAPS ? CUA_TRAP_GATE_BYTES : cua_gate_size(session->options.external);
    /* A later set is installed while other threads run. */
    gboolean bypasses = session->options.external && !beside->len;
    CuaPlanOptions options = {
        .style = style,
        .header_size = CUA_AREA_HEADER_BYTES,
        .gate_size = set->gate_size,
        .beside = (const CuaPlan *const *)beside->pdata,
        .beside_count = beside->len,
        .bypassed = bypasses ? is_call : NULL,
        .are_well_known = !any_selected,
    };
    set->plan = cua_plan_new(file->planner, targets, wants->len, &options);
    for (guint i = 0; i < wants->len; i++) {
        const CuaPlanProbe *planned = &cua_plan_probes(set->plan)[i];
        set->probes[i] = probe_for(file, &items[i], planned, style);
        cua_catalog_add_probe(session->catalog, &set->probes[i]);
        if (planned->way == CUA_WAY_UNPROBED && planned->reason && items[i].selected)
            cua_catalog_unprobed(session->catalog, file, items[i].symbol, planned->reason);
    }
    return set;
}

static void free_set(gpointer set)
{
    cua_plan_free(((CuaProbeSet *)set)->plan);
    g_free(set);
}

/* A file has few sets, so the size tells them apart well enough. */
static guint hash_key(gconstpointer key)
{
    return (guint)g_bytes_get_size((GBytes *)key);
}

const CuaProbeSet *cua_probe_set(CuaSession *session, CuaFile *file, CuaPlanStyle style,
                                 const GArray *wants, const GPtrArray *beside)
{
    GByteArray *bytes = g_byte_array_new();
    g_byte_array_append(bytes, (const guint8 *)&style, sizeof style);
    g_byte_array_append(bytes, (const guint8 *)beside->pdata, beside->len * sizeof(gpointer));
    g_byte_array_append(bytes, (const guint8 *)wants->data, wants->len * sizeof(CuaWant));
    g_autoptr(GBytes) key = g_byte_array_free_to_bytes(bytes);
    if (!file->probe_sets)
        file->probe_sets =
            g_hash_table_new_full(hash_key, g_bytes_equal, (GDestroyNotify)g_bytes_unref, free_set);

    CuaProbeSet *set = g_hash_table_lookup(file->probe_sets, key);
    if (!set) {
        set = plan_set(session, file, style, wants, beside);
        g_hash_table_insert(file->probe_sets, g_steal_pointer(&key), set);
    }
    return set;
}
