/* Opens any bytes as an ELF file and plans probes for all that it seems to define and import. */
#include <stdint.h>
#include <string.h>

#include "tracer/plan/plan.h"

enum { TARGETS_MAX = 256, GATE_SIZE = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static GArray *list_targets(CuaElf *elf)
{
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(CuaPlanTarget));
    gsize count;
    const CuaSymbol *symbols = cua_elf_functions(elf, &count);
    for (gsize i = 0; i < MIN(count, TARGETS_MAX); i++)
        if (i == 0 || symbols[i].address != symbols[i - 1].address)
            g_array_append_vals(targets,
                                &(CuaPlanTarget){symbols[i].address, symbols[i].size, NULL}, 1);
    const CuaImport *imports = cua_elf_imports(elf, &count);
    for (gsize i = 0; i < MIN(count, TARGETS_MAX); i++)
        g_array_append_vals(targets, &(CuaPlanTarget){.import = &imports[i]}, 1);
    return targets;
}

/* Adds the patches of `plan` to `bytes`, where none may be yet. */
static void check_plan(const CuaPlan *plan, GHashTable *bytes)
{
    gsize area_size = cua_plan_area_size(plan), trap_count;
    g_autofree guint8 *area = g_malloc(area_size);
    g_autoptr(GArray) patches = cua_plan_link(plan, 0, 0x10000000, area);
    for (guint i = 0; i < patches->len; i++) {
        const CuaPatch *patch = &g_array_index(patches, CuaPatch, i);
        for (guint j = 0; j < patch->size; j++)
            g_assert_true(g_hash_table_add(bytes, GSIZE_TO_POINTER(patch->address + j)));
    }
    const CuaTrap *traps = cua_plan_traps(plan, &trap_count);
    for (gsize i = 0; i < trap_count; i++)
        g_assert_cmpuint(traps[i].resume, <, area_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autoptr(CuaElf) elf = cua_elf_open_bytes(bytes, "fuzz", NULL);
    if (!elf)
        return 0;

    g_autoptr(GArray) list = list_targets(elf);
    g_autoptr(CuaPlanner) planner = cua_planner_new(elf);
    g_autoptr(GHashTable) patched = g_hash_table_new(NULL, NULL);
    const CuaPlanTarget *targets = (const CuaPlanTarget *)list->data;
    CuaPlanOptions options = {.style = CUA_PLAN_JUMPS, .gate_size = GATE_SIZE};
    g_autoptr(CuaPlan) jumps = cua_plan_new(planner, targets, list->len, &options);
    check_plan(jumps, patched);

    gboolean bypassed[2 * TARGETS_MAX];
    for (gsize i = 0; i < G_N_ELEMENTS(bypassed); i++)
        bypassed[i] = TRUE;
    options.bypassed = bypassed;
    options.style = CUA_PLAN_TRAPS;
    g_autoptr(CuaPlan) traps = cua_plan_new(planner, targets, list->len, &options);
    g_autoptr(GHashTable) trapped = g_hash_table_new(NULL, NULL);
    check_plan(traps, trapped);

    options.beside = (const CuaPlan *[]){jumps};
    options.beside_count = 1;
    g_autoptr(CuaPlan) later = cua_plan_new(planner, targets, list->len, &options);
    check_plan(later, patched);
    return 0;
}
