/* Plans a probe for every exported function and every import of the files given, in both styles,
 * checks each plan, and prints how the functions fared. Exits 1 if any plan is faulty. */
#include <stdio.h>

#include "tests/sweep/check.h"

enum { HEADER_SIZE = 64, GATE_SIZE = 16 };

static gboolean is_verbose, skips_check;
static const GOptionEntry flags[] = {
    {"verbose", 'v', 0, G_OPTION_ARG_NONE, &is_verbose, "Name each function that fares badly",
     NULL},
    {"no-check", 0, 0, G_OPTION_ARG_NONE, &skips_check, "Only plan", NULL},
    {0},
};

typedef struct {
    GTree *outcomes; /* text → how many functions */
    guint files;
    guint functions;
    guint imports;
    guint faults;
    double planning_s;
} Totals;

static void tally(Totals *totals, const char *outcome)
{
    gsize count = GPOINTER_TO_SIZE(g_tree_lookup(totals->outcomes, outcome));
    g_tree_insert(totals->outcomes, (gpointer)g_intern_string(outcome),
                  GSIZE_TO_POINTER(count + 1));
}

static void tally_function(Totals *totals, CuaElf *elf, guint64 address, const CuaPlanProbe *probe)
{
    const char *way = probe->way == CUA_WAY_UNPROBED                    ? "unprobed"
                      : probe->way == CUA_WAY_TRAP || probe->needs_trap ? "breakpoint"
                      : probe->way == CUA_WAY_SHORT_JUMP                ? "jump, by way of padding"
                                                                        : "jump";
    g_autofree char *outcome = g_strjoin(": ", way, probe->reason, NULL);
    totals->functions++;
    tally(totals, outcome);
    if (probe->reads_return)
        tally(totals, "(of all these, counted but not timed)");
    if (is_verbose && (probe->reason || probe->reads_return)) {
        const CuaSymbol *symbol = cua_elf_function_at(elf, address);
        printf("%s %#" G_GINT64_MODIFIER "x %s: %s\n", cua_elf_path(elf), address,
               symbol ? symbol->name : "?", probe->reason ? outcome : "not timed");
    }
}

static GArray *list_targets(CuaElf *elf)
{
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(CuaPlanTarget));
    gsize count;
    const CuaSymbol *symbols = cua_elf_functions(elf, &count);
    guint64 last = G_MAXUINT64;
    for (gsize i = 0; i < count; i++) {
        const CuaSymbol *symbol = &symbols[i];
        if (!symbol->exported || symbol->untyped || symbol->address == last)
            continue;
        last = symbol->address;
        g_array_append_vals(targets, &(CuaPlanTarget){symbol->address, symbol->size, NULL}, 1);
    }
    const CuaImport *imports = cua_elf_imports(elf, &count);
    for (gsize i = 0; i < count; i++)
        g_array_append_vals(targets, &(CuaPlanTarget){.import = &imports[i]}, 1);
    return targets;
}

static void sweep_file(Totals *totals, CuaElf *elf)
{
    g_autoptr(GArray) list = list_targets(elf);
    const CuaPlanTarget *targets = (const CuaPlanTarget *)list->data;
    g_autoptr(CuaPlanner) planner = cua_planner_new(elf);
    CuaPlanOptions options = {
        .style = CUA_PLAN_JUMPS, .header_size = HEADER_SIZE, .gate_size = GATE_SIZE};
    gint64 start_us = g_get_monotonic_time();
    g_autoptr(CuaPlan) jumps = cua_plan_new(planner, targets, list->len, &options);
    totals->planning_s += (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC;

    totals->files++;
    const CuaPlanProbe *probes = cua_plan_probes(jumps);
    for (guint i = 0; i < list->len; i++) {
        if (targets[i].import)
            totals->imports += probes[i].way == CUA_WAY_IMPORT;
        else
            tally_function(totals, elf, targets[i].address, &probes[i]);
    }
    if (skips_check)
        return;

    options.style = CUA_PLAN_TRAPS;
    g_autoptr(CuaPlan) traps = cua_plan_new(planner, targets, list->len, &options);
    g_autoptr(Listing) listing = listing_new(elf);
    totals->faults += check_plan(listing, jumps, targets, list->len, GATE_SIZE);
    totals->faults += check_plan(listing, traps, targets, list->len, GATE_SIZE);
}

static gboolean print_share(gpointer outcome, gpointer count, gpointer data)
{
    const Totals *totals = data;
    printf("%9zu %8.4f%%  %s\n", GPOINTER_TO_SIZE(count),
           100.0 * (double)GPOINTER_TO_SIZE(count) / totals->functions, (const char *)outcome);
    return FALSE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = g_option_context_new("FILE...");
    g_option_context_add_main_entries(context, flags, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error)) {
        fprintf(stderr, "sweep: %s\n", error->message);
        return 2;
    }

    g_autoptr(GTree) outcomes = g_tree_new((GCompareFunc)g_strcmp0);
    Totals totals = {.outcomes = outcomes};
    for (int i = 1; i < argc; i++) {
        /* Linker scripts and libraries of other machines are named like ours. */
        g_autoptr(CuaElf) elf = cua_elf_open(argv[i], NULL, NULL);
        if (elf)
            sweep_file(&totals, elf);
    }
    printf("%u functions and %u imports of %u files, planned in %.3f s\n", totals.functions,
           totals.imports, totals.files, totals.planning_s);
    g_tree_foreach(outcomes, print_share, &totals);
    if (!skips_check)
        printf("%u faults\n", totals.faults);
    return totals.faults || !totals.functions;
}
