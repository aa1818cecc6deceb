#include "tracer/space_private.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/compare.h"
#include "tracer/proc.h"

static CuaLoaded *module_at(const CuaSpace *space, guint index)
{
    return &g_array_index(space->modules, CuaLoaded, index);
}

static guint install_count(const CuaLoaded *module)
{
    return module->installs ? module->installs->len : 0;
}

static const CuaInstall *install_at(const CuaLoaded *module, guint index)
{
    return &g_array_index(module->installs, CuaInstall, index);
}

static void clear_module(gpointer module)
{
    g_clear_pointer(&((CuaLoaded *)module)->installs, g_array_unref);
}

CuaSpace *cua_space_new(CuaSession *session, pid_t pid, guint64 stub)
{
    CuaSpace *space = g_new(CuaSpace, 1);
    *space =
        (CuaSpace){session, 1, pid, -1, stub, FALSE, g_array_new(FALSE, FALSE, sizeof(CuaLoaded))};
    g_array_set_clear_func(space->modules, clear_module);
    return space;
}

CuaSpace *cua_space_fork(const CuaSpace *space, pid_t pid)
{
    CuaSpace *copy = cua_space_new(space->session, pid, space->stub);
    copy->has_straight_gates = space->has_straight_gates;
    g_array_append_vals(copy->modules, space->modules->data, space->modules->len);
    for (guint i = 0; i < copy->modules->len; i++)
        if (module_at(copy, i)->installs)
            g_array_ref(module_at(copy, i)->installs);
    return copy;
}

CuaSpace *cua_space_ref(CuaSpace *space)
{
    space->references++;
    return space;
}

void cua_space_unref(CuaSpace *space)
{
    if (--space->references)
        return;
    cua_space_rest(space);
    g_array_unref(space->modules);
    g_free(space);
}

void cua_space_rest(CuaSpace *space)
{
    if (space->memory >= 0)
        close(space->memory);
    space->memory = -1;
}

void cua_space_use_task(CuaSpace *space, pid_t tid)
{
    space->pid = tid;
}

static int memory_of(CuaSpace *space)
{
    if (space->memory < 0) {
        g_autofree char *path = g_strdup_printf("/proc/%d/mem", space->pid);
        space->memory = open(path, O_RDWR | O_CLOEXEC);
    }
    return space->memory;
}

gboolean cua_space_read(CuaSpace *space, guint64 address, void *bytes, gsize size)
{
    return pread(memory_of(space), bytes, size, (off_t)address) == (ssize_t)size;
}

gboolean cua_space_write(CuaSpace *space, guint64 address, const void *bytes, gsize size)
{
    return pwrite(memory_of(space), bytes, size, (off_t)address) == (ssize_t)size;
}

static int compare_with_module(const void *address, const void *item)
{
    const CuaLoaded *module = item;
    return (*(const guint64 *)address >= module->end) - (*(const guint64 *)address < module->start);
}

static CuaLoaded *find_module(const CuaSpace *space, guint64 address)
{
    return !space->modules->len ? NULL
                                : bsearch(&address, space->modules->data, space->modules->len,
                                          sizeof(CuaLoaded), compare_with_module);
}

CuaFile *cua_space_file_at(const CuaSpace *space, guint64 address, guint64 *bias)
{
    const CuaLoaded *module = find_module(space, address);
    if (module && bias)
        *bias = module->bias;
    return module ? module->file : NULL;
}

guint32 cua_space_site(CuaSpace *space, const CuaProbe *probe, guint64 caller)
{
    guint64 bias = 0;
    CuaFile *file = cua_space_file_at(space, caller, &bias);
    return cua_catalog_site(space->session->catalog, probe, file, caller - bias);
}

void cua_space_switch_gates(CuaSpace *space, gboolean straight)
{
    if (space->has_straight_gates == straight)
        return;
    space->has_straight_gates = straight;
    for (guint i = 0; i < space->modules->len; i++)
        for (guint j = 0; j < install_count(module_at(space, i)); j++)
            cua_install_switch_gates(space, install_at(module_at(space, i), j), straight);
    cua_space_rest(space);
}

/* Any of its mappings will do: some programs move their text to anonymous huge pages. */
static gboolean is_still_mapped(const CuaLoaded *module, const CuaMaps *maps)
{
    for (gsize i = cua_maps_first_above(maps, module->start);
         i < maps->count && maps->items[i].start < module->end; i++)
        if (maps->items[i].inode == module->inode)
            return TRUE;
    return FALSE;
}

static gboolean forget_gone(CuaSpace *space, CuaDriver *driver, const CuaMaps *maps)
{
    guint before = space->modules->len;
    for (guint i = before; i-- > 0;) {
        const CuaLoaded *module = module_at(space, i);
        if (is_still_mapped(module, maps))
            continue;
        for (guint j = 0; j < install_count(module); j++)
            driver->unmap(driver, install_at(module, j)->area,
                          cua_plan_area_size(install_at(module, j)->set->plan));
        g_array_remove_index(space->modules, i);
    }
    return space->modules->len < before;
}

/* Works out where the whole module lies from one mapping of its code. */
static gboolean place_module(CuaLoaded *module, const CuaMapping *code)
{
    Elf *handle = cua_elf_handle(module->file->elf);
    guint64 low = G_MAXUINT64, high = 0;
    gboolean found = FALSE;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(handle, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        low = MIN(low, segment.p_vaddr & -(guint64)CUA_MAP_PAGE_BYTES);
        high = MAX(high, segment.p_vaddr + segment.p_memsz);
        if (!found && (segment.p_flags & PF_X) &&
            code->offset >= (segment.p_offset & -(guint64)CUA_MAP_PAGE_BYTES) &&
            code->offset < segment.p_offset + segment.p_filesz) {
            module->bias = code->start - code->offset - (segment.p_vaddr - segment.p_offset);
            found = TRUE;
        }
    }
    module->start = module->bias + low;
    module->end = module->bias + high;
    return found;
}

static int by_start(gconstpointer a, gconstpointer b)
{
    return compare_with_module(&((const CuaLoaded *)a)->start, b);
}

static gboolean has_main(const CuaSpace *space)
{
    for (guint i = 0; i < space->modules->len; i++)
        if (module_at(space, i)->is_main)
            return TRUE;
    return FALSE;
}

/* Returns the start addresses of the modules that it added. */
static GArray *add_new(CuaSpace *space, const CuaMaps *maps)
{
    g_autofree char *program = has_main(space) ? NULL : cua_proc_link(space->pid, "exe");
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(CuaLoaded));
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(guint64));
    guint64 covered = 0;
    for (const CuaMapping *code = maps->items; code < maps->items + maps->count; code++) {
        if (!code->executable || code->shared || !code->inode || code->start < covered ||
            find_module(space, code->start))
            continue;
        CuaLoaded module = {.inode = code->inode};
        if (space->stub >= code->start && space->stub < code->end)
            continue; /* the guest itself */
        module.file = cua_catalog_file_mapped(space->session->catalog, space->pid, code);
        if (!module.file || !place_module(&module, code))
            continue;
        module.is_main = program && g_str_has_prefix(program, code->path) &&
                         (code->deleted || g_str_equal(program, code->path));
        covered = module.end;
        cua_selection_notice(space->session->options.selection, module.file->elf, module.is_main);
        g_array_append_val(added, module);
        g_array_append_val(starts, module.start);
    }
    g_array_append_vals(space->modules, added->data, added->len);
    if (added->len)
        g_array_sort(space->modules, by_start);
    return starts;
}

static gboolean is_wanted(const GArray *wants, guint64 address)
{
    for (guint i = 0; i < wants->len; i++)
        if (g_array_index(wants, CuaWant, i).target.address == address)
            return TRUE;
    return FALSE;
}

/* The want for the function that an IFUNC has picked. */
static gboolean want_target(CuaSpace *space, const CuaLoaded *module, const char *symbol,
                            guint64 target, CuaWant *want)
{
    if (target < module->start || target >= module->end) {
        cua_catalog_unprobed(space->session->catalog, module->file, symbol,
                             "is an IFUNC that picks code outside its library");
        return FALSE;
    }
    *want = (CuaWant){{target - module->bias, 0, NULL}, symbol, CUA_PROBE_TIMED, TRUE};
    return TRUE;
}

static gboolean picks_by_processor(const CuaLoaded *module)
{
    const char *name = cua_elf_name(module->file->elf);
    return g_str_has_prefix(name, "libc.") || g_str_has_prefix(name, "libm.");
}

static GArray *resolve_wants(CuaSpace *space, CuaDriver *driver, const CuaLoaded *module,
                             const GArray *wants)
{
    GArray *resolved = g_array_sized_new(FALSE, FALSE, sizeof(CuaWant), wants->len);
    g_autoptr(GArray) resolvers = g_array_new(FALSE, FALSE, sizeof(CuaWant));
    for (guint i = 0; i < wants->len; i++) {
        const CuaWant *want = &g_array_index(wants, CuaWant, i);
        g_array_append_vals(want->role == CUA_PROBE_RESOLVER ? resolvers : resolved, want, 1);
    }
    for (guint i = 0; i < resolvers->len; i++) {
        CuaWant want = g_array_index(resolvers, CuaWant, i);
        /* A lazy binding runs it later, when the program's state may make it pick another. */
        want.selected = FALSE;
        if (!picks_by_processor(module) && !is_wanted(resolved, want.target.address))
            g_array_append_val(resolved, want);
        guint64 target = driver->call(driver, module->bias + want.target.address);
        if (driver->is_stopped)
            break;
        if (want_target(space, module, want.symbol, target, &want) &&
            !is_wanted(resolved, want.target.address))
            g_array_append_val(resolved, want);
    }
    return resolved;
}

/* glibc tells of a new library before it relocates it, or in later versions after. The address of
 * its first constructor, which nearly every library has, shows which. */
static gboolean is_relocated(CuaSpace *space, const CuaLoaded *module)
{
    guint64 address = cua_elf_tag(module->file->elf, DT_INIT_ARRAY), word;
    gsize size = 0;
    const guint8 *in_file = address ? cua_elf_bytes_at(module->file->elf, address, &size) : NULL;
    return in_file && size >= sizeof word &&
           cua_space_read(space, module->bias + address, &word, sizeof word) &&
           memcmp(in_file, &word, sizeof word) != 0;
}

static gboolean has_resolvers(const GArray *wants)
{
    for (guint i = 0; i < wants->len; i++)
        if (g_array_index(wants, CuaWant, i).role == CUA_PROBE_RESOLVER)
            return TRUE;
    return FALSE;
}

gboolean cua_space_sync(CuaSpace *space, CuaDriver *driver, gboolean relocated)
{
    errno = 0;
    g_autoptr(CuaMaps) maps = cua_maps_read(space->pid);
    if (!maps && errno == EACCES)
        cua_session_note(space->session, CUA_NOTE_MISSING, 0,
                         "A process closed its memory to its own user (PR_SET_DUMPABLE), so the "
                         "libraries that it opened afterwards were not probed; run cua as root.");
    if (!maps || !space->session->options.selection)
        return FALSE;
    gboolean any_gone = forget_gone(space, driver, maps);
    g_autoptr(GArray) starts = add_new(space, maps);
    for (guint i = 0; i < starts->len; i++) {
        CuaLoaded *module = find_module(space, g_array_index(starts, guint64, i));
        if (!module) /* it overlaps another, so no loader put it there */
            continue;
        const GArray *wants = cua_probes_wanted(space->session, module->file, module->is_main,
                                                space->stub ? CUA_PLAN_JUMPS : CUA_PLAN_TRAPS);
        gboolean resolves = has_resolvers(wants) && (relocated || is_relocated(space, module));
        g_autoptr(GArray) resolved = resolves ? resolve_wants(space, driver, module, wants) : NULL;
        if (!driver->is_stopped && (resolved ? resolved->len : wants->len))
            cua_install(space, driver, maps, module, resolved ? resolved : wants);
        if (driver->is_stopped && !module->installs && wants->len)
            g_array_remove_index(space->modules, (guint)(module - module_at(space, 0)));
    }
    return any_gone;
}

static gboolean has_probe_at(const CuaLoaded *module, guint64 address)
{
    for (guint i = 0; i < install_count(module); i++) {
        const CuaProbeSet *set = install_at(module, i)->set;
        for (gsize j = 0; j < set->count; j++)
            if (set->probes[j].address == address)
                return TRUE;
    }
    return FALSE;
}

void cua_space_resolved(CuaSpace *space, CuaDriver *driver, const CuaProbe *resolver,
                        guint64 target)
{
    CuaLoaded *module = find_module(space, target);
    CuaLoaded elsewhere = {.file = resolver->file};
    CuaWant want;
    if (!want_target(space, module && module->file == resolver->file ? module : &elsewhere,
                     resolver->symbol, target, &want) ||
        has_probe_at(module, want.target.address))
        return;
    g_autoptr(CuaMaps) maps = cua_maps_read(space->pid);
    g_autoptr(GArray) wants = g_array_new(FALSE, FALSE, sizeof want);
    g_array_append_val(wants, want);
    if (maps)
        cua_install(space, driver, maps, module, wants);
}

static int compare_with_trap(const void *address, const void *trap)
{
    guint64 left = *(const guint64 *)address, right = ((const CuaTrap *)trap)->address;
    return CUA_COMPARE(left, right);
}

static CuaHit hit_at_gate(const CuaSpace *space, const CuaInstall *install, gsize target)
{
    guint64 gate = install->area + cua_plan_probes(install->set->plan)[target].gate;
    if (space->stub)
        return (CuaHit){NULL, gate};
    return (CuaHit){&install->set->probes[target], gate + install->set->gate_size};
}

static gboolean hit_in_text(const CuaSpace *space, const CuaLoaded *module, guint64 address,
                            CuaHit *hit)
{
    guint64 offset = address - module->bias;
    for (guint i = 0; i < install_count(module); i++) {
        const CuaInstall *install = install_at(module, i);
        gsize count;
        const CuaTrap *traps = cua_plan_traps(install->set->plan, &count);
        const CuaTrap *trap =
            count ? bsearch(&offset, traps, count, sizeof *traps, compare_with_trap) : NULL;
        if (trap && install->has_traps) {
            *hit = trap->is_entry ? hit_at_gate(space, install, trap->target)
                                  : (CuaHit){NULL, install->area + trap->resume};
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean hit_in_area(const CuaSpace *space, const CuaInstall *install, guint64 address,
                            CuaHit *hit)
{
    if (address - install->area >= cua_plan_area_size(install->set->plan))
        return FALSE;
    const CuaPlanProbe *planned = cua_plan_probes(install->set->plan);
    for (gsize i = install->set->count; i-- > 0;) { /* imports come late */
        if (planned[i].way == CUA_WAY_IMPORT && install->area + planned[i].gate == address) {
            *hit = hit_at_gate(space, install, i);
            return TRUE;
        }
    }
    return FALSE;
}

gboolean cua_space_hit(const CuaSpace *space, guint64 address, CuaHit *hit)
{
    const CuaLoaded *module = find_module(space, address);
    if (module)
        return hit_in_text(space, module, address, hit);
    for (guint i = 0; !space->stub && i < space->modules->len; i++)
        for (guint j = 0; j < install_count(module_at(space, i)); j++)
            if (hit_in_area(space, install_at(module_at(space, i), j), address, hit))
                return TRUE;
    return FALSE;
}

void cua_space_restore(CuaSpace *space)
{
    for (guint i = 0; i < space->modules->len; i++)
        for (guint j = install_count(module_at(space, i)); j-- > 0;)
            cua_uninstall(space, module_at(space, i), install_at(module_at(space, i), j));
}

void cua_space_each_area(const CuaSpace *space,
                         void (*each)(guint64 address, gsize size, void *data), void *data)
{
    for (guint i = 0; i < space->modules->len; i++) {
        for (guint j = 0; j < install_count(module_at(space, i)); j++) {
            const CuaInstall *install = install_at(module_at(space, i), j);
            each(install->area, cua_plan_area_size(install->set->plan), data);
        }
    }
}
