#include "tracer/unwind.h"

#include <libunwind.h>
#include <string.h>

#include "tracer/lines.h"
#include "tracer/unwind_table.h"

/* libunwind exports this for remote unwinders, but declares it in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *,
                               int, void *);

enum { MOST_FRAMES = 256, MOST_CACHED_ADDRESSES = 1 << 14 };

/* Where libunwind is told that the table is: no process has memory there. */
#define TABLE_ADDRESS (G_GUINT64_CONSTANT(1) << 62)

typedef struct {
    CuaFile *file;
    CuaSourceLines *lines;
    CuaUnwindTable table;
    gboolean is_guest;
} Module;

/* How good a frame is as the site of a stack. */
typedef enum { RANK_NONE, RANK_LIBRARY, RANK_ADDRESS, RANK_FUNCTION, RANK_LINE } Rank;

typedef struct {
    guint32 id;
    guint32 caller;
    const CuaSourceLine *line; /* stands for the module, the address and the depth of inlining */
    Rank rank;
    const char *site; /* the best from this frame outwards */
} Frame;

struct CuaUnwinder {
    CuaSession *session;
    unw_addr_space_t space;
    GHashTable *modules; /* by CuaFile */
    GHashTable *frame_set;
    GPtrArray *frames; /* by id, less one */
    GStringChunk *sites;
    /* libunwind caches by address, and one space serves all processes. This tells, for each
     * address that it has seen, which Module was there, so that a clash can flush the cache. */
    GHashTable *cached;
};

typedef struct {
    CuaStackSource *source;
    Module *module; /* of the frame being left */
    guint64 bias;
} Walk;

void cua_stack_source_start(CuaStackSource *source, guint64 stack_pointer, guint64 pc)
{
    source->registers[UNW_REG_SP] = stack_pointer;
    source->registers[UNW_REG_IP] = pc;
}

guint64 cua_stack_source_pc(const CuaStackSource *source)
{
    return source->registers[UNW_REG_IP];
}

static void free_module(gpointer data)
{
    Module *module = data;
    cua_source_lines_free(module->lines);
    cua_unwind_table_clear(&module->table);
    g_free(module);
}

static guint hash_frame(gconstpointer data)
{
    const Frame *frame = data;
    return g_direct_hash(frame->line) * 31 + frame->caller;
}

static gboolean equal_frames(gconstpointer a, gconstpointer b)
{
    const Frame *first = a;
    const Frame *second = b;
    return first->line == second->line && first->caller == second->caller;
}

CuaUnwinder *cua_unwinder_new(CuaSession *session)
{
    CuaUnwinder *unwinder = g_new0(CuaUnwinder, 1);
    unwinder->session = session;
    unwinder->modules = g_hash_table_new_full(NULL, NULL, NULL, free_module);
    unwinder->frame_set = g_hash_table_new(hash_frame, equal_frames);
    unwinder->frames = g_ptr_array_new_with_free_func(g_free);
    unwinder->sites = g_string_chunk_new(1024);
    unwinder->cached = g_hash_table_new(NULL, NULL);
    return unwinder;
}

void cua_unwinder_free(CuaUnwinder *unwinder)
{
    if (unwinder->space)
        unw_destroy_addr_space(unwinder->space);
    g_hash_table_unref(unwinder->modules);
    g_hash_table_unref(unwinder->frame_set);
    g_ptr_array_unref(unwinder->frames);
    g_string_chunk_free(unwinder->sites);
    g_hash_table_unref(unwinder->cached);
    g_free(unwinder);
}

static Module *module_of(CuaUnwinder *unwinder, CuaFile *file)
{
    Module *module = g_hash_table_lookup(unwinder->modules, file);
    if (module)
        return module;
    module = g_new0(Module, 1);
    module->file = file;
    module->lines = cua_source_lines_new(file->elf);
    module->is_guest = !strcmp(cua_elf_name(file->elf), "libcua.so");
    cua_unwind_table_open(&module->table, file->elf);
    g_hash_table_insert(unwinder->modules, file, module);
    return module;
}

gboolean cua_unwinder_has_lines(CuaUnwinder *unwinder, CuaFile *file)
{
    return cua_source_lines_has_debug_info(module_of(unwinder, file)->lines);
}

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                          int wants_rules, void *data)
{
    const Walk *walk = data;
    const Module *module = walk->module;
    if (!module || !module->table.count)
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {
        .start_ip = walk->bias,
        .end_ip = G_MAXUINT64,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti.segbase = walk->bias + module->table.base,
        .u.rti.table_data = TABLE_ADDRESS,
        .u.rti.table_len = module->table.count * sizeof(CuaUnwindEntry) / sizeof(unw_word_t),
    };
    return search_unwind_table(space, address, &table, info, wants_rules, data);
}

static void put_procedure(G_GNUC_UNUSED unw_addr_space_t space, G_GNUC_UNUSED unw_proc_info_t *info,
                          G_GNUC_UNUSED void *data)
{
}

static int find_dynamic_list(G_GNUC_UNUSED unw_addr_space_t space,
                             G_GNUC_UNUSED unw_word_t *address, G_GNUC_UNUSED void *data)
{
    return -UNW_ENOINFO;
}

static const guint8 *module_bytes(const Walk *walk, guint64 address, gsize *size)
{
    const CuaUnwindTable *table = &walk->module->table;
    gsize table_bytes = table->count * sizeof(CuaUnwindEntry);
    if (address - TABLE_ADDRESS >= table_bytes)
        return cua_elf_bytes_at(walk->module->file->elf, address - walk->bias, size);
    *size = table_bytes - (address - TABLE_ADDRESS);
    return table->entries + (address - TABLE_ADDRESS);
}

static int access_memory(G_GNUC_UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *word,
                         int writing, void *data)
{
    const Walk *walk = data;
    gsize size = 0;
    if (writing)
        return -UNW_EINVAL;
    const guint8 *bytes = walk->module ? module_bytes(walk, address, &size) : NULL;
    if (bytes) {
        *word = 0;
        memcpy(word, bytes, MIN(size, sizeof *word));
        return 0;
    }
    if (walk->source->read(walk->source, address, word))
        return 0;
    /* libunwind fails a frame whose pointer to a personality routine it cannot follow, and that
     * may lie in memory which the file does not hold. It has no use for the value. */
    *word = 0;
    return walk->module && address - walk->bias < G_MAXUINT32 ? 0 : -UNW_EINVAL;
}

static int access_register(G_GNUC_UNUSED unw_addr_space_t space, unw_regnum_t number,
                           unw_word_t *word, int writing, void *data)
{
    const Walk *walk = data;
    if (writing || (guint)number >= CUA_REGISTER_COUNT)
        return -UNW_EBADREG;
    *word = walk->source->registers[number];
    return 0;
}

static int access_float(G_GNUC_UNUSED unw_addr_space_t space, G_GNUC_UNUSED unw_regnum_t number,
                        G_GNUC_UNUSED unw_fpreg_t *value, G_GNUC_UNUSED int writing,
                        G_GNUC_UNUSED void *data)
{
    return -UNW_EBADREG;
}

static unw_addr_space_t new_space(void)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = put_procedure,
        .get_dyn_info_list_addr = find_dynamic_list,
        .access_mem = access_memory,
        .access_reg = access_register,
        .access_fpreg = access_float,
    };
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    if (space)
        unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    return space;
}

static void claim_address(CuaUnwinder *unwinder, guint64 address, Module *module)
{
    gpointer key = GSIZE_TO_POINTER(address);
    Module *before = g_hash_table_lookup(unwinder->cached, key);
    if (before == module)
        return;
    if (before || g_hash_table_size(unwinder->cached) >= MOST_CACHED_ADDRESSES) {
        unw_flush_cache(unwinder->space, 0, 0);
        g_hash_table_remove_all(unwinder->cached);
    }
    g_hash_table_insert(unwinder->cached, key, module);
}

static gboolean has_any_prefix(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* A compiler's headers and Go's runtime may be installed anywhere. */
static gboolean is_system_source(const CuaSourceLine *line)
{
    static const char *const folders[] = {"/usr/", "/rustc/", "library/", "../sysdeps/", NULL};
    static const char *const go_packages[] = {"runtime.", "runtime/", "internal/", "syscall.",
                                              NULL};
    return (has_any_prefix(line->file, folders) && !g_str_has_prefix(line->file, "/usr/src/")) ||
           strstr(line->file, "/usr/include/") || strstr(line->file, "/include/c++/") ||
           has_any_prefix(line->function, go_packages);
}

static Rank rank_of(const Module *module, const CuaSourceLine *line)
{
    static const char *const system_files[] = {"/usr/lib",   "/lib",   "/usr/bin/", "/bin/",
                                               "/usr/sbin/", "/sbin/", NULL};
    static const char *const runtime_files[] = {"libc.so",   "ld-",    "libpthread",
                                                "libstdc++", "libc++", NULL};
    static const char *const runtime_functions[] = {
        "std::", "<std::", "core::", "<core::", "_", NULL};
    CuaElf *elf = module->file->elf;
    if (has_any_prefix(cua_elf_name(elf), runtime_files) || is_system_source(line))
        return RANK_NONE;
    if (line->line)
        return RANK_LINE;
    if (has_any_prefix(line->function, runtime_functions))
        return RANK_NONE;
    if (has_any_prefix(cua_elf_path(elf), system_files))
        return *line->function ? RANK_LIBRARY : RANK_NONE;
    return *line->function ? RANK_FUNCTION : RANK_ADDRESS;
}

static void choose_site(CuaUnwinder *unwinder, Frame *frame, const Module *module, guint64 offset)
{
    const CuaSourceLine *line = frame->line;
    const Frame *caller = frame->caller ? unwinder->frames->pdata[frame->caller - 1] : NULL;
    frame->rank = rank_of(module, line);
    /* A library's exported functions far up the stack say nothing about this wait. */
    if (caller && caller->rank > frame->rank &&
        (caller->rank != RANK_LIBRARY ||
         g_str_has_prefix(cua_elf_name(module->file->elf), "libc.so"))) {
        frame->rank = caller->rank;
        frame->site = caller->site;
        return;
    }

    g_autofree char *site = NULL;
    const char *slash = strrchr(line->file, '/');
    if (frame->rank == RANK_LINE)
        site = g_strdup_printf("%s:%u", slash ? slash + 1 : line->file, line->line);
    else if (frame->rank == RANK_ADDRESS)
        site = g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", cua_elf_name(module->file->elf),
                               offset);
    else
        site = g_strdup(frame->rank == RANK_NONE ? "" : line->function);
    frame->site = g_string_chunk_insert_const(unwinder->sites, site);
}

static guint32 intern(CuaUnwinder *unwinder, guint32 caller, const Module *module, guint64 offset,
                      const CuaSourceLine *line)
{
    Frame wanted = {.caller = caller, .line = line};
    Frame *frame = g_hash_table_lookup(unwinder->frame_set, &wanted);
    if (frame)
        return frame->id;
    frame = g_memdup2(&wanted, sizeof wanted);
    g_ptr_array_add(unwinder->frames, frame);
    g_hash_table_add(unwinder->frame_set, frame);
    frame->id = unwinder->frames->len;
    choose_site(unwinder, frame, module, offset);

    CuaSession *session = unwinder->session;
    guint32 module_id = cua_catalog_module_of(session->catalog, module->file);
    CUA_PUT(session->sink, FRAME, frame, .id = frame->id, .caller = caller, .module = module_id,
            .offset = offset, .function = line->function, .file = line->file, .line = line->line);
    return frame->id;
}

typedef struct {
    Module *module;
    guint64 offset;
    gboolean after_call;
} Place;

static guint walk_stack(CuaUnwinder *unwinder, CuaStackSource *source, Place *places, guint depth)
{
    Walk walk = {.source = source};
    unw_cursor_t cursor;
    if (unw_init_remote(&cursor, unwinder->space, &walk) < 0)
        return 0;

    guint count = 0;
    for (guint step = 0; step < MOST_FRAMES; step++) {
        unw_word_t address;
        CuaFile *file = unw_get_reg(&cursor, UNW_REG_IP, &address) == 0
                            ? source->file_at(source, address, &walk.bias)
                            : NULL;
        if (!file)
            break;
        walk.module = module_of(unwinder, file);
        if (!walk.module->is_guest)
            places[count++] = (Place){walk.module, address - walk.bias, step || source->after_call};
        claim_address(unwinder, address, walk.module);
        if (count == depth || unw_step(&cursor) <= 0)
            break;
    }
    return count;
}

guint32 cua_unwind(CuaUnwinder *unwinder, CuaStackSource *source, guint depth)
{
    if (!unwinder->space)
        unwinder->space = new_space();
    if (!unwinder->space || !depth)
        return 0;

    Place places[MOST_FRAMES];
    guint32 frame = 0;
    for (guint i = walk_stack(unwinder, source, places, depth); i--;) {
        const Place *place = &places[i];
        const GArray *lines =
            cua_source_lines_at(place->module->lines, place->offset - place->after_call);
        for (guint j = lines->len; j--;)
            frame = intern(unwinder, frame, place->module, place->offset,
                           &g_array_index(lines, CuaSourceLine, j));
    }
    return frame;
}

const char *cua_unwinder_site(CuaUnwinder *unwinder, guint32 frame)
{
    return frame ? ((const Frame *)unwinder->frames->pdata[frame - 1])->site : "";
}
