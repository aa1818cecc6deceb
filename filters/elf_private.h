/* The inside of a CuaElf, for this folder alone: raw symbol tables, walked in place.
 *
 * Picking runs for every library of every traced program, so it reads the mapped tables directly
 * and makes a CuaSymbol only of an entry whose name is wanted. */
#pragma once
#include "filters/elf.h"

typedef enum {
    CUA_TABLE_DYNAMIC, /* .dynsym */
    CUA_TABLE_STATIC,  /* .symtab */
    CUA_TABLE_DEBUG,   /* .symtab of the separate debug file */
    CUA_TABLE_COUNT,
} CuaTableKind;

typedef struct {
    const char *text; /* ends in a NUL */
    gsize size;
} CuaElfStrings;

typedef struct {
    CuaTableKind kind;
    gboolean loaded;
    const Elf64_Sym *entries;
    gsize count;
    CuaElfStrings names;
} CuaElfTable;

/* The parts of a DT_GNU_HASH table. */
typedef struct {
    const guint32 *buckets, *chains;
    guint32 bucket_count, first_symbol;
    gsize chain_count;
} CuaGnuHash;

/* The parts of a DT_HASH table, which has a link for each entry of .dynsym. */
typedef struct {
    const guint32 *buckets, *links;
    guint32 bucket_count, link_count;
} CuaSysvHash;

struct CuaElf {
    guint serial; /* unlike the pointer, never used again for another file */
    Elf *handle;
    GBytes *bytes; /* NULL if libelf mapped the file */
    const guint8 *image;
    gsize image_size;
    const Elf64_Phdr *segments;
    gsize segment_count;
    const Elf64_Dyn *dynamic;
    gsize dynamic_count;
    CuaElfStrings dynamic_strings;
    char *path, *root, *build_id;
    const char *name, *interpreter;

    CuaElfTable tables[CUA_TABLE_COUNT];
    CuaGnuHash hash;
    CuaSysvHash sysv_hash;               /* only in want of the other */
    const Elf64_Versym *version_indexes; /* by entry of .dynsym */
    gsize version_index_count;
    GPtrArray *version_names; /* by version index */
    CuaElf *debug_file;
    GHashTable *kept; /* Elf64_Sym * to CuaSymbol * */
    GArray *functions, *imports;
    guint scans;    /* for an address, made while `functions` was not built */
    guint64 *reach; /* for each function, the furthest end of it and of those before it */
};

/* The aligned array at `address`, or NULL; `count` gets how many items fit in its segment. */
const void *cua_elf_array_at(const CuaElf *elf, guint64 address, gsize item_size, gsize *count);
gboolean cua_elf_is_code(const CuaElf *elf, guint64 address);
/* The separate debug file with the same build id, or NULL. */
CuaElf *cua_elf_open_debug_file(const CuaElf *elf);

/* Empty if the file has no such table. */
const CuaElfTable *cua_elf_table(CuaElf *elf, CuaTableKind kind);
/* Fills `symbol`, unless the entry defines nothing or repeats one of .dynsym. */
gboolean cua_elf_read_symbol(CuaElf *elf, const CuaElfTable *table, gsize index, CuaSymbol *symbol);
/* A lasting copy of what cua_elf_read_symbol() read. */
const CuaSymbol *cua_elf_keep_symbol(CuaElf *elf, const CuaElfTable *table, gsize index,
                                     const CuaSymbol *symbol);
/* Orders the names of one address: exports, default versions and few underscores first. */
int cua_symbol_compare_aliases(const CuaSymbol *a, const CuaSymbol *b);
/* Whether it is the label that mold gives to a PLT entry, which a glob must not take for an API. */
gboolean cua_is_plt_label(const char *name);
/* The version that entry `index` of .dynsym defines or needs, or NULL. */
const char *cua_elf_version_of(CuaElf *elf, gsize index);

static inline const char *cua_strings_at(const CuaElfStrings *strings, guint64 offset)
{
    return offset < strings->size ? strings->text + offset : "";
}

static inline const char *cua_table_name(const CuaElfTable *table, gsize index)
{
    return cua_strings_at(&table->names, table->entries[index].st_name);
}

static inline gboolean cua_entry_is_function(const Elf64_Sym *entry)
{
    int type = ELF64_ST_TYPE(entry->st_info);
    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

/* Drops what follows the last NUL, so that no string runs off the end. */
static inline CuaElfStrings cua_strings_of(const char *text, gsize size)
{
    while (size > 0 && text[size - 1] != '\0')
        size--;
    return (CuaElfStrings){text, size};
}
