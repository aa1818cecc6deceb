#include "filters/selection.h"

#include <string.h>

#include "filters/error.h"
#include "filters/hints.h"
#include "filters/list_file.h"
#include "filters/rules.h"

struct CuaSelection {
    CuaList *list;
    char *list_name;             /* of the first list; NULL without one */
    GPtrArray *entry_chains;     /* -x */
    GPtrArray *import_chains;    /* -e */
    GPtrArray *library_chains;   /* -l */
    GHashTable *library_exports; /* the functions of the libraries that -l matched */
    GHashTable *noticed;         /* a module's key to the CuaPick array from its own tables */
    guint generation;
};

static GPtrArray *chains_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

CuaSelection *cua_selection_new(void)
{
    CuaSelection *selection = g_new0(CuaSelection, 1);
    selection->list = cua_list_new();
    selection->entry_chains = chains_new();
    selection->import_chains = chains_new();
    selection->library_chains = chains_new();
    selection->library_exports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    selection->noticed = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return selection;
}

void cua_selection_free(CuaSelection *selection)
{
    if (!selection)
        return;
    cua_list_free(selection->list);
    g_free(selection->list_name);
    g_ptr_array_unref(selection->entry_chains);
    g_ptr_array_unref(selection->import_chains);
    g_ptr_array_unref(selection->library_chains);
    g_hash_table_unref(selection->library_exports);
    g_hash_table_unref(selection->noticed);
    g_free(selection);
}

gboolean cua_selection_add_list(CuaSelection *selection, const char *path, GError **error)
{
    const char *name = cua_list_file_name(path);
    g_autofree char *text = cua_list_file_read(path, error);
    if (!text || !cua_list_add_text(selection->list, text, name, error))
        return FALSE;
    if (!selection->list_name)
        selection->list_name = g_strdup(name);
    return TRUE;
}

gboolean cua_selection_add_rule(CuaSelection *selection, char option, const char *pattern,
                                GError **error)
{
    GPtrArray *chain =
        option == 'l' ? cua_chain_parse_library(pattern, error) : cua_chain_parse(pattern, error);
    if (!chain)
        return FALSE;
    if (option == 'l')
        g_ptr_array_add(selection->library_chains, chain);
    else
        g_ptr_array_add(option == 'x' ? selection->entry_chains : selection->import_chains, chain);
    return TRUE;
}

gboolean cua_selection_check(const CuaSelection *selection, GError **error)
{
    if (!selection->list_name || cua_list_lines(selection->list)->len > 0)
        return TRUE;
    g_set_error(error, CUA_FILTER_ERROR, 0,
                "%s only excludes, so it selects nothing; add the names or a glob (such as api_*) "
                "to exclude from",
                selection->list_name);
    return FALSE;
}

gboolean cua_selection_has_list(const CuaSelection *selection)
{
    return selection->list_name != NULL;
}

guint cua_selection_generation(const CuaSelection *selection)
{
    return selection->generation;
}

static void pick_by_rules(const GPtrArray *rules, CuaElf *elf, CuaTableKind kind, guint first_rank,
                          GArray *picks)
{
    const CuaElfTable *table = cua_elf_table(elf, kind);
    CuaFound found = kind == CUA_TABLE_DEBUG ? CUA_FOUND_IN_DEBUG_FILE : CUA_FOUND_IN_MODULE;
    for (gsize i = 0; i < table->count; i++) {
        if (table->entries[i].st_shndx == SHN_UNDEF || !cua_entry_is_function(&table->entries[i]))
            continue;
        const char *name = cua_table_name(table, i);
        const CuaRule *rule = cua_chain_select(rules, name, found);
        CuaSymbol symbol;
        if (!rule || cua_is_cold_part(name) || cua_is_plt_label(name) ||
            !cua_elf_read_symbol(elf, table, i, &symbol))
            continue;
        CuaPick pick = {cua_elf_keep_symbol(elf, table, i, &symbol), first_rank + rule->place};
        g_array_append_val(picks, pick);
    }
}

static gboolean lacks_a_match(const GPtrArray *rules)
{
    for (guint i = 0; i < rules->len; i++) {
        const CuaRule *rule = rules->pdata[i];
        if (rule->adds && rule->found != CUA_FOUND_IN_MODULE)
            return TRUE;
    }
    return FALSE;
}

/* Rules rank after the lines of lists, and among themselves as they were typed. */
static void pick_entries(CuaSelection *selection, CuaElf *elf, gboolean is_main, CuaTableKind kind,
                         GArray *picks)
{
    guint rank = cua_list_lines(selection->list)->len;
    for (guint i = 0; i < selection->entry_chains->len; i++) {
        const GPtrArray *chain = selection->entry_chains->pdata[i];
        g_autoptr(GPtrArray) rules = cua_chain_for_module(chain, elf, is_main);
        if (kind == CUA_TABLE_DEBUG ? lacks_a_match(rules) : rules->len > 0)
            pick_by_rules(rules, elf, kind, rank, picks);
        rank += chain->len;
    }
}

static void learn_exports(CuaSelection *selection, CuaElf *elf, gboolean is_main)
{
    gboolean is_wanted = FALSE;
    for (guint i = 0; i < selection->library_chains->len; i++) {
        g_autoptr(GPtrArray) rules =
            cua_chain_for_module(selection->library_chains->pdata[i], elf, is_main);
        is_wanted |= cua_chain_select(rules, "", CUA_FOUND_IN_MODULE) != NULL;
    }
    if (!is_wanted)
        return;
    guint known = g_hash_table_size(selection->library_exports);
    const CuaElfTable *table = cua_elf_table(elf, CUA_TABLE_DYNAMIC);
    for (gsize i = 0; i < table->count; i++) {
        CuaSymbol symbol;
        if (cua_elf_read_symbol(elf, table, i, &symbol) && symbol.exported && !symbol.data)
            g_hash_table_add(selection->library_exports, g_strdup(symbol.name));
    }
    selection->generation += g_hash_table_size(selection->library_exports) > known;
}

/* Searches the module's own tables, the first time that it is seen. */
static GArray *own_picks(CuaSelection *selection, CuaElf *elf, gboolean is_main)
{
    void *key = GUINT_TO_POINTER(2 * elf->serial + !!is_main);
    GArray *picks = g_hash_table_lookup(selection->noticed, key);
    if (picks)
        return picks;
    picks = g_array_new(FALSE, FALSE, sizeof(CuaPick));
    g_hash_table_insert(selection->noticed, key, picks);
    cua_list_pick(selection->list, elf, picks);
    pick_entries(selection, elf, is_main, CUA_TABLE_DYNAMIC, picks);
    pick_entries(selection, elf, is_main, CUA_TABLE_STATIC, picks);
    learn_exports(selection, elf, is_main);
    return picks;
}

void cua_selection_notice(CuaSelection *selection, CuaElf *elf, gboolean is_main)
{
    own_picks(selection, elf, is_main);
}

/* An IFUNC and its resolver have one address, and are two functions. */
static int compare_places(const CuaSymbol *a, const CuaSymbol *b)
{
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return a->indirect - b->indirect;
}

static int compare_picks(const void *left, const void *right)
{
    const CuaPick *a = left, *b = right;
    int order = compare_places(a->symbol, b->symbol);
    if (order != 0)
        return order;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return cua_symbol_compare_aliases(a->symbol, b->symbol);
}

GPtrArray *cua_selection_pick_functions(CuaSelection *selection, CuaElf *elf, gboolean is_main)
{
    const GArray *own = own_picks(selection, elf, is_main);
    g_autoptr(GArray) picks = g_array_new(FALSE, FALSE, sizeof(CuaPick));
    g_array_append_vals(picks, own->data, own->len);
    cua_list_pick_debug(selection->list, elf, picks);
    pick_entries(selection, elf, is_main, CUA_TABLE_DEBUG, picks);
    g_array_sort(picks, compare_picks);

    GPtrArray *functions = g_ptr_array_sized_new(picks->len);
    const CuaSymbol *last = NULL;
    for (guint i = 0; i < picks->len; i++) {
        const CuaSymbol *symbol = g_array_index(picks, CuaPick, i).symbol;
        if (!last || compare_places(last, symbol) != 0)
            g_ptr_array_add(functions, (void *)symbol);
        last = symbol;
    }
    return functions;
}

static int compare_ranks(const void *left, const void *right)
{
    const CuaPick *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

void cua_selection_sort_as_listed(CuaSelection *selection, CuaElf *elf, gboolean is_main,
                                  GPtrArray *symbols)
{
    const GArray *own = own_picks(selection, elf, is_main);
    g_autoptr(GArray) picks = g_array_new(FALSE, FALSE, sizeof(CuaPick));
    for (guint i = 0; i < symbols->len; i++) {
        CuaPick pick = {symbols->pdata[i], G_MAXUINT};
        for (guint j = 0; j < own->len; j++)
            if (g_array_index(own, CuaPick, j).symbol == pick.symbol)
                pick.rank = MIN(pick.rank, g_array_index(own, CuaPick, j).rank);
        g_array_append_val(picks, pick);
    }
    g_array_sort(picks, compare_ranks);
    for (guint i = 0; i < picks->len; i++)
        symbols->pdata[i] = (gpointer)g_array_index(picks, CuaPick, i).symbol;
}

/* The C runtime's own calls, which nobody wrote. The first encloses the whole program, so it would
 * head every ranking and indent every line. */
static gboolean is_runtime_import(const char *name)
{
    return g_str_equal(name, "__libc_start_main") || g_str_equal(name, "__cxa_finalize");
}

GPtrArray *cua_selection_pick_imports(CuaSelection *selection, CuaElf *elf, gboolean is_main)
{
    g_autoptr(GPtrArray) chains = chains_new();
    for (guint i = 0; i < selection->import_chains->len; i++) {
        GPtrArray *rules = cua_chain_for_module(selection->import_chains->pdata[i], elf, is_main);
        if (rules->len > 0)
            g_ptr_array_add(chains, rules);
        else
            g_ptr_array_unref(rules);
    }
    GPtrArray *picked = g_ptr_array_new();
    if (chains->len == 0 && g_hash_table_size(selection->library_exports) == 0)
        return picked;

    gsize count;
    const CuaImport *imports = cua_elf_imports(elf, &count);
    for (gsize i = 0; i < count; i++) {
        gboolean needs_naming = is_runtime_import(imports[i].name);
        gboolean is_wanted =
            !needs_naming && g_hash_table_contains(selection->library_exports, imports[i].name);
        for (guint j = 0; j < chains->len; j++) {
            const CuaRule *rule =
                cua_chain_select(chains->pdata[j], imports[i].name, CUA_FOUND_IN_MODULE);
            if (rule && (!needs_naming || rule->symbol.kind == CUA_PATTERN_NAME))
                is_wanted = TRUE;
        }
        if (is_wanted)
            g_ptr_array_add(picked, (void *)&imports[i]);
    }
    return picked;
}

/* `elsewhere` is the reason for a function that exists, but not where the rule looks. */
static void report_rule(const CuaRule *rule, const char *elsewhere, CuaHints *hints,
                        CuaUnmatchedFunc *each, void *data)
{
    g_autofree char *hint = NULL;
    if (!rule->found_library && rule->library.text) {
        hint = cua_hints_for_library(hints, rule->library.text);
        each(rule->text, "matches no library that was loaded", hint, data);
    } else if (rule->symbol.kind == CUA_PATTERN_NAME) {
        hint = cua_hints_for_function(hints, rule->symbol.text);
        gboolean exists = g_str_equal(hint, rule->symbol.text);
        each(rule->text, exists ? elsewhere : "not found", exists ? "" : hint, data);
    } else {
        each(rule->text, "not found", "", data);
    }
}

static void report_rules(const GPtrArray *chains, const char *elsewhere, CuaHints *hints,
                         CuaUnmatchedFunc *each, void *data)
{
    for (guint i = 0; i < chains->len; i++) {
        const GPtrArray *chain = chains->pdata[i];
        for (guint j = 0; j < chain->len; j++) {
            const CuaRule *rule = chain->pdata[j];
            if (rule->adds && rule->found == CUA_FOUND_NOTHING)
                report_rule(rule, elsewhere, hints, each, data);
        }
    }
}

void cua_selection_unmatched(CuaSelection *selection, GPtrArray *modules, CuaUnmatchedFunc *each,
                             void *data)
{
    g_autoptr(CuaHints) hints = cua_hints_new(modules);
    cua_list_unmatched(selection->list, hints, each, data);
    report_rules(selection->entry_chains, "is defined only in another library", hints, each, data);
    report_rules(selection->import_chains, "is not imported; -x probes a function itself", hints,
                 each, data);
    report_rules(selection->library_chains, NULL, hints, each, data);
}
