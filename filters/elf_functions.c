/* The whole lists of an ELF file's functions and imports, each built on first use. */
#include "filters/elf_private.h"

#include <string.h>

#include "filters/x86_64/machine.h"

/* Of several names for one address, the one that people know comes first. */
static int compare_symbols(const void *left, const void *right)
{
    const CuaSymbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return cua_symbol_compare_aliases(a, b);
}

int cua_symbol_compare_aliases(const CuaSymbol *a, const CuaSymbol *b)
{
    if (a->exported != b->exported)
        return b->exported - a->exported;
    if (a->default_version != b->default_version)
        return b->default_version - a->default_version;
    int underscores = (int)strspn(a->name, "_") - (int)strspn(b->name, "_");
    if (underscores != 0)
        return underscores;
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : g_strcmp0(a->version, b->version);
}

gboolean cua_is_plt_label(const char *name)
{
    return strstr(name, "$plt") != NULL;
}

gboolean cua_is_cold_part(const char *name)
{
    for (const char *part = name; (part = strstr(part, ".cold"));) {
        part += strlen(".cold");
        if (part[strspn(part, ".0123456789")] == '\0')
            return TRUE;
    }
    return FALSE;
}

static void add_functions(CuaElf *elf, CuaTableKind kind, GArray *functions)
{
    const CuaElfTable *table = cua_elf_table(elf, kind);
    for (gsize i = 0; i < table->count; i++) {
        CuaSymbol symbol;
        if (cua_entry_is_function(&table->entries[i]) &&
            cua_elf_read_symbol(elf, table, i, &symbol))
            g_array_append_val(functions, symbol);
    }
}

static void sort_without_repeats(GArray *functions)
{
    g_array_sort(functions, compare_symbols);
    CuaSymbol *all = (CuaSymbol *)(void *)functions->data;
    guint count = 0;
    for (guint i = 0; i < functions->len; i++) {
        if (count == 0 || compare_symbols(&all[count - 1], &all[i]) != 0)
            all[count++] = all[i];
    }
    g_array_set_size(functions, count);
}

static const void *items_of(const GArray *array, gsize *count)
{
    *count = array->len;
    return array->data;
}

const CuaSymbol *cua_elf_functions(CuaElf *elf, gsize *count)
{
    if (!elf->functions) {
        elf->functions = g_array_new(FALSE, FALSE, sizeof(CuaSymbol));
        add_functions(elf, CUA_TABLE_DYNAMIC, elf->functions);
        add_functions(elf, CUA_TABLE_STATIC, elf->functions);
        sort_without_repeats(elf->functions);
    }
    return items_of(elf->functions, count);
}

/* A function of unknown size holds its first byte. */
static guint64 end_of(const CuaSymbol *function)
{
    return function->address + MAX(function->size, 1);
}

/* Of two functions that hold an address: the innermost, by its best name. */
static gboolean is_better(const CuaSymbol *a, const CuaSymbol *b)
{
    return a->address != b->address ? a->address > b->address : compare_symbols(a, b) < 0;
}

static const CuaSymbol *scan_for(CuaElf *elf, guint64 address)
{
    const CuaSymbol *found = NULL;
    for (CuaTableKind kind = CUA_TABLE_DYNAMIC; kind <= CUA_TABLE_STATIC; kind++) {
        const CuaElfTable *table = cua_elf_table(elf, kind);
        for (gsize i = 0; i < table->count; i++) {
            const Elf64_Sym *entry = &table->entries[i];
            CuaSymbol symbol;
            if (address - entry->st_value < MAX(entry->st_size, 1) &&
                cua_entry_is_function(entry) && cua_elf_read_symbol(elf, table, i, &symbol) &&
                (!found || is_better(&symbol, found)))
                found = cua_elf_keep_symbol(elf, table, i, &symbol);
        }
    }
    return found;
}

const CuaSymbol *cua_elf_function_at(CuaElf *elf, guint64 address)
{
    /* Sorting costs about a hundred scans, and most files are asked about only a few stacks. */
    enum { MOST_SCANS = 64 };
    if (!elf->functions && elf->scans++ < MOST_SCANS)
        return scan_for(elf, address);
    gsize count;
    const CuaSymbol *functions = cua_elf_functions(elf, &count);
    if (!elf->reach) {
        elf->reach = g_new(guint64, count);
        for (gsize i = 0; i < count; i++)
            elf->reach[i] = MAX(end_of(&functions[i]), i > 0 ? elf->reach[i - 1] : 0);
    }
    const CuaSymbol *found = NULL;
    for (gsize i = cua_symbols_count_below(functions, count, address + 1);
         i-- > 0 && elf->reach[i] > address;) {
        if (found && functions[i].address != found->address)
            break;
        if (address < end_of(&functions[i]))
            found = &functions[i];
    }
    return found;
}

/* A library that was linked without its dependencies does not know the types of its imports. The
 * weak ones among those are the C runtime's hooks, such as __gmon_start__. */
static gboolean may_be_function(const Elf64_Sym *entry)
{
    return cua_entry_is_function(entry) ||
           (entry->st_shndx == SHN_UNDEF &&
            entry->st_info == ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE));
}

static void add_imports(CuaElf *elf, gint64 table_tag, gint64 size_tag, gsize first, guint32 type)
{
    /* GNU ld's hash table of a file without exports does not tell the size of .dynsym. */
    gsize entry_count, room;
    const Elf64_Sym *entries =
        cua_elf_array_at(elf, cua_elf_tag(elf, DT_SYMTAB), sizeof *entries, &entry_count);
    const Elf64_Rela *relocations =
        cua_elf_array_at(elf, cua_elf_tag(elf, table_tag), sizeof *relocations, &room);
    gsize count = cua_elf_tag(elf, size_tag) / sizeof *relocations;
    for (gsize i = first; i < MIN(count, room); i++) {
        gsize index = ELF64_R_SYM(relocations[i].r_info);
        if (ELF64_R_TYPE(relocations[i].r_info) != type || index >= entry_count)
            continue;
        CuaImport import = {
            .name = cua_strings_at(&elf->dynamic_strings, entries[index].st_name),
            .version = cua_elf_version_of(elf, index),
            .slot = relocations[i].r_offset,
            .by_plt = type == CUA_ELF_JUMP_SLOT,
        };
        if (*import.name && (import.by_plt || may_be_function(&entries[index])))
            g_array_append_val(elf->imports, import);
    }
}

const CuaImport *cua_elf_imports(CuaElf *elf, gsize *count)
{
    if (!elf->imports) {
        elf->imports = g_array_new(FALSE, FALSE, sizeof(CuaImport));
        add_imports(elf, DT_JMPREL, DT_PLTRELSZ, 0, CUA_ELF_JUMP_SLOT);
        /* The relative relocations come first, and are nearly all there is. */
        add_imports(elf, DT_RELA, DT_RELASZ, cua_elf_tag(elf, DT_RELACOUNT), CUA_ELF_GLOB_DAT);
    }
    return items_of(elf->imports, count);
}
