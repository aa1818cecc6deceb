#include "tracer/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "format/compare.h"
#include "tracer/plan/layout.h"

/* The start of .eh_frame_hdr, in the only encodings that linkers write. */
typedef struct {
    guint8 version;
    guint8 pointer_encoding;
    guint8 count_encoding;
    guint8 table_encoding;
    gint32 pointer;
    guint32 count;
} Header;

static void use_header(CuaUnwindTable *table, CuaElf *elf, guint64 address)
{
    Header header;
    gsize size;
    const guint8 *bytes = cua_elf_bytes_at(elf, address, &size);
    if (!bytes || size < sizeof header)
        return;
    memcpy(&header, bytes, sizeof header);
    if (header.count_encoding == DW_EH_PE_udata4 &&
        header.table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
        header.count <= (size - sizeof header) / sizeof(CuaUnwindEntry))
        *table = (CuaUnwindTable){address, bytes + sizeof header, header.count, NULL};
}

static int compare_entries(gconstpointer a, gconstpointer b)
{
    const CuaUnwindEntry *first = a;
    const CuaUnwindEntry *second = b;
    return CUA_COMPARE(first->function, second->function);
}

static void build(CuaUnwindTable *table, Elf *elf, Elf_Data *frames, guint64 address)
{
    const unsigned char *identity = (const unsigned char *)elf_getident(elf, NULL);
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(CuaUnwindEntry));
    Dwarf_CFI_Entry record;
    for (Dwarf_Off offset = 0, next;
         dwarf_next_cfi(identity, frames, true, offset, &next, &record) == 0; offset = next) {
        /* Assemblers write a function's address as 32 bits, relative to where they stand. */
        CuaUnwindEntry entry = {.description = (gint32)offset};
        if (dwarf_cfi_cie_p(&record) || record.fde.end - record.fde.start < (int)sizeof(gint32))
            continue;
        memcpy(&entry.function, record.fde.start, sizeof entry.function);
        entry.function = (gint32)(entry.function + (record.fde.start - (guint8 *)frames->d_buf));
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, compare_entries);
    *table = (CuaUnwindTable){address, (const guint8 *)entries->data, entries->len, entries};
}

void cua_unwind_table_open(CuaUnwindTable *table, CuaElf *elf)
{
    gsize count;
    const Elf64_Phdr *segments = cua_elf_segments(elf, &count);
    for (gsize i = 0; i < count; i++)
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            use_header(table, elf, segments[i].p_vaddr);

    if (table->count)
        return;

    CuaRange section = cua_layout_find_section(elf, ".eh_frame");
    gsize size = 0;
    const guint8 *bytes = section.end ? cua_elf_bytes_at(elf, section.start, &size) : NULL;
    Elf_Data frames = {.d_buf = (void *)bytes, .d_size = MIN(size, section.end - section.start)};
    if (bytes)
        build(table, cua_elf_handle(elf), &frames, section.start);
}

void cua_unwind_table_clear(CuaUnwindTable *table)
{
    g_clear_pointer(&table->built, g_array_unref);
}
