/* Opens an ELF file and reads its identity, from the program headers as the loader does. */
#include "filters/elf_private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "filters/error.h"
#include "filters/x86_64/machine.h"

/* The part of the segment that the file really holds. */
static const guint8 *segment_bytes(const CuaElf *elf, const Elf64_Phdr *segment, gsize *size)
{
    *size = 0;
    if (segment->p_offset >= elf->image_size)
        return NULL;
    *size = MIN(segment->p_filesz, elf->image_size - segment->p_offset);
    return elf->image + segment->p_offset;
}

static const Elf64_Phdr *segment_at(const CuaElf *elf, guint64 address)
{
    for (gsize i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

const guint8 *cua_elf_bytes_at(const CuaElf *elf, guint64 address, gsize *size)
{
    *size = 0;
    const Elf64_Phdr *segment = segment_at(elf, address);
    if (!segment)
        return NULL;
    gsize held;
    const guint8 *bytes = segment_bytes(elf, segment, &held);
    guint64 offset = address - segment->p_vaddr;
    if (offset >= held)
        return NULL;
    *size = held - offset;
    return bytes + offset;
}

const void *cua_elf_array_at(const CuaElf *elf, guint64 address, gsize item_size, gsize *count)
{
    gsize size = 0;
    const guint8 *bytes = address ? cua_elf_bytes_at(elf, address, &size) : NULL;
    gsize alignment = MIN(item_size & -item_size, sizeof(guint64));
    gboolean usable = size >= item_size && (guintptr)bytes % alignment == 0;
    *count = usable ? size / item_size : 0;
    return usable ? bytes : NULL;
}

gboolean cua_elf_is_code(const CuaElf *elf, guint64 address)
{
    const Elf64_Phdr *segment = segment_at(elf, address);
    return segment && (segment->p_flags & PF_X);
}

const Elf64_Phdr *cua_elf_segments(const CuaElf *elf, gsize *count)
{
    *count = elf->segment_count;
    return elf->segments;
}

static const Elf64_Dyn *find_tag(const CuaElf *elf, gint64 tag)
{
    for (gsize i = 0; i < elf->dynamic_count && elf->dynamic[i].d_tag != DT_NULL; i++)
        if (elf->dynamic[i].d_tag == tag)
            return &elf->dynamic[i];
    return NULL;
}

guint64 cua_elf_tag(const CuaElf *elf, gint64 tag)
{
    const Elf64_Dyn *row = find_tag(elf, tag);
    return row ? row->d_un.d_val : 0;
}

gboolean cua_elf_has_tag(const CuaElf *elf, gint64 tag)
{
    return find_tag(elf, tag) != NULL;
}

static char *hex_of(const guint8 *bytes, gsize size)
{
    static const char digits[] = "0123456789abcdef";
    char *hex = g_malloc0(2 * size + 1);
    for (gsize i = 0; i < size; i++) {
        hex[2 * i] = digits[bytes[i] >> 4];
        hex[2 * i + 1] = digits[bytes[i] & 15];
    }
    return hex;
}

static char *read_build_id(const guint8 *notes, gsize size, gsize alignment)
{
    Elf64_Nhdr note;
    for (gsize at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        gsize name = at + sizeof note;
        gsize content = (name + note.n_namesz + alignment - 1) & -alignment;
        if (content + note.n_descsz > size)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return hex_of(notes + content, note.n_descsz);
        at = (content + note.n_descsz + alignment - 1) & -alignment;
    }
    return NULL;
}

static void read_segments(CuaElf *elf)
{
    for (gsize i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        gsize size;
        const guint8 *bytes = segment_bytes(elf, segment, &size);
        if (size == 0)
            continue;
        if (segment->p_type == PT_INTERP && memchr(bytes, '\0', size)) {
            elf->interpreter = (const char *)bytes;
        } else if (segment->p_type == PT_NOTE && !elf->build_id) {
            elf->build_id = read_build_id(bytes, size, segment->p_align == 8 ? 8 : 4);
        } else if (segment->p_type == PT_DYNAMIC && (guintptr)bytes % _Alignof(Elf64_Dyn) == 0) {
            elf->dynamic = (const void *)bytes;
            elf->dynamic_count = size / sizeof(Elf64_Dyn);
        }
    }
}

static void read_name(CuaElf *elf)
{
    gsize size;
    const char *text = cua_elf_array_at(elf, cua_elf_tag(elf, DT_STRTAB), 1, &size);
    guint64 stated_size = cua_elf_tag(elf, DT_STRSZ);
    elf->dynamic_strings = cua_strings_of(text, MIN(size, stated_size));

    guint64 soname = cua_elf_tag(elf, DT_SONAME);
    elf->name = soname ? cua_strings_at(&elf->dynamic_strings, soname) : "";
    if (!*elf->name) {
        const char *slash = strrchr(elf->path, '/');
        elf->name = slash ? slash + 1 : elf->path;
    }
}

/* Returns what is wrong with the file, or NULL. */
static const char *read_header(CuaElf *elf)
{
    if (elf_kind(elf->handle) != ELF_K_ELF)
        return "is not an ELF program or library";
    elf->image = (const guint8 *)elf_rawfile(elf->handle, &elf->image_size);
    const Elf64_Ehdr *header = elf64_getehdr(elf->handle);
    if (!elf->image || !header || header->e_machine != CUA_ELF_MACHINE_NUMBER ||
        header->e_ident[EI_DATA] != ELFDATA2LSB)
        return "is not built for " CUA_ELF_MACHINE_NAME;
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return "is an ELF file, but neither a program nor a shared library";
    if (header->e_phoff > elf->image_size || header->e_phoff % _Alignof(Elf64_Phdr) != 0 ||
        header->e_phnum > (elf->image_size - header->e_phoff) / sizeof(Elf64_Phdr))
        return "is cut short or damaged";
    elf->segments = (const void *)(elf->image + header->e_phoff);
    elf->segment_count = header->e_phnum;
    return NULL;
}

/* Takes over `handle`, which may be NULL. */
static CuaElf *elf_new(Elf *handle, const char *path, const char *root, GError **error)
{
    static int opened;
    g_autoptr(CuaElf) elf = g_new0(CuaElf, 1);
    elf->serial = g_atomic_int_add(&opened, 1);
    elf->handle = handle;
    elf->path = g_strdup(path);
    elf->root = g_strdup(root);
    const char *fault = read_header(elf);
    if (fault) {
        g_set_error(error, CUA_FILTER_ERROR, 0, "%s %s", path, fault);
        return NULL;
    }
    read_segments(elf);
    read_name(elf);
    return g_steal_pointer(&elf);
}

CuaElf *cua_elf_open_fd(int fd, const char *path, const char *root, GError **error)
{
    elf_version(EV_CURRENT);
    struct stat status;
    gboolean is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    CuaElf *elf = elf_new(is_file ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL, path, root, error);
    if (elf)
        elf_cntl(elf->handle, ELF_C_FDDONE);
    close(fd);
    return elf;
}

CuaElf *cua_elf_open(const char *path, const char *root, GError **error)
{
    g_autofree char *full_path = root ? g_build_filename(root, path, NULL) : g_strdup(path);
    /* Without O_NONBLOCK, a FIFO of that name would hang us. */
    int fd = open(full_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        g_set_error(error, CUA_FILTER_ERROR, 0, "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    return cua_elf_open_fd(fd, path, root, error);
}

CuaElf *cua_elf_open_bytes(GBytes *bytes, const char *path, GError **error)
{
    elf_version(EV_CURRENT);
    gsize size;
    char *image = (char *)g_bytes_get_data(bytes, &size);
    CuaElf *elf = elf_new(elf_memory(image, size), path, NULL, error);
    if (elf)
        elf->bytes = g_bytes_ref(bytes);
    return elf;
}

CuaElf *cua_elf_open_debug_file(const CuaElf *elf)
{
    const char *id = cua_elf_build_id(elf);
    if (strlen(id) <= 2)
        return NULL;
    const char *own_folders = g_getenv("CUA_DEBUG_DIRS");
    g_autofree char *all = g_strconcat(own_folders ? own_folders : "", ":/usr/lib/debug", NULL);
    g_auto(GStrv) folders = g_strsplit(all, ":", -1);
    for (char **folder = folders; *folder; folder++) {
        if (!**folder)
            continue;
        g_autofree char *path = g_strdup_printf("%s/.build-id/%.2s/%s.debug", *folder, id, id + 2);
        g_autoptr(CuaElf) file = cua_elf_open(path, elf->root, NULL);
        /* A container rarely holds debug files, and the host's serve as well. */
        if (!file && elf->root)
            file = cua_elf_open(path, NULL, NULL);
        if (file && g_str_equal(cua_elf_build_id(file), id))
            return g_steal_pointer(&file);
    }
    return NULL;
}

void cua_elf_free(CuaElf *elf)
{
    if (!elf)
        return;
    g_clear_pointer(&elf->functions, g_array_unref);
    g_clear_pointer(&elf->imports, g_array_unref);
    g_clear_pointer(&elf->kept, g_hash_table_unref);
    g_clear_pointer(&elf->version_names, g_ptr_array_unref);
    cua_elf_free(elf->debug_file);
    elf_end(elf->handle);
    g_clear_pointer(&elf->bytes, g_bytes_unref);
    g_free(elf->reach);
    g_free(elf->path);
    g_free(elf->root);
    g_free(elf->build_id);
    g_free(elf);
}

Elf *cua_elf_handle(CuaElf *elf)
{
    return elf->handle;
}

const char *cua_elf_path(const CuaElf *elf)
{
    return elf->path;
}

const char *cua_elf_name(const CuaElf *elf)
{
    return elf->name;
}

const char *cua_elf_build_id(const CuaElf *elf)
{
    return elf->build_id ? elf->build_id : "";
}

const char *cua_elf_interpreter(const CuaElf *elf)
{
    return elf->interpreter;
}
