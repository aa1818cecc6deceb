/* Finds symbols through the loader's list of libraries and their hash tables. dlsym would clear
 * dlerror(), take the loader's lock and sometimes allocate. */
#include "preload/symbols.h"

#include <link.h>

#include "preload/bytes.h"
#include "preload/guest.h"

enum { HIDDEN_VERSION = 0x8000 };

/* The start of a DT_GNU_HASH table; buckets and chains follow the Bloom filter. */
typedef struct {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words; /* a power of two */
    uint32_t filter_shift;
    ElfW(Addr) filter[];
} GnuHash;

typedef struct {
    const ElfW(Sym) * symbols;
    const char *strings;
    const ElfW(Half) * versions;
    const GnuHash *gnu_hash;
    const uint32_t *sysv_hash;
} Tables;

static Tables tables_of(const struct link_map *map)
{
    Tables tables = {0};
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader adds the bias in place, except in a read-only section like the vDSO's. */
        ElfW(Addr) value = entry->d_un.d_ptr;
        const void *address = (const void *)(value < map->l_addr ? value + map->l_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.strings = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hash = address;
    }
    return tables;
}

static bool defines(const Tables *tables, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF &&
           !(tables->versions && (tables->versions[index] & HIDDEN_VERSION)) &&
           strcmp(tables->strings + symbol->st_name, name) == 0;
}

static const ElfW(Sym) * find_by_gnu_hash(const Tables *tables, const char *name)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const GnuHash *table = tables->gnu_hash;
    /* The loader has just used the filter, so it spares most libraries two cache misses. */
    enum { BITS = 8 * sizeof *table->filter };
    ElfW(Addr) word = table->filter[hash / BITS & (table->filter_words - 1)];
    if (!(word >> hash % BITS & word >> (hash >> table->filter_shift) % BITS & 1))
        return NULL;

    uint32_t bucket_count = table->bucket_count, first = table->first_symbol;
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    for (uint32_t index = buckets[hash % bucket_count]; index; index++) {
        uint32_t link = buckets[bucket_count + index - first];
        if ((link | 1) == (hash | 1) && defines(tables, index, name))
            return &tables->symbols[index];
        if (link & 1)
            break;
    }
    return NULL;
}

static const ElfW(Sym) * find_in(const struct link_map *map, const char *name)
{
    Tables tables = tables_of(map);
    if (!tables.symbols || !tables.strings)
        return NULL;
    if (tables.gnu_hash)
        return tables.gnu_hash->bucket_count ? find_by_gnu_hash(&tables, name) : NULL;
    for (uint32_t index = 1; tables.sysv_hash && index < tables.sysv_hash[1]; index++)
        if (defines(&tables, index, name))
            return &tables.symbols[index];
    return NULL;
}

static void *address_in(const struct link_map *map, const char *name, size_t *size)
{
    const ElfW(Sym) *symbol = find_in(map, name);
    if (!symbol)
        return NULL;
    if (size)
        *size = symbol->st_size;
    void *address = (void *)(map->l_addr + symbol->st_value);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)() : address;
}

static bool is_vdso(const struct link_map *map)
{
    return cua_after_prefix(map->l_name, "linux-vdso") != NULL;
}

static void *search_from(const struct link_map *map, const char *name)
{
    for (; map; map = map->l_next) {
        void *address = is_vdso(map) ? NULL : address_in(map, name, NULL);
        if (address)
            return address;
    }
    return NULL;
}

void *cua_first_symbol(const char *name)
{
    return search_from(_r_debug.r_map, name);
}

static struct link_map *own_map(void)
{
    struct link_map *map = _r_debug.r_map;
    while (map && map->l_ld != _DYNAMIC)
        map = map->l_next;
    return map;
}

void cua_rename_guest(const char *name)
{
    struct link_map *map = own_map();
    if (map) /* a preloaded library is never unloaded, so its name is never freed */
        map->l_name = (char *)name;
}

void *cua_next_symbol(const char *name)
{
    const struct link_map *map = own_map();
    void *address = map ? search_from(map->l_next, name) : NULL;
    /* libc lies before us if it is preloaded too. */
    return address ? address : cua_libc_symbol(name, NULL);
}

void *cua_libc_symbol(const char *name, size_t *size)
{
    static const struct link_map *libc;
    for (const struct link_map *map = _r_debug.r_map; map && !libc; map = map->l_next) {
        size_t length = strlen(map->l_name), tail = strlen("libc.so.6");
        if (length >= tail && strcmp(map->l_name + length - tail, "libc.so.6") == 0)
            libc = map;
    }
    return libc ? address_in(libc, name, size) : NULL;
}

void *cua_kernel_symbol(const char *name)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (is_vdso(map))
            return address_in(map, name, NULL);
    return NULL;
}
