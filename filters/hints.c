#include "filters/hints.h"

#include <string.h>

#include "filters/demangle.h"
#include "filters/elf_private.h"
#include "filters/spelling.h"

enum { MAX_COMPARISONS = 3 * 1000 * 1000, MAX_EDITS = 3 };

/* A function under one of the names that somebody may have tried to type. */
typedef struct {
    const char *name;
    gsize size;
    CuaElf *elf;
    const CuaElfTable *table;
    gsize index;
} Candidate;

struct CuaHints {
    GPtrArray *modules;
    GArray *candidates;
    GStringChunk *strings;
    gsize comparisons;
};

CuaHints *cua_hints_new(GPtrArray *modules)
{
    CuaHints *hints = g_new0(CuaHints, 1);
    hints->modules = modules ? g_ptr_array_ref(modules) : g_ptr_array_new();
    hints->strings = g_string_chunk_new(1 << 14);
    return hints;
}

void cua_hints_free(CuaHints *hints)
{
    if (!hints)
        return;
    g_ptr_array_unref(hints->modules);
    g_clear_pointer(&hints->candidates, g_array_unref);
    g_string_chunk_free(hints->strings);
    g_free(hints);
}

/* Leaves the qualified name alone: no parameters, template arguments or blanks. */
static char *stem(char *name)
{
    cua_spelling_squeeze(name);
    cua_spelling_drop_templates(name);
    if (*name)
        name[1 + strcspn(name + 1, "(")] = '\0';
    return name;
}

static void add_candidates(CuaHints *hints, CuaElf *elf, CuaTableKind kind)
{
    const CuaElfTable *table = cua_elf_table(elf, kind);
    g_autoptr(GString) bare = g_string_new(NULL);
    for (gsize i = 0; i < table->count; i++) {
        const char *name = cua_table_name(table, i);
        if (table->entries[i].st_shndx == SHN_UNDEF || !cua_entry_is_function(&table->entries[i]) ||
            cua_is_cold_part(name))
            continue;
        Candidate candidate = {name, strlen(name), elf, table, i};
        g_array_append_val(hints->candidates, candidate);
        if (!cua_looks_mangled(name) || !cua_demangle_into(bare, name, CUA_DEMANGLE_BARE))
            continue;
        candidate.name = g_string_chunk_insert(hints->strings, stem(bare->str));
        candidate.size = strlen(candidate.name);
        g_array_append_val(hints->candidates, candidate);
    }
}

/* Whether `edits` insertions, deletions, replacements or swaps make them equal, in any case. */
static gboolean is_within(const char *a, const char *b, int edits)
{
    for (; *a && g_ascii_tolower(*a) == g_ascii_tolower(*b); a++)
        b++;
    if (!*a || !*b)
        return strnlen(*a ? a : b, edits + 1) <= (gsize)edits;
    if (edits-- == 0)
        return FALSE;
    return is_within(a + 1, b + 1, edits) || is_within(a + 1, b, edits) ||
           is_within(a, b + 1, edits) ||
           (a[0] == b[1] && a[1] == b[0] && is_within(a + 2, b + 2, edits));
}

/* Whether `name` is `typed` with a scope before it (ns::f) or a clone's mark after it (f.isra.0).
 */
static gboolean extends(const char *name, gsize size, const char *typed, gsize typed_size)
{
    if (size <= typed_size)
        return FALSE;
    const char *tail = name + size - typed_size;
    return (tail[-1] == ':' && memcmp(tail, typed, typed_size) == 0) ||
           (name[typed_size] == '.' && memcmp(name, typed, typed_size) == 0);
}

/* Lower is closer. Returns `best` unless `name` is closer than that. */
static int distance(const char *name, gsize size, const char *typed, gsize typed_size, int best)
{
    if (best > 1 && extends(name, size, typed, typed_size))
        return 1;
    gsize gap = MAX(size, typed_size) - MIN(size, typed_size);
    for (int edits = (best - 1) / 2; best > 0 && gap <= (gsize)edits; edits--) {
        if (!is_within(name, typed, edits))
            break;
        best = 2 * edits;
    }
    return best;
}

/* One more than the greatest distance that still counts as a slip. */
static int limit_for(gsize size)
{
    return 2 * (int)CLAMP(size / 4, 1, MAX_EDITS) + 1;
}

static char *describe(const Candidate *candidate, gboolean with_version)
{
    const char *name = cua_table_name(candidate->table, candidate->index);
    g_autofree char *shown = candidate->name == name ? g_strdup(name) : cua_demangle(name);
    CuaSymbol symbol;
    if (!with_version ||
        !cua_elf_read_symbol(candidate->elf, candidate->table, candidate->index, &symbol) ||
        !symbol.version)
        return g_steal_pointer(&shown);
    return g_strconcat(shown, symbol.default_version ? "@@" : "@", symbol.version, NULL);
}

char *cua_hints_for_function(CuaHints *hints, const char *text)
{
    if (!hints->candidates) {
        hints->candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
        for (CuaTableKind kind = 0; kind < CUA_TABLE_COUNT; kind++)
            for (guint i = 0; i < hints->modules->len; i++)
                add_candidates(hints, hints->modules->pdata[i], kind);
    }
    if (hints->comparisons > MAX_COMPARISONS)
        return g_strdup("");
    hints->comparisons += hints->candidates->len;

    g_autofree char *typed = stem(g_strndup(text, strcspn(text, "@")));
    gsize size = strlen(typed);
    int best = limit_for(size);
    const Candidate *closest = NULL;
    for (guint i = 0; i < hints->candidates->len && size > 0; i++) {
        const Candidate *candidate = &g_array_index(hints->candidates, Candidate, i);
        int found = distance(candidate->name, candidate->size, typed, size, best);
        if (found < best)
            closest = candidate;
        best = found;
    }
    /* A mangled name from another version of a library: the same function, other parameters. */
    g_autoptr(GString) bare = g_string_new(NULL);
    if (!closest && cua_looks_mangled(typed) && cua_demangle_into(bare, typed, CUA_DEMANGLE_BARE))
        return cua_hints_for_function(hints, bare->str);
    return closest ? describe(closest, strchr(text, '@') != NULL) : g_strdup("");
}

char *cua_hints_for_library(CuaHints *hints, const char *pattern)
{
    g_autofree char *typed = g_path_get_basename(pattern);
    gsize size = strcspn(typed, ".*");
    typed[size] = '\0';
    int best = limit_for(size);
    const char *closest = "";
    for (guint i = 0; i < hints->modules->len; i++) {
        const char *name = cua_elf_name(hints->modules->pdata[i]);
        gboolean lacks_lib = g_str_has_prefix(name, "lib") && !g_str_has_prefix(typed, "lib");
        const char *start = name + (lacks_lib ? strlen("lib") : 0);
        g_autofree char *base = g_strndup(start, strcspn(start, "."));
        int found = distance(base, strlen(base), typed, size, best);
        if (found < best)
            closest = name;
        best = found;
    }
    return g_strdup(closest);
}
