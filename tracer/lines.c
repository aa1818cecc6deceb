#include "tracer/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "filters/demangle.h"

struct CuaSourceLines {
    CuaElf *elf;
    gboolean opened;
    Dwarf *dwarf;
    Elf *debug_file;
    GHashTable *by_address;
    GStringChunk *strings;
};

CuaSourceLines *cua_source_lines_new(CuaElf *elf)
{
    CuaSourceLines *lines = g_new0(CuaSourceLines, 1);
    lines->elf = elf;
    lines->by_address = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    lines->strings = g_string_chunk_new(1024);
    return lines;
}

void cua_source_lines_free(CuaSourceLines *lines)
{
    dwarf_end(lines->dwarf);
    elf_end(lines->debug_file);
    g_hash_table_unref(lines->by_address);
    g_string_chunk_free(lines->strings);
    g_free(lines);
}

static void open_debug_file(CuaSourceLines *lines, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && elf_cntl(elf, ELF_C_FDREAD) == 0)
        lines->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (lines->dwarf)
        lines->debug_file = elf;
    else
        elf_end(elf);
    close(fd);
}

static void open_separate_debug_info(CuaSourceLines *lines)
{
    const char *build_id = cua_elf_build_id(lines->elf);
    if (*build_id) {
        g_autofree char *path =
            g_strdup_printf("/usr/lib/debug/.build-id/%.2s/%s.debug", build_id, build_id + 2);
        open_debug_file(lines, path);
    }
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(cua_elf_handle(lines->elf), &checksum);
    if (!lines->dwarf && link) {
        g_autofree char *folder = g_path_get_dirname(cua_elf_path(lines->elf));
        g_autofree char *path = g_build_filename(folder, link, NULL);
        open_debug_file(lines, path);
    }
}

gboolean cua_source_lines_has_debug_info(CuaSourceLines *lines)
{
    const char *name = cua_elf_name(lines->elf);
    if (!lines->opened && !g_str_has_prefix(name, "libc.so") && !g_str_has_prefix(name, "ld-")) {
        lines->dwarf = dwarf_begin_elf(cua_elf_handle(lines->elf), DWARF_C_READ, NULL);
        if (!lines->dwarf)
            open_separate_debug_info(lines);
    }
    lines->opened = TRUE;
    return lines->dwarf != NULL;
}

/* clang writes no .debug_aranges, which is all that dwarf_addrdie() looks at. */
static gboolean find_unit(Dwarf *dwarf, guint64 address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit))
        return TRUE;
    Dwarf_CU *next = NULL;
    while (dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL) == 0)
        if (dwarf_haspc(unit, address) > 0)
            return TRUE;
    return FALSE;
}

static const char *keep(CuaSourceLines *lines, const char *text)
{
    return g_string_chunk_insert_const(lines->strings, text ?: "");
}

static const char *keep_demangled(CuaSourceLines *lines, const char *symbol)
{
    g_autofree char *name = cua_demangle(symbol ?: "");
    return keep(lines, name);
}

static guint32 number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return (guint32)number;
}

/* Appends a CuaSourceLine for each inlined function, and leaves in `here` the place of the
 * outermost. */
static void add_inlined(CuaSourceLines *lines, Dwarf_Die *unit, guint64 address,
                        CuaSourceLine *here, GArray *found)
{
    Dwarf_Die *scopes = NULL;
    Dwarf_Die *parents = NULL;
    Dwarf_Files *files = NULL;
    /* dwarf_getscopes() goes on from an inlined function to where it was defined, not called. */
    int count = dwarf_getscopes(unit, address, &scopes);
    if (count > 0 && dwarf_getsrcfiles(unit, &files, NULL) == 0)
        count = dwarf_getscopes_die(&scopes[0], &parents);
    for (int i = 0; parents && i < count; i++) {
        if (dwarf_tag(&parents[i]) != DW_TAG_inlined_subroutine)
            continue;
        Dwarf_Attribute attribute;
        const char *symbol =
            dwarf_formstring(dwarf_attr_integrate(&parents[i], DW_AT_linkage_name, &attribute));
        here->function = keep_demangled(lines, symbol ?: dwarf_diename(&parents[i]));
        g_array_append_val(found, *here);
        guint32 file = number_of(&parents[i], DW_AT_call_file);
        here->file = keep(lines, dwarf_filesrc(files, file, NULL, NULL));
        here->line = number_of(&parents[i], DW_AT_call_line);
    }
    free(scopes);
    free(parents);
}

const GArray *cua_source_lines_at(CuaSourceLines *lines, guint64 address)
{
    GArray *found = g_hash_table_lookup(lines->by_address, GSIZE_TO_POINTER(address));
    if (found)
        return found;
    found = g_array_sized_new(FALSE, FALSE, sizeof(CuaSourceLine), 1);
    g_hash_table_insert(lines->by_address, GSIZE_TO_POINTER(address), found);

    CuaSourceLine here = {.file = ""};
    Dwarf_Die unit;
    if (cua_source_lines_has_debug_info(lines) && find_unit(lines->dwarf, address, &unit)) {
        Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
        int line = 0;
        if (row && dwarf_lineno(row, &line) == 0) {
            here.file = keep(lines, dwarf_linesrc(row, NULL, NULL));
            here.line = (guint32)line;
        }
        add_inlined(lines, &unit, address, &here, found);
    }
    const CuaSymbol *symbol = cua_elf_function_at(lines->elf, address);
    here.function = keep_demangled(lines, symbol ? symbol->name : NULL);
    g_array_append_val(found, here);
    return found;
}
