#include "tracer/plan/image.h"

#include <gelf.h>
#include <string.h>

#include "tracer/plan/plan.h"

/* Keeps sums of an address and a size clear of overflow. */
#define ADDRESS_MAX (G_GUINT64_CONSTANT(1) << 57)
enum { SECTIONS_MAX = 64, SLACK_MAX = 64 };

CuaRange cua_image_find_section(CuaElf *elf, const char *name)
{
    Elf *handle = cua_elf_handle(elf);
    size_t names;
    if (elf_getshdrstrndx(handle, &names) != 0)
        return (CuaRange){0};

    for (Elf_Scn *section = NULL; (section = elf_nextscn(handle, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            g_strcmp0(elf_strptr(handle, names, header.sh_name), name) == 0)
            return (CuaRange){header.sh_addr, header.sh_addr + header.sh_size};
    }
    return (CuaRange){0};
}

static void add_segment(CuaImage *image, const GElf_Phdr *header)
{
    if (header->p_vaddr > ADDRESS_MAX || header->p_memsz > ADDRESS_MAX)
        return;
    image->span.start = MIN(image->span.start, header->p_vaddr);
    image->span.end = MAX(image->span.end, header->p_vaddr + header->p_memsz);

    gsize size;
    const guint8 *bytes = cua_elf_bytes_at(image->elf, header->p_vaddr, &size);
    if (!bytes || !(header->p_flags & PF_X))
        return;
    guint64 end = header->p_vaddr + MIN(size, header->p_memsz);
    CuaSegment segment = {{header->p_vaddr, end}, end, bytes};
    GArray *segments = image->segments;
    if (!segments->len ||
        g_array_index(segments, CuaSegment, segments->len - 1).range.end <= segment.range.start)
        g_array_append_val(segments, segment);
}

static guint64 next_section_start(Elf *handle, Elf_Scn *section)
{
    GElf_Shdr header;
    return gelf_getshdr(elf_nextscn(handle, section), &header) ? header.sh_addr : 0;
}

/* Some linkers put constants and symbol tables into the executable segment, in which a scan would
 * waste time and find branches that are none. */
static void narrow_to_sections(CuaImage *image)
{
    Elf *handle = cua_elf_handle(image->elf);
    g_autoptr(GArray) sections = g_array_new(FALSE, FALSE, sizeof(CuaSegment));
    guint64 done = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(handle, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
            !header.sh_size)
            continue;
        const CuaSegment *segment = cua_image_segment(image, header.sh_addr);
        if (!segment || header.sh_addr < done || sections->len == SECTIONS_MAX ||
            header.sh_size > segment->range.end - header.sh_addr)
            return;

        guint64 end = header.sh_addr + header.sh_size;
        guint64 next = MIN(next_section_start(handle, section), segment->range.end);
        done = next > end && next - end < SLACK_MAX ? next : end;
        CuaSegment part = {{header.sh_addr, done}, end, cua_segment_bytes(segment, header.sh_addr)};
        g_array_append_val(sections, part);
    }
    if (sections->len) {
        g_array_unref(image->segments);
        image->segments = g_steal_pointer(&sections);
    }
}

static void read_dynamic(CuaImage *image, guint64 address)
{
    gsize size;
    const guint8 *bytes = cua_elf_bytes_at(image->elf, address, &size);
    guint64 relocations_size = 0;
    for (gsize at = 0; bytes && at + sizeof(Elf64_Dyn) <= size; at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn row;
        memcpy(&row, bytes + at, sizeof row);
        if (row.d_tag == DT_NULL)
            break;
        if (row.d_tag == DT_RELA)
            image->relocations.start = row.d_un.d_ptr;
        else if (row.d_tag == DT_RELASZ)
            relocations_size = row.d_un.d_val;
        else if (row.d_tag == DT_TEXTREL || (row.d_tag == DT_FLAGS && row.d_un.d_val & DF_TEXTREL))
            image->has_text_relocations = TRUE;
    }
    image->relocations.end = image->relocations.start + relocations_size;
}

CuaImage *cua_image_new(CuaElf *elf)
{
    CuaImage *image = g_new0(CuaImage, 1);
    image->elf = elf;
    image->span.start = G_MAXUINT64;
    image->segments = g_array_new(FALSE, FALSE, sizeof(CuaSegment));

    Elf *handle = cua_elf_handle(elf);
    GElf_Ehdr file;
    if (gelf_getehdr(handle, &file)) {
        image->entry_point = file.e_entry;
        image->is_fixed = file.e_type == ET_EXEC;
    }

    guint64 frame_header = 0;
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(handle, i, &header); i++) {
        if (header.p_type == PT_LOAD)
            add_segment(image, &header);
        else if (header.p_type == PT_DYNAMIC)
            read_dynamic(image, header.p_vaddr);
        else if (header.p_type == PT_GNU_EH_FRAME)
            frame_header = header.p_vaddr;
    }
    if (image->span.start > image->span.end ||
        image->span.end - image->span.start > CUA_PLAN_REACH) {
        image->span = (CuaRange){0};
        g_array_set_size(image->segments, 0);
    }
    narrow_to_sections(image);
    image->frames = cua_frames_new(elf, frame_header);
    image->has_go_code = cua_image_find_section(elf, ".go.buildinfo").end != 0;
    return image;
}

void cua_image_free(CuaImage *image)
{
    cua_frames_free(image->frames);
    g_array_unref(image->segments);
    g_free(image);
}

const CuaSegment *cua_image_segment(const CuaImage *image, guint64 address)
{
    /* From the end, where .text is. */
    for (guint i = image->segments->len; i-- > 0;) {
        const CuaSegment *segment = &g_array_index(image->segments, CuaSegment, i);
        if (cua_range_has(segment->range, address))
            return segment;
    }
    return NULL;
}
