/* Finds the symbol tables of an ELF file and reads single entries.
 *
 * .dynsym and its versions are reached through the dynamic section, which every loadable file has,
 * with or without section headers. */
#include "filters/elf_private.h"

#include <gelf.h>
#include <string.h>

enum { VERSION_INDEX_MASK = 0x7fff, VERSION_HIDDEN = 0x8000 };

static void load_gnu_hash(CuaElf *elf)
{
    enum { BUCKET_COUNT, FIRST_SYMBOL, BLOOM_COUNT, BLOOM_SHIFT, HEADER_WORDS };
    gsize count;
    const guint32 *words = cua_elf_array_at(elf, cua_elf_tag(elf, DT_GNU_HASH), 4, &count);
    if (count < HEADER_WORDS || words[BUCKET_COUNT] == 0)
        return;
    gsize buckets = HEADER_WORDS + 2 * (gsize)words[BLOOM_COUNT];
    gsize chains = buckets + words[BUCKET_COUNT];
    if (chains <= count)
        elf->hash = (CuaGnuHash){words + buckets, words + chains, words[BUCKET_COUNT],
                                 words[FIRST_SYMBOL], count - chains};
}

static void load_sysv_hash(CuaElf *elf)
{
    enum { BUCKET_COUNT, LINK_COUNT, HEADER_WORDS };
    gsize count;
    const guint32 *words = cua_elf_array_at(elf, cua_elf_tag(elf, DT_HASH), 4, &count);
    if (count < HEADER_WORDS || words[BUCKET_COUNT] == 0)
        return;
    gsize links = HEADER_WORDS + (gsize)words[BUCKET_COUNT];
    if (links + words[LINK_COUNT] <= count)
        elf->sysv_hash = (CuaSysvHash){words + HEADER_WORDS, words + links, words[BUCKET_COUNT],
                                       words[LINK_COUNT]};
}

/* The dynamic section does not state the size of .dynsym, but either hash table implies it. */
static gsize count_dynamic_symbols(const CuaElf *elf)
{
    const CuaGnuHash *hash = &elf->hash;
    if (!hash->buckets)
        return elf->sysv_hash.link_count;
    /* Chains lie in the order of their buckets. */
    guint32 bucket = hash->bucket_count - 1;
    while (bucket > 0 && hash->buckets[bucket] == 0)
        bucket--;
    if (hash->buckets[bucket] < hash->first_symbol || hash->buckets[bucket] == 0)
        return hash->first_symbol;
    gsize link = hash->buckets[bucket] - hash->first_symbol;
    while (link < hash->chain_count && !(hash->chains[link] & 1))
        link++;
    return hash->first_symbol + MIN(link + 1, hash->chain_count);
}

static void load_dynamic_table(CuaElf *elf, CuaElfTable *table)
{
    load_gnu_hash(elf);
    if (!elf->hash.buckets)
        load_sysv_hash(elf);
    gsize room;
    table->entries = cua_elf_array_at(elf, cua_elf_tag(elf, DT_SYMTAB), sizeof(Elf64_Sym), &room);
    gsize count = count_dynamic_symbols(elf);
    table->count = MIN(count, room);
    table->names = elf->dynamic_strings;
}

static void load_static_table(Elf *handle, CuaElfTable *table)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(handle, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB ||
            header.sh_offset % _Alignof(Elf64_Sym))
            continue;
        const Elf_Data *entries = elf_getdata(section, NULL);
        const Elf_Data *names = elf_getdata(elf_getscn(handle, header.sh_link), NULL);
        if (!entries || !entries->d_buf || entries->d_type != ELF_T_SYM || !names || !names->d_buf)
            continue;
        table->entries = entries->d_buf;
        table->count = entries->d_size / sizeof(Elf64_Sym);
        table->names = cua_strings_of(names->d_buf, names->d_size);
        return;
    }
}

const CuaElfTable *cua_elf_table(CuaElf *elf, CuaTableKind kind)
{
    CuaElfTable *table = &elf->tables[kind];
    if (table->loaded)
        return table;
    table->loaded = TRUE;
    table->kind = kind;
    if (kind == CUA_TABLE_DYNAMIC)
        load_dynamic_table(elf, table);
    else if (kind == CUA_TABLE_STATIC)
        load_static_table(elf->handle, table);
    else if ((elf->debug_file = cua_elf_open_debug_file(elf)))
        load_static_table(elf->debug_file->handle, table);
    return table;
}

gboolean cua_elf_is_stripped(CuaElf *elf)
{
    return !cua_elf_table(elf, CUA_TABLE_STATIC)->count &&
           !cua_elf_table(elf, CUA_TABLE_DEBUG)->count;
}

const Elf64_Sym *cua_elf_dynamic_entries(CuaElf *elf, gsize *count)
{
    const CuaElfTable *table = cua_elf_table(elf, CUA_TABLE_DYNAMIC);
    *count = table->count;
    return table->entries;
}

static gboolean copy_from(const CuaElf *elf, guint64 address, void *record, gsize size)
{
    gsize room;
    const void *bytes = cua_elf_array_at(elf, address, 1, &room);
    if (room < size)
        return FALSE;
    memcpy(record, bytes, size);
    return TRUE;
}

static void name_version(CuaElf *elf, guint index, guint32 name)
{
    index &= VERSION_INDEX_MASK;
    if (index >= elf->version_names->len)
        g_ptr_array_set_size(elf->version_names, (int)index + 1);
    elf->version_names->pdata[index] = (char *)cua_strings_at(&elf->dynamic_strings, name);
}

static void load_defined_versions(CuaElf *elf)
{
    Elf64_Verdef version;
    Elf64_Verdaux name;
    for (guint64 at = cua_elf_tag(elf, DT_VERDEF); copy_from(elf, at, &version, sizeof version);
         at += version.vd_next) {
        if (copy_from(elf, at + version.vd_aux, &name, sizeof name))
            name_version(elf, version.vd_ndx, name.vda_name);
        if (version.vd_next == 0)
            break;
    }
}

static void load_needed_versions(CuaElf *elf)
{
    Elf64_Verneed file;
    Elf64_Vernaux version;
    guint left = VERSION_INDEX_MASK; /* damaged lists may share their tails */
    for (guint64 at = cua_elf_tag(elf, DT_VERNEED); copy_from(elf, at, &file, sizeof file);
         at += file.vn_next) {
        for (guint64 link = at + file.vn_aux;
             left && copy_from(elf, link, &version, sizeof version); link += version.vna_next) {
            left--;
            name_version(elf, version.vna_other, version.vna_name);
            if (version.vna_next == 0)
                break;
        }
        if (file.vn_next == 0)
            break;
    }
}

static guint version_index_of(CuaElf *elf, gsize index)
{
    if (!elf->version_names) {
        elf->version_names = g_ptr_array_new();
        elf->version_indexes = cua_elf_array_at(elf, cua_elf_tag(elf, DT_VERSYM),
                                                sizeof(Elf64_Versym), &elf->version_index_count);
        load_defined_versions(elf);
        load_needed_versions(elf);
    }
    return index < elf->version_index_count ? elf->version_indexes[index] : VER_NDX_GLOBAL;
}

const char *cua_elf_version_of(CuaElf *elf, gsize index)
{
    guint version = version_index_of(elf, index) & VERSION_INDEX_MASK;
    if (version <= VER_NDX_GLOBAL || version >= elf->version_names->len)
        return NULL;
    return elf->version_names->pdata[version];
}

/* The entries of a table that may have a certain name: one hash chain, or else all of them. */
typedef struct {
    gsize index;
    gsize left;           /* at most; a damaged chain may be a ring */
    const guint32 *links; /* NULL if the entries lie in a row */
} Candidates;

static Candidates gnu_chain(const CuaGnuHash *hash, gsize count, const char *name)
{
    guint32 code = 5381;
    for (const guchar *c = (const guchar *)name; *c; c++)
        code = code * 33 + *c;
    gsize first = hash->buckets[code % hash->bucket_count], last = first;
    if (first == 0 || first < hash->first_symbol)
        return (Candidates){0};
    while (last < count && !(hash->chains[last - hash->first_symbol] & 1))
        last++;
    return (Candidates){first, last + 1 - first, NULL};
}

static Candidates candidates(const CuaElf *elf, const CuaElfTable *table, const char *name)
{
    const CuaSysvHash *sysv = &elf->sysv_hash;
    if (table->kind != CUA_TABLE_DYNAMIC || table->count == 0)
        return (Candidates){1, table->count, NULL};
    if (elf->hash.buckets)
        return gnu_chain(&elf->hash, table->count, name);
    return (Candidates){sysv->buckets[elf_hash(name) % sysv->bucket_count], table->count,
                        sysv->links};
}

/* Returns an index, or STN_UNDEF after the last. */
static gsize next_candidate(Candidates *rest, const CuaElfTable *table)
{
    gsize index = rest->index;
    if (rest->left == 0 || index >= table->count)
        return STN_UNDEF;
    rest->left--;
    rest->index = rest->links ? rest->links[index] : index + 1;
    return index;
}

static gboolean is_exported(CuaElf *elf, const char *name, guint64 address)
{
    const CuaElfTable *table = cua_elf_table(elf, CUA_TABLE_DYNAMIC);
    Candidates rest = candidates(elf, table, name);
    for (gsize i; (i = next_candidate(&rest, table));)
        if (table->entries[i].st_value == address && g_str_equal(cua_table_name(table, i), name))
            return TRUE;
    return FALSE;
}

gboolean cua_elf_read_symbol(CuaElf *elf, const CuaElfTable *table, gsize index, CuaSymbol *symbol)
{
    const Elf64_Sym *entry = &table->entries[index];
    const char *name = cua_table_name(table, index);
    int type = ELF64_ST_TYPE(entry->st_info);
    int binding = ELF64_ST_BIND(entry->st_info);
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS || type == STT_SECTION || !*name)
        return FALSE;
    gboolean is_dynamic = table->kind == CUA_TABLE_DYNAMIC;
    /* Outside .dynsym, the linker spells versioned exports as name@VERSION. */
    if (!is_dynamic && (strchr(name, '@') || is_exported(elf, name, entry->st_value)))
        return FALSE;

    gboolean is_function = cua_entry_is_function(entry);
    gboolean untyped = type == STT_NOTYPE && cua_elf_is_code(elf, entry->st_value);
    *symbol = (CuaSymbol){
        .name = name,
        .version = is_dynamic ? cua_elf_version_of(elf, index) : NULL,
        .address = entry->st_value,
        .size = entry->st_size,
        .exported = is_dynamic && binding != STB_LOCAL,
        .default_version = !is_dynamic || !(version_index_of(elf, index) & VERSION_HIDDEN),
        .weak = binding == STB_WEAK,
        .indirect = type == STT_GNU_IFUNC,
        .untyped = untyped,
        .data = !is_function && !untyped,
    };
    return TRUE;
}

const CuaSymbol *cua_elf_keep_symbol(CuaElf *elf, const CuaElfTable *table, gsize index,
                                     const CuaSymbol *symbol)
{
    if (!elf->kept)
        elf->kept = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    void *entry = (void *)&table->entries[index];
    CuaSymbol *kept = g_hash_table_lookup(elf->kept, entry);
    if (!kept) {
        kept = g_memdup2(symbol, sizeof *symbol);
        g_hash_table_insert(elf->kept, entry, kept);
    }
    return kept;
}

static const CuaSymbol *find_in(CuaElf *elf, CuaTableKind kind, const char *name)
{
    const CuaElfTable *table = cua_elf_table(elf, kind);
    const CuaSymbol *found = NULL;
    Candidates rest = candidates(elf, table, name);
    for (gsize i; (i = next_candidate(&rest, table));) {
        CuaSymbol symbol;
        if (!g_str_equal(cua_table_name(table, i), name) ||
            !cua_elf_read_symbol(elf, table, i, &symbol))
            continue;
        found = cua_elf_keep_symbol(elf, table, i, &symbol);
        if (symbol.default_version)
            break;
    }
    return found;
}

const CuaSymbol *cua_elf_find_export(CuaElf *elf, const char *name)
{
    return find_in(elf, CUA_TABLE_DYNAMIC, name);
}

const CuaSymbol *cua_elf_find(CuaElf *elf, const char *name)
{
    const CuaSymbol *found = cua_elf_find_export(elf, name);
    return found ? found : find_in(elf, CUA_TABLE_STATIC, name);
}
