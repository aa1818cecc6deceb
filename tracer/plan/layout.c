#include "tracer/plan/layout.h"

#include <gelf.h>

#include "tracer/plan/plan.h"

/* Keeps sums of an address and a size clear of overflow. */
#define ADDRESS_MAX (G_GUINT64_CONSTANT(1) << 57)
enum { SECTIONS_MAX = 64, SLACK_MAX = 64 };

CuaRange cua_layout_find_section(CuaElf *elf, const char *name)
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

static void add_segment(CuaLayout *layout, const Elf64_Phdr *header)
{
    if (header->p_vaddr > ADDRESS_MAX || header->p_memsz > ADDRESS_MAX)
        return;
    layout->span.start = MIN(layout->span.start, header->p_vaddr);
    layout->span.end = MAX(layout->span.end, header->p_vaddr + header->p_memsz);

    gsize size;
    const guint8 *bytes = cua_elf_bytes_at(layout->elf, header->p_vaddr, &size);
    if (!bytes || !(header->p_flags & PF_X))
        return;
    guint64 end = header->p_vaddr + MIN(size, header->p_memsz);
    CuaCodeSegment segment = {{header->p_vaddr, end}, end, bytes};
    GArray *segments = layout->segments;
    if (!segments->len ||
        g_array_index(segments, CuaCodeSegment, segments->len - 1).range.end <= segment.range.start)
        g_array_append_val(segments, segment);
}

static guint64 next_section_start(Elf *handle, Elf_Scn *section)
{
    GElf_Shdr header;
    return gelf_getshdr(elf_nextscn(handle, section), &header) ? header.sh_addr : 0;
}

/* Some linkers put constants and symbol tables into the executable segment, in which a scan would
 * waste time and find branches that are none. */
static void narrow_to_sections(CuaLayout *layout)
{
    Elf *handle = cua_elf_handle(layout->elf);
    g_autoptr(GArray) sections = g_array_new(FALSE, FALSE, sizeof(CuaCodeSegment));
    guint64 done = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(handle, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
            !header.sh_size)
            continue;
        const CuaCodeSegment *segment = cua_layout_segment(layout, header.sh_addr);
        if (!segment || header.sh_addr < done || sections->len == SECTIONS_MAX ||
            header.sh_size > segment->range.end - header.sh_addr)
            return;

        guint64 end = header.sh_addr + header.sh_size;
        guint64 next = MIN(next_section_start(handle, section), segment->range.end);
        done = next > end && next - end < SLACK_MAX ? next : end;
        CuaCodeSegment part = {
            {header.sh_addr, done}, end, cua_segment_bytes(segment, header.sh_addr)};
        g_array_append_val(sections, part);
    }
    if (sections->len) {
        g_array_unref(layout->segments);
        layout->segments = g_steal_pointer(&sections);
    }
}

static void read_dynamic(CuaLayout *layout)
{
    const CuaElf *elf = layout->elf;
    guint64 relocations = cua_elf_tag(elf, DT_RELA);
    layout->relocations = (CuaRange){relocations, relocations + cua_elf_tag(elf, DT_RELASZ)};
    layout->has_text_relocations =
        cua_elf_has_tag(elf, DT_TEXTREL) || (cua_elf_tag(elf, DT_FLAGS) & DF_TEXTREL);
}

CuaLayout *cua_layout_new(CuaElf *elf)
{
    CuaLayout *layout = g_new0(CuaLayout, 1);
    layout->elf = elf;
    layout->span.start = G_MAXUINT64;
    layout->segments = g_array_new(FALSE, FALSE, sizeof(CuaCodeSegment));

    GElf_Ehdr file;
    if (gelf_getehdr(cua_elf_handle(elf), &file)) {
        layout->entry_point = file.e_entry;
        layout->is_fixed = file.e_type == ET_EXEC;
    }

    guint64 frame_header = 0;
    gsize count;
    const Elf64_Phdr *headers = cua_elf_segments(elf, &count);
    for (gsize i = 0; i < count; i++) {
        if (headers[i].p_type == PT_LOAD)
            add_segment(layout, &headers[i]);
        else if (headers[i].p_type == PT_GNU_EH_FRAME)
            frame_header = headers[i].p_vaddr;
    }
    read_dynamic(layout);
    if (layout->span.start > layout->span.end ||
        layout->span.end - layout->span.start > CUA_PLAN_REACH) {
        layout->span = (CuaRange){0};
        g_array_set_size(layout->segments, 0);
    }
    narrow_to_sections(layout);
    layout->frames = cua_frames_new(elf, frame_header);
    layout->has_go_code = cua_layout_find_section(elf, ".go.buildinfo").end != 0;
    return layout;
}

void cua_layout_free(CuaLayout *layout)
{
    cua_frames_free(layout->frames);
    g_array_unref(layout->segments);
    g_free(layout);
}

const CuaCodeSegment *cua_layout_segment(const CuaLayout *layout, guint64 address)
{
    /* From the end, where .text is. */
    for (guint i = layout->segments->len; i-- > 0;) {
        const CuaCodeSegment *segment = &g_array_index(layout->segments, CuaCodeSegment, i);
        if (cua_range_has(segment->range, address))
            return segment;
    }
    return NULL;
}
