/* One ELF file, as far as probes need it: its identity, functions and imports.
 *
 * Addresses are the file's own; a process adds its load bias. Tables are read on first use, so
 * opening a file that nothing selects costs little. Nothing in the file is trusted. Every pointer
 * that is handed out stays valid for the life of the CuaElf. */
#pragma once
#include <glib.h>
#include <libelf.h>

typedef struct CuaElf CuaElf;

typedef struct {
    const char *name;    /* mangled, without a version */
    const char *version; /* NULL if it has none */
    guint64 address;
    guint64 size;
    guint exported : 1;
    guint default_version : 1;
    guint weak : 1;
    guint indirect : 1; /* an IFUNC: the address is that of its resolver */
    guint untyped : 1;  /* a label in code that is not declared a function */
    guint data : 1;     /* no code at all */
} CuaSymbol;

typedef struct {
    const char *name;
    const char *version;
    guint64 slot;    /* the GOT slot that calls go through */
    gboolean by_plt; /* a JUMP_SLOT, not a GLOB_DAT */
} CuaImport;

/* `root` is the folder that the file's process sees as "/", where debug files are looked up; NULL
 * for our own. `path` is the name under that root. Fails for anything but our own machine's ELF. */
CuaElf *cua_elf_open(const char *path, const char *root, GError **error);
/* The same for a file that is open already; takes over `fd`, and keeps no descriptor. */
CuaElf *cua_elf_open_fd(int fd, const char *path, const char *root, GError **error);
/* The same for bytes in memory, which may lack section headers (an image rebuilt from a process).
 * They are laid out as in the file, and the dynamic section holds the file's own addresses. */
CuaElf *cua_elf_open_bytes(GBytes *bytes, const char *path, GError **error);
void cua_elf_free(CuaElf *elf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaElf, cua_elf_free)

Elf *cua_elf_handle(CuaElf *elf);
const char *cua_elf_path(const CuaElf *elf);
/* The soname, or else the base name. */
const char *cua_elf_name(const CuaElf *elf);
/* In hex; "" if there is none. */
const char *cua_elf_build_id(const CuaElf *elf);
/* NULL for a static program or a library. */
const char *cua_elf_interpreter(const CuaElf *elf);
/* The value of a tag of the dynamic section, or 0. */
guint64 cua_elf_tag(const CuaElf *elf, gint64 tag);
/* For the tags whose presence is all that they say. */
gboolean cua_elf_has_tag(const CuaElf *elf, gint64 tag);
/* The program headers. */
const Elf64_Phdr *cua_elf_segments(const CuaElf *elf, gsize *count);
/* The entries of .dynsym, as they are. */
const Elf64_Sym *cua_elf_dynamic_entries(CuaElf *elf, gsize *count);
/* The file's bytes at `address`, or NULL; `size` gets how many follow in that segment. */
const guint8 *cua_elf_bytes_at(const CuaElf *elf, guint64 address, gsize *size);

/* Whether it has no .symtab, and no separate debug file with one. */
gboolean cua_elf_is_stripped(CuaElf *elf);
/* The functions of .dynsym and .symtab, without repeats, sorted by address. */
const CuaSymbol *cua_elf_functions(CuaElf *elf, gsize *count);
/* A function or variable by exact name, the default version first. Builds no table, so a name that
 * is not exported costs a pass over .symtab. */
const CuaSymbol *cua_elf_find(CuaElf *elf, const char *name);
/* The same among the exports, which alone can be bound to an import. One hash look-up. */
const CuaSymbol *cua_elf_find_export(CuaElf *elf, const char *name);
/* The function among cua_elf_functions() that holds `address`, or NULL. */
const CuaSymbol *cua_elf_function_at(CuaElf *elf, guint64 address);
/* The functions that the file calls through its GOT. */
const CuaImport *cua_elf_imports(CuaElf *elf, gsize *count);

/* Whether it names code that the compiler moved out of a function: jumped to, never called. */
gboolean cua_is_cold_part(const char *name);

/* How many of `symbols`, which are sorted by address, start below `address`. */
static inline gsize cua_symbols_count_below(const CuaSymbol *symbols, gsize count, guint64 address)
{
    gsize low = 0, high = count;
    while (low < high) {
        gsize middle = (low + high) / 2;
        if (symbols[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
