/* Matches a list against the symbol tables of one module.
 *
 * Each symbol is looked up under each form that a line could give it. Some forms are loose (no
 * "const", no result type, a compiler's clone); those count only for a line that matches nothing in
 * the module to the letter. */
#include "filters/list_private.h"

#include <fnmatch.h>
#include <string.h>

#include "filters/demangle.h"
#include "filters/spelling.h"

typedef struct {
    CuaLine *line;
    const CuaSymbol *symbol;
    gboolean is_loose;
} Hit;

typedef struct {
    CuaList *list;
    CuaElf *elf;
    const CuaElfTable *table;
    gsize index;             /* of the entry at hand */
    const CuaSymbol *symbol; /* that entry, once a line has wanted it */
    GArray *hits;
    GString *form, *prefix;
} Search;

static gboolean has_version(const CuaLine *line, const CuaSymbol *symbol)
{
    if (!line->version)
        return TRUE;
    /* The loader lets an export without a version stand for any, and so does a name here. */
    if (!symbol->version)
        return symbol->exported && !line->is_glob;
    return g_str_equal(line->version, symbol->version) ||
           fnmatch(line->version, symbol->version, 0) == 0;
}

static void raise_found(CuaList *list, CuaLine *line, CuaFound found)
{
    if (found <= line->found)
        return;
    line->found = found;
    list->missing -= found == CUA_FOUND_IN_MODULE && !line->excludes && !line->optional;
}

static void add_hit(Search *search, CuaLine *line, gboolean is_loose)
{
    gboolean is_debug = search->table->kind == CUA_TABLE_DEBUG;
    if (is_debug && !line->excludes && line->found == CUA_FOUND_IN_MODULE)
        return;
    if (!search->symbol) {
        CuaSymbol symbol;
        if (!cua_elf_read_symbol(search->elf, search->table, search->index, &symbol))
            return;
        search->symbol = cua_elf_keep_symbol(search->elf, search->table, search->index, &symbol);
    }
    if (!has_version(line, search->symbol) || cua_is_plt_label(search->symbol->name))
        return;
    if (search->symbol->data || cua_is_cold_part(search->symbol->name)) {
        raise_found(search->list, line,
                    search->symbol->data ? CUA_FOUND_DATA : CUA_FOUND_COLD_PART);
        return;
    }
    raise_found(search->list, line, is_debug ? CUA_FOUND_IN_DEBUG_FILE : CUA_FOUND_IN_MODULE);
    if (!is_loose)
        line->exact_in = search->list->searches;
    Hit hit = {line, search->symbol, is_loose};
    g_array_append_val(search->hits, hit);
}

static void look_up(Search *search, GHashTable *index, const char *text, gboolean is_loose)
{
    for (CuaKey *key = g_hash_table_lookup(index, text); key; key = key->next)
        add_hit(search, key->line, is_loose);
}

static void look_up_name(Search *search, const char *name, gboolean is_loose)
{
    guint start = cua_name_start(name);
    if (search->list->name_starts[start / 8] & 1 << start % 8)
        look_up(search, search->list->names, name, is_loose);
}

static const char *prefix_of(Search *search, const char *text, gsize size)
{
    return g_string_append_len(g_string_truncate(search->prefix, 0), text, (gssize)size)->str;
}

static gboolean glob_matches(const char *glob, const char *text, gsize prefix_size)
{
    glob += prefix_size;
    text += prefix_size;
    return g_str_equal(glob, "*") || fnmatch(glob, text, 0) == 0;
}

/* Only a glob that speaks of parameters sees them, or *Node* would match whatever takes a Node. */
static void try_globs(Search *search, const char *text, gboolean has_parameters)
{
    const GArray *sizes = search->list->glob_prefix_sizes;
    gsize length = sizes->len ? strlen(text) : 0;
    for (guint i = 0; i < sizes->len && g_array_index(sizes, gsize, i) <= length; i++) {
        gsize size = g_array_index(sizes, gsize, i);
        CuaKey *key = g_hash_table_lookup(search->list->globs, prefix_of(search, text, size));
        for (; key; key = key->next)
            if ((!has_parameters || strchr(key->pattern, '(')) &&
                glob_matches(key->pattern, text, size))
                add_hit(search, key->line, FALSE);
    }
}

/* A plain name also means the C++ functions of that name outside any namespace. They are mangled
 * as _Z or _ZL, the length and the name, so this needs no demangler. */
static void try_global_function(Search *search, const char *symbol)
{
    const char *name = symbol + 2 + (symbol[2] == 'L');
    gsize size = 0;
    for (; g_ascii_isdigit(*name) && size < G_MAXINT; name++)
        size = 10 * size + (*name - '0');
    if (size > 0 && strnlen(name, size) == size)
        look_up_name(search, prefix_of(search, name, size), strchr(name, '.') != NULL);
}

static CuaLanguage spell(Search *search, const char *symbol, CuaDemangleStyle style)
{
    CuaLanguage language = cua_demangle_into(search->form, symbol, style);
    cua_spelling_squeeze(search->form->str);
    return language;
}

/* Returns FALSE for a symbol that cannot have parameters. */
static gboolean try_bare_forms(Search *search, const char *symbol)
{
    CuaLanguage language = spell(search, symbol, CUA_DEMANGLE_BARE);
    if (language == CUA_LANGUAGE_NONE)
        return FALSE;
    gboolean is_clone = language == CUA_LANGUAGE_CXX && strchr(symbol, '.');
    do {
        look_up(search, search->list->spellings, search->form->str, is_clone);
        try_globs(search, search->form->str, FALSE);
    } while (cua_spelling_drop_templates(search->form->str));
    if (language == CUA_LANGUAGE_CXX)
        return TRUE;
    spell(search, symbol, CUA_DEMANGLE_VERBOSE);
    look_up(search, search->list->spellings, search->form->str, FALSE);
    return FALSE;
}

/* Whether c++filt spells it differently from nm: std::string and the three streams. */
static gboolean has_abbreviation(const char *symbol)
{
    for (const char *at = symbol; (at = strchr(at, 'S')); at++)
        if (at[1] && strchr("siod", at[1]))
            return TRUE;
    return FALSE;
}

/* `form` holds the demangled name, not yet squeezed. */
static void try_form(Search *search, gboolean is_loose)
{
    CuaList *list = search->list;
    if (g_hash_table_size(list->loose) > 0) {
        char *loose = g_string_assign(search->prefix, search->form->str)->str;
        cua_spelling_drop_const(loose);
        cua_spelling_squeeze(loose);
        look_up(search, list->loose, loose, TRUE);
    }
    cua_spelling_squeeze(search->form->str);
    look_up(search, list->spellings, search->form->str, is_loose);
    try_globs(search, search->form->str, TRUE);
}

static void try_full_forms(Search *search, const char *symbol)
{
    if (cua_demangle_into(search->form, symbol, CUA_DEMANGLE_FULL) == CUA_LANGUAGE_NONE)
        return;
    /* Only the name of a function template tells its result type. */
    gboolean may_have_result = strstr(search->form->str, ">(") != NULL;
    try_form(search, FALSE);
    if (has_abbreviation(symbol)) {
        cua_demangle_into(search->form, symbol, CUA_DEMANGLE_VERBOSE);
        try_form(search, FALSE);
    }
    if (may_have_result) {
        cua_demangle_into(search->form, symbol, CUA_DEMANGLE_NO_RESULT);
        try_form(search, TRUE);
    }
}

static gboolean is_worth_demangling(const CuaList *list, const char *symbol)
{
    if (list->demangles_all)
        return TRUE;
    for (guint i = 0; i < list->clues->len; i++)
        if (strstr(symbol, list->clues->pdata[i]))
            return TRUE;
    return FALSE;
}

static void try_cut_rows(Search *search, const char *name, guint64 address)
{
    CuaKey *key = g_hash_table_lookup(search->list->cut, GSIZE_TO_POINTER(address));
    for (; key; key = key->next) {
        if (!g_str_has_prefix(name, key->pattern)) {
            cua_demangle_into(search->form, name, CUA_DEMANGLE_FULL);
            if (!g_str_has_prefix(search->form->str, key->pattern))
                continue;
        }
        add_hit(search, key->line, FALSE);
    }
}

static void try_mangled(Search *search, const char *name)
{
    const CuaList *list = search->list;
    if (name[1] == 'Z')
        try_global_function(search, name);
    if (!is_worth_demangling(list, name))
        return;
    if ((!list->wants_bare || try_bare_forms(search, name)) && list->wants_parameters)
        try_full_forms(search, name);
}

static void search_table(Search *search, CuaTableKind kind)
{
    const CuaElfTable *table = search->table = cua_elf_table(search->elf, kind);
    gboolean has_globs = search->list->glob_prefix_sizes->len > 0;
    gboolean has_cut_rows = g_hash_table_size(search->list->cut) > 0;
    for (gsize i = 0; i < table->count; i++) {
        const Elf64_Sym *entry = &table->entries[i];
        const char *name = cua_table_name(table, i);
        if (entry->st_shndx == SHN_UNDEF || !*name)
            continue;
        search->index = i;
        search->symbol = NULL;
        look_up_name(search, name, FALSE);
        if (has_cut_rows)
            try_cut_rows(search, name, entry->st_value);
        if (!cua_entry_is_function(entry))
            continue;
        if (has_globs)
            try_globs(search, name, FALSE);
        if (cua_looks_mangled(name))
            try_mangled(search, name);
    }
}

static gboolean counts(const CuaList *list, const Hit *hit)
{
    return !hit->is_loose || hit->line->exact_in != list->searches;
}

/* Probes are places, so "*" and "!malloc" must not bring malloc back as __libc_malloc: a function
 * that is excluded by name is closed to globs under all its names. */
static void add_picks(const CuaList *list, const GArray *hits, GArray *picks)
{
    g_autoptr(GHashTable) symbols = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) addresses = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < hits->len; i++) {
        const Hit *hit = &g_array_index(hits, Hit, i);
        if (!hit->line->excludes || !counts(list, hit))
            continue;
        g_hash_table_add(symbols, (void *)hit->symbol);
        if (!hit->line->is_glob)
            g_hash_table_add(addresses, (void *)&hit->symbol->address);
    }
    for (guint i = 0; i < hits->len; i++) {
        const Hit *hit = &g_array_index(hits, Hit, i);
        if (!counts(list, hit) || g_hash_table_contains(symbols, hit->symbol) ||
            (hit->line->is_glob && g_hash_table_contains(addresses, &hit->symbol->address)))
            continue;
        CuaPick pick = {hit->symbol, hit->line->rank};
        g_array_append_val(picks, pick);
    }
}

static void pick_from(CuaList *list, CuaElf *elf, CuaTableKind first, CuaTableKind last,
                      GArray *picks)
{
    g_autoptr(GArray) hits = g_array_new(FALSE, FALSE, sizeof(Hit));
    g_autoptr(GString) form = g_string_new(NULL);
    g_autoptr(GString) prefix = g_string_new(NULL);
    Search search = {.list = list, .elf = elf, .hits = hits, .form = form, .prefix = prefix};
    list->searches++;
    for (CuaTableKind kind = first; kind <= last; kind++)
        search_table(&search, kind);
    add_picks(list, hits, picks);
}

void cua_list_pick(CuaList *list, CuaElf *elf, GArray *picks)
{
    if (list->lines->len > 0)
        pick_from(list, elf, CUA_TABLE_DYNAMIC, CUA_TABLE_STATIC, picks);
}

void cua_list_pick_debug(CuaList *list, CuaElf *elf, GArray *picks)
{
    if (list->missing > 0)
        pick_from(list, elf, CUA_TABLE_DEBUG, CUA_TABLE_DEBUG, picks);
}

void cua_list_unmatched(const CuaList *list, CuaHints *hints, CuaUnmatchedFunc *each, void *data)
{
    for (guint i = 0; i < list->lines->len; i++) {
        const CuaLine *line = list->lines->pdata[i];
        if (line->optional || line->found >= CUA_FOUND_IN_DEBUG_FILE)
            continue;
        if (line->found == CUA_FOUND_DATA) {
            each(line->text, "is data, not a function", "", data);
        } else if (line->found == CUA_FOUND_COLD_PART) {
            each(line->text, "is a part of another function, and is never called", "", data);
        } else {
            g_autofree char *hint =
                line->is_glob ? NULL : cua_hints_for_function(hints, line->text);
            each(line->text, "not found", hint ? hint : "", data);
        }
    }
}
