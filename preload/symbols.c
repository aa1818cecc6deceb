/* Finds symbols through the loader's list of libraries and their hash tables. dlsym would clear
 * dlerror(), take the loader's lock and sometimes allocate. */
#include "preload/symbols.h"

#include <fcntl.h>
#include <link.h>
#include <sys/syscall.h>

#include "preload/bytes.h"
#include "preload/guest.h"
#include "preload/machine.h"

/* So that its address can be tested: that is NULL until the guest is relocated. */
#pragma weak _r_debug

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

static const void *table_at(const struct link_map *map, const ElfW(Dyn) * entry)
{
    /* The loader adds the bias in place, except in a read-only section like the vDSO's. */
    ElfW(Addr) value = entry->d_un.d_ptr;
    return (const void *)(value < map->l_addr ? value + map->l_addr : value);
}

/* The loader has used the filter too, so it spares most libraries a few cache misses. */
static bool may_have(const GnuHash *table, uint32_t hash)
{
    enum { BITS = 8 * sizeof *table->filter };
    if (!table->bucket_count)
        return false;
    ElfW(Addr) word = table->filter[hash / BITS & (table->filter_words - 1)];
    return word >> hash % BITS & word >> (hash >> table->filter_shift) % BITS & 1;
}

/* Returns false as soon as it is clear that the library has no symbol with this hash. */
static bool find_tables(const struct link_map *map, uint32_t hash, Tables *tables)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            tables->symbols = table_at(map, entry);
        else if (entry->d_tag == DT_STRTAB)
            tables->strings = table_at(map, entry);
        else if (entry->d_tag == DT_VERSYM)
            tables->versions = table_at(map, entry);
        else if (entry->d_tag == DT_HASH)
            tables->sysv_hash = table_at(map, entry);
        else if (entry->d_tag == DT_GNU_HASH)
            tables->gnu_hash = table_at(map, entry);
        if (entry->d_tag == DT_GNU_HASH && !may_have(tables->gnu_hash, hash))
            return false;
    }
    return tables->symbols && tables->strings;
}

static bool defines(const Tables *tables, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF &&
           !(tables->versions && (tables->versions[index] & HIDDEN_VERSION)) &&
           strcmp(tables->strings + symbol->st_name, name) == 0;
}

static const ElfW(Sym) * find_by_gnu_hash(const Tables *tables, const char *name, uint32_t hash)
{
    const GnuHash *table = tables->gnu_hash;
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
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    Tables tables = {0};
    if (!find_tables(map, hash, &tables))
        return NULL;
    if (tables.gnu_hash)
        return find_by_gnu_hash(&tables, name, hash);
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

static const ElfW(Ehdr) * loader_header(void)
{
    long file = CUA_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/auxv", O_RDONLY | O_CLOEXEC);
    ElfW(auxv_t) entry = {0};
    while (entry.a_type != AT_BASE && CUA_SYSCALL(SYS_read, file, &entry, sizeof entry) > 0)
        continue;
    CUA_SYSCALL(SYS_close, file);
    return entry.a_type == AT_BASE ? (const void *)entry.a_un.a_val : NULL;
}

static __attribute__((noinline, cold)) struct link_map *first_map_before_relocation(void)
{
    const ElfW(Ehdr) *header = loader_header();
    struct link_map loader = {.l_addr = (uintptr_t)header};
    for (size_t i = 0; header && i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(loader.l_addr + header->e_phoff) + i;
        if (segment->p_type == PT_DYNAMIC)
            loader.l_ld = (void *)(loader.l_addr + segment->p_vaddr);
    }
    const struct r_debug *debug = address_in(&loader, "_r_debug", NULL);
    return debug ? debug->r_map : NULL;
}

static struct link_map *first_map(void)
{
    return &_r_debug ? _r_debug.r_map : first_map_before_relocation();
}

static bool is_vdso(const struct link_map *map)
{
    return cua_after_prefix(map->l_name, "linux-vdso") != NULL;
}

static void *search_from(const struct link_map *map, const char *name)
{
    for (; map; map = map->l_next) {
        void *address = address_in(map, name, NULL);
        if (address && !is_vdso(map))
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
    struct link_map *map = first_map();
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

static const struct link_map *libc_map(void)
{
    static const struct link_map *libc;
    for (const struct link_map *map = first_map(); map && !libc; map = map->l_next) {
        size_t length = strlen(map->l_name), tail = strlen("libc.so.6");
        if (length >= tail && strcmp(map->l_name + length - tail, "libc.so.6") == 0)
            libc = map;
    }
    return libc;
}

void *cua_libc_symbol(const char *name, size_t *size)
{
    return libc_map() ? address_in(libc_map(), name, size) : NULL;
}

/* Looks at four bytes at a time, of which a filter rejects nearly all. */
static bool names_contain(const char *names, size_t size, const CuaNamePart *parts, size_t count)
{
    enum { FILTER_SHIFT = 22 };
    const uint32_t scatter = 0x9e3779b1;
    bool filter[1 << (32 - FILTER_SHIFT)] = {0};
    for (size_t i = 0; i < count; i++)
        filter[parts[i].word * scatter >> FILTER_SHIFT] = true;
    for (size_t at = 0; at + sizeof *parts <= size; at++) {
        uint32_t word;
        __builtin_memcpy(&word, names + at, sizeof word);
        if (!filter[word * scatter >> FILTER_SHIFT])
            continue;
        for (size_t i = 0; i < count; i++)
            if (word == parts[i].word)
                return true;
    }
    return false;
}

bool cua_symbols_may_contain(const CuaNamePart *parts, size_t count, size_t most_bytes)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        if (map == libc_map() || map->l_ld == _DYNAMIC || is_vdso(map) ||
            (map->l_addr == _r_debug.r_ldbase && map != _r_debug.r_map))
            continue;
        const char *names = NULL;
        size_t size = 0;
        for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_STRTAB)
                names = table_at(map, entry);
            else if (entry->d_tag == DT_STRSZ)
                size = entry->d_un.d_val;
        }
        if (!names || size > most_bytes || names_contain(names, size, parts, count))
            return true;
        most_bytes -= size;
    }
    return false;
}

void *cua_kernel_symbol(const char *name)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (is_vdso(map))
            return address_in(map, name, NULL);
    return NULL;
}
