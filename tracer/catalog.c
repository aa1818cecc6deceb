#include "tracer/catalog.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "filters/demangle.h"
#include "tracer/clock.h"
#include "tracer/probes.h"
#include "tracer/rebuild.h"

/* With the times, since a linker's new output often gets the inode of the old. */
typedef struct {
    guint64 device, inode, size, changed_ns;
} Identity;

typedef struct {
    const CuaProbe *probe;
    CuaFile *caller;
    guint64 offset;
} SiteKey;

struct CuaCatalog {
    CuaSession *session;
    GHashTable *by_identity; /* Identity -> CuaFile, or NULL for what is no ELF file */
    GPtrArray *files;
    GHashTable *modules;   /* "PATH\nBUILD-ID" -> id */
    GHashTable *functions; /* "MODULE SYMBOL" -> id */
    GHashTable *sites;     /* SiteKey -> id */
    GPtrArray *site_probes;
    GPtrArray *probes;
    GHashTable *unprobed;
};

static guint hash_identity(gconstpointer key)
{
    return (guint)XXH3_64bits(key, sizeof(Identity));
}

static gboolean same_identity(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(Identity)) == 0;
}

static guint hash_site(gconstpointer key)
{
    return (guint)XXH3_64bits(key, sizeof(SiteKey));
}

static gboolean same_site(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(SiteKey)) == 0;
}

static void free_file(gpointer data)
{
    CuaFile *file = data;
    g_clear_pointer(&file->probe_sets, g_hash_table_unref);
    g_clear_pointer(&file->wants[0], g_array_unref);
    g_clear_pointer(&file->wants[1], g_array_unref);
    g_clear_pointer(&file->planner, cua_planner_free);
    cua_elf_free(file->elf);
    g_free(file);
}

CuaCatalog *cua_catalog_new(CuaSession *session)
{
    CuaCatalog *catalog = g_new(CuaCatalog, 1);
    *catalog = (CuaCatalog){
        .session = session,
        .by_identity = g_hash_table_new_full(hash_identity, same_identity, g_free, NULL),
        .files = g_ptr_array_new_with_free_func(free_file),
        .modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .sites = g_hash_table_new_full(hash_site, same_site, g_free, NULL),
        .site_probes = g_ptr_array_new(),
        .probes = g_ptr_array_new(),
        .unprobed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    g_ptr_array_add(catalog->site_probes, NULL);
    g_ptr_array_add(catalog->probes, NULL); /* the guest's calibration probe */
    return catalog;
}

void cua_catalog_free(CuaCatalog *catalog)
{
    g_hash_table_unref(catalog->by_identity);
    g_ptr_array_unref(catalog->files);
    g_hash_table_unref(catalog->modules);
    g_hash_table_unref(catalog->functions);
    g_hash_table_unref(catalog->sites);
    g_ptr_array_unref(catalog->site_probes);
    g_ptr_array_unref(catalog->probes);
    g_hash_table_unref(catalog->unprobed);
    g_free(catalog);
}

static CuaFile *add_file(CuaCatalog *catalog, const Identity *identity, CuaElf *elf)
{
    CuaFile *file = NULL;
    if (elf) {
        file = g_new0(CuaFile, 1);
        file->elf = elf;
        g_ptr_array_add(catalog->files, file);
    }
    g_hash_table_insert(catalog->by_identity, g_memdup2(identity, sizeof *identity), file);
    return file;
}

static gboolean is_our_root(const char *root)
{
    struct stat ours, theirs;
    return stat("/", &ours) < 0 || stat(root, &theirs) < 0 ||
           (ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino);
}

/* Returns FALSE if there is no such file, or with an `inode`, if it is another. */
static gboolean open_file(CuaCatalog *catalog, const char *route, const char *path,
                          const char *root, guint64 inode, CuaFile **file)
{
    struct stat status;
    if (stat(route, &status) < 0 || !S_ISREG(status.st_mode) || (inode && status.st_ino != inode))
        return FALSE;
    Identity identity = {status.st_dev, status.st_ino, status.st_size,
                         cua_timespec_ns(status.st_ctim)};
    if (g_hash_table_lookup_extended(catalog->by_identity, &identity, NULL, (gpointer *)file))
        return TRUE;
    int fd = open(route, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FALSE;
    *file = add_file(catalog, &identity,
                     cua_elf_open_fd(fd, path, root && !is_our_root(root) ? root : NULL, NULL));
    return TRUE;
}

/* After chroot, /proc gives paths from our root; in another mount namespace, from the process's. */
static gboolean open_either(CuaCatalog *catalog, pid_t pid, const char *path, guint64 inode,
                            CuaFile **file)
{
    g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);
    g_autofree char *route = *path == '/' ? g_strconcat(root, path, NULL)
                                          : g_strdup_printf("/proc/%d/cwd/%s", pid, path);
    return open_file(catalog, route, path, root, inode, file) ||
           open_file(catalog, path, path, NULL, inode, file);
}

CuaFile *cua_catalog_file_named(CuaCatalog *catalog, pid_t pid, const char *path)
{
    CuaFile *file = NULL;
    open_either(catalog, pid, path, 0, &file);
    return file;
}

CuaFile *cua_catalog_file_mapped(CuaCatalog *catalog, pid_t pid, const CuaMapping *mapping)
{
    CuaFile *file = NULL;
    if (!mapping->inode ||
        (!mapping->deleted && open_either(catalog, pid, mapping->path, mapping->inode, &file)))
        return file;
    /* These two still open a deleted file, the first only for root. */
    g_autofree char *by_range =
        g_strdup_printf("/proc/%d/map_files/%" G_GINT64_MODIFIER "x-%" G_GINT64_MODIFIER "x", pid,
                        mapping->start, mapping->end);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
    if (open_file(catalog, by_range, mapping->path, NULL, 0, &file) ||
        open_file(catalog, program, mapping->path, NULL, mapping->inode, &file) ||
        /* Some stacked file systems show another inode in /proc than in stat. */
        (!mapping->deleted && open_either(catalog, pid, mapping->path, 0, &file)))
        return file;

    /* Only while it is mapped does the inode stand for this file. */
    Identity identity = {mapping->device, mapping->inode, mapping->file_start, pid};
    if (g_hash_table_lookup_extended(catalog->by_identity, &identity, NULL, (gpointer *)&file))
        return file;
    return add_file(catalog, &identity, cua_rebuild_elf(pid, mapping));
}

/* Takes `key`. Returns whether the id is new. */
static gboolean intern(GHashTable *table, char *key, guint32 *id)
{
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(table, key));
    if (*id) {
        g_free(key);
        return FALSE;
    }
    *id = g_hash_table_size(table) + 1;
    return g_hash_table_insert(table, key, GUINT_TO_POINTER(*id));
}

static guint32 module_id(CuaCatalog *catalog, const char *name, const char *path,
                         const char *build_id)
{
    guint32 id;
    if (intern(catalog->modules, g_strconcat(path, "\n", build_id, NULL), &id))
        CUA_PUT(catalog->session->sink, MODULE, module, id, name, path, build_id);
    return id;
}

guint32 cua_catalog_module_of(CuaCatalog *catalog, CuaFile *file)
{
    if (!file->module)
        file->module = module_id(catalog, cua_elf_name(file->elf), cua_elf_path(file->elf),
                                 cua_elf_build_id(file->elf));
    return file->module;
}

guint32 cua_catalog_module_named(CuaCatalog *catalog, const char *path)
{
    const char *slash = strrchr(path, '/');
    return module_id(catalog, slash ? slash + 1 : path, path, "");
}

void cua_catalog_add_probe(CuaCatalog *catalog, CuaProbe *probe)
{
    probe->id = catalog->probes->len;
    g_ptr_array_add(catalog->probes, probe);
}

const CuaProbe *cua_catalog_probe(const CuaCatalog *catalog, guint32 id)
{
    return id < catalog->probes->len ? catalog->probes->pdata[id] : NULL;
}

/* `definer` may be NULL. */
static guint32 function_id(CuaCatalog *catalog, CuaFile *definer, const char *symbol)
{
    guint32 module = definer ? cua_catalog_module_of(catalog, definer) : 0, id;
    if (intern(catalog->functions, g_strdup_printf("%u %s", module, symbol), &id)) {
        g_autofree char *name = cua_demangle(symbol);
        CUA_PUT(catalog->session->sink, FUNCTION, function, id, module, symbol, name);
    }
    return id;
}

static gboolean exports(CuaFile *file, const char *name)
{
    const CuaSymbol *symbol = cua_elf_find(file->elf, name);
    return symbol && symbol->exported;
}

static CuaFile *definer_of(const CuaCatalog *catalog, const CuaProbe *probe)
{
    if (!probe->is_import || exports(probe->file, probe->symbol))
        return probe->file;
    for (guint i = 0; i < catalog->files->len; i++)
        if (exports(catalog->files->pdata[i], probe->symbol))
            return catalog->files->pdata[i];
    return NULL;
}

guint32 cua_catalog_site(CuaCatalog *catalog, const CuaProbe *probe, CuaFile *caller,
                         guint64 caller_offset)
{
    /* An import is called by its own module, whoever that call returns to. */
    if (probe->is_import && caller != probe->file) {
        caller = probe->file;
        caller_offset = 0;
    }
    if (!probe->selected ||
        (catalog->session->options.external && !probe->is_import && caller == probe->file))
        return 0;
    SiteKey key = {probe, caller, caller ? caller_offset : 0};
    guint32 id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->sites, &key));
    if (id)
        return id;
    if (catalog->session->options.external && probe->is_import &&
        exports(probe->file, probe->symbol))
        return 0;
    id = catalog->site_probes->len;
    g_hash_table_insert(catalog->sites, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(id));
    CuaProbe *own = catalog->probes->pdata[probe->id];
    g_ptr_array_add(catalog->site_probes, own);
    if (!own->function)
        own->function = function_id(catalog, definer_of(catalog, probe), probe->symbol);

    /* A call that never returns may be its function's last instruction. */
    const CuaSymbol *around = key.offset ? cua_elf_function_at(caller->elf, key.offset - 1) : NULL;
    g_autofree char *name = around ? cua_demangle(around->name) : NULL;
    guint32 module = caller ? cua_catalog_module_of(catalog, caller) : 0;
    CUA_PUT(catalog->session->sink, SITE, site, id, own->function, probe->kind, module, key.offset,
            name ? name : "");
    return id;
}

guint32 cua_catalog_tail_site(CuaCatalog *catalog, const CuaProbe *probe, guint32 jumper)
{
    const CuaProbe *from = catalog->site_probes->pdata[jumper];
    return cua_catalog_site(catalog, probe, from->file, from->is_import ? 0 : from->address + 1);
}

guint32 cua_catalog_function_of_site(const CuaCatalog *catalog, guint32 site)
{
    const CuaProbe *probe = catalog->site_probes->pdata[site];
    return probe ? probe->function : 0;
}

void cua_catalog_unprobed(CuaCatalog *catalog, CuaFile *file, const char *symbol,
                          const char *reason)
{
    const char *library = cua_elf_name(file->elf);
    if (g_hash_table_add(catalog->unprobed, g_strconcat(library, "\n", symbol, NULL)))
        CUA_PUT(catalog->session->sink, UNPROBED, unprobed, symbol, library, reason, "");
}

static void send_unmatched(const char *name, const char *reason, const char *hint, void *sink)
{
    CUA_PUT((CuaSink *)sink, UNPROBED, unprobed, name, "", reason, hint);
}

void cua_catalog_report_unmatched(CuaCatalog *catalog)
{
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    for (guint i = 0; i < catalog->files->len; i++)
        g_ptr_array_add(modules, ((CuaFile *)catalog->files->pdata[i])->elf);
    cua_selection_unmatched(catalog->session->options.selection, modules, send_unmatched,
                            catalog->session->sink);
}
