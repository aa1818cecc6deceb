#include "tracer/rebuild.h"

#include <string.h>

#include "tracer/proc.h"

enum { MAX_IMAGE_BYTES = 1 << 30 };

static gboolean read_memory(pid_t pid, guint64 address, void *bytes, gsize size)
{
    return cua_proc_peek(pid, address, bytes, size) == size;
}

/* glibc's loader has added the bias to the addresses among these. */
static void restore_dynamic(guint8 *bytes, gsize size, guint64 bias)
{
    for (gsize at = 0; at + sizeof(Elf64_Dyn) <= size; at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        memcpy(&entry, bytes + at, sizeof entry);
        gboolean is_address = entry.d_tag == DT_HASH || entry.d_tag == DT_GNU_HASH ||
                              entry.d_tag == DT_PLTGOT || entry.d_tag == DT_STRTAB ||
                              entry.d_tag == DT_SYMTAB || entry.d_tag == DT_RELA ||
                              entry.d_tag == DT_JMPREL || entry.d_tag == DT_VERSYM;
        if (is_address && entry.d_un.d_ptr >= bias)
            entry.d_un.d_ptr -= bias;
        memcpy(bytes + at, &entry, sizeof entry);
    }
}

CuaElf *cua_rebuild_elf(pid_t pid, const CuaMapping *mapping)
{
    Elf64_Ehdr header;
    if (!read_memory(pid, mapping->file_start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    g_autofree Elf64_Phdr *segments = g_new(Elf64_Phdr, header.e_phnum);
    if (!read_memory(pid, mapping->file_start + header.e_phoff, segments,
                     header.e_phnum * sizeof *segments))
        return NULL;

    guint64 size = sizeof header, bias = 0;
    for (int i = header.e_phnum; i-- > 0;) {
        if (segments[i].p_offset > MAX_IMAGE_BYTES || segments[i].p_filesz > MAX_IMAGE_BYTES)
            return NULL;
        size = MAX(size, segments[i].p_offset + segments[i].p_filesz);
        if (segments[i].p_type == PT_LOAD)
            bias = mapping->file_start - (segments[i].p_vaddr - segments[i].p_offset);
    }
    g_autofree guint8 *image = g_malloc0(size);
    for (int i = 0; i < header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD &&
            !read_memory(pid, bias + segments[i].p_vaddr, image + segments[i].p_offset,
                         segments[i].p_filesz))
            return NULL;
    for (int i = 0; i < header.e_phnum; i++)
        if (segments[i].p_type == PT_DYNAMIC)
            restore_dynamic(image + segments[i].p_offset, segments[i].p_filesz, bias);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(image, &header, sizeof header);
    g_autoptr(GBytes) bytes = g_bytes_new_take(g_steal_pointer(&image), size);
    return cua_elf_open_bytes(bytes, mapping->path, NULL);
}
