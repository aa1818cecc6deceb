/* Writes a set of probes into a process, and takes it out again. */
#include <string.h>

#include "format/shm.h"
#include "tracer/gate.h"
#include "tracer/space_private.h"

enum {
    /* Patches this close together are written with one read and one write. */
    RUN_GAP_BYTES = 4096,
    RUN_BYTES = 256 << 10,
    MAP_TRIES = 8,
};

typedef struct {
    CuaSpace *space;
    guint64 bias;
    const CuaPatch *patches;
    gsize count;
} Patching;

static gsize end_of_run(const Patching *job, gsize first)
{
    gsize end = first + 1;
    while (end < job->count &&
           job->patches[end].address - job->patches[end - 1].address < RUN_GAP_BYTES &&
           job->patches[end].address - job->patches[first].address < RUN_BYTES)
        end++;
    return end;
}

/* Applies, or with `undo` reverts, the patches of the targets that `chosen` marks (NULL: all),
 * where the memory holds what it should. Other targets are marked in `failed`, if that is given. */
static void rewrite(const Patching *job, gboolean undo, const guint8 *chosen, guint8 *failed)
{
    g_autofree guint8 *bytes = g_malloc(RUN_BYTES + CUA_PATCH_MAX);
    for (gsize first = 0, end; first < job->count; first = end) {
        end = end_of_run(job, first);
        guint64 start = job->patches[first].address;
        gsize size = job->patches[end - 1].address + job->patches[end - 1].size - start;
        gboolean readable = cua_space_read(job->space, job->bias + start, bytes, size);
        gboolean changed = FALSE;
        for (const CuaPatch *patch = &job->patches[first]; patch < &job->patches[end]; patch++) {
            guint8 *place = bytes + (patch->address - start);
            if (chosen && !chosen[patch->target])
                continue;
            if (readable && memcmp(place, undo ? patch->after : patch->before, patch->size) == 0) {
                memcpy(place, undo ? patch->before : patch->after, patch->size);
                changed = TRUE;
            } else if (failed) {
                failed[patch->target] = TRUE;
            }
        }
        if (changed && !cua_space_write(job->space, job->bias + start, bytes, size) && failed)
            for (gsize i = first; i < end; i++)
                failed[job->patches[i].target] = TRUE;
    }
}

static guint32 gate_word(const CuaProbe *probe)
{
    static const guint32 roles[] = {
        [CUA_PROBE_TIMED] = CUA_ROLE_TIMED,       [CUA_PROBE_COUNTED] = CUA_ROLE_COUNTED,
        [CUA_PROBE_MARKS] = CUA_ROLE_MARK,        [CUA_PROBE_LOADER] = CUA_ROLE_LOADER,
        [CUA_PROBE_RESOLVER] = CUA_ROLE_RESOLVER,
    };
    return roles[probe->role] << CUA_ROLE_SHIFT | probe->id;
}

static void write_gates(const CuaProbeSet *set, const CuaGateArea *area)
{
    if (area->stub)
        cua_gate_write_header(area);
    for (gsize i = 0; i < set->count; i++) {
        const CuaPlanProbe *planned = &cua_plan_probes(set->plan)[i];
        const CuaProbe *probe = &set->probes[i];
        if (planned->way == CUA_WAY_UNPROBED)
            continue;
        gboolean is_call = probe->role == CUA_PROBE_TIMED || probe->role == CUA_PROBE_COUNTED;
        if (area->stub)
            cua_gate_write(area, planned->gate, gate_word(probe), probe->is_import || !is_call);
        else
            area->bytes[planned->gate] = cua_gate_byte(probe->is_import);
    }
}

static guint64 map_area(CuaDriver *driver, CuaMaps *maps, const CuaLoaded *module, gsize size)
{
    /* Another thread may have mapped something there since we looked. */
    for (int i = 0; i < MAP_TRIES; i++) {
        guint64 address = cua_maps_take_gap(maps, module->start, module->end, size, CUA_PLAN_REACH);
        if (!address || driver->map(driver, address, size))
            return address;
    }
    return 0;
}

static void give_up(CuaSpace *space, const CuaProbe *probe, const char *reason)
{
    if (probe->selected)
        cua_catalog_unprobed(space->session->catalog, probe->file, probe->symbol, reason);
    else if (probe->role == CUA_PROBE_LOADER)
        cua_session_note(space->session, CUA_NOTE_MISSING, 0,
                         "Libraries opened after start-up were not probed: the loader's hook %s.",
                         reason);
}

/* Marks the probes to install. Returns whether there is any. */
static gboolean choose(CuaSpace *space, CuaDriver *driver, CuaInstall *install, guint8 *chosen)
{
    gboolean any = FALSE, refused = FALSE;
    for (gsize i = 0; i < install->set->count; i++) {
        const CuaPlanProbe *planned = &cua_plan_probes(install->set->plan)[i];
        const CuaProbe *probe = &install->set->probes[i];
        gboolean traps = !space->stub || planned->way == CUA_WAY_TRAP || planned->needs_trap;
        gboolean is_optional = !probe->selected && probe->role != CUA_PROBE_LOADER;
        if (planned->way == CUA_WAY_UNPROBED || (traps && space->stub && is_optional))
            continue;
        if (traps && !install->has_traps && !refused) {
            install->has_traps = driver->hold(driver);
            refused = !install->has_traps;
        }
        if (traps && refused)
            give_up(space, probe, "needs a breakpoint, and ptrace is not allowed");
        else
            any = chosen[i] = TRUE;
    }
    return any;
}

static void remember(CuaLoaded *module, const CuaInstall *install)
{
    GArray *installs = module->installs ? g_array_copy(module->installs)
                                        : g_array_new(FALSE, FALSE, sizeof(CuaInstall));
    g_clear_pointer(&module->installs, g_array_unref);
    module->installs = g_array_append_vals(installs, install, 1);
}

static void patch_module(CuaSpace *space, const CuaLoaded *module, const CuaProbeSet *set,
                         const GArray *patches, const guint8 *chosen)
{
    Patching job = {space, module->bias, (const CuaPatch *)patches->data, patches->len};
    g_autofree guint8 *failed = g_malloc0(set->count);
    rewrite(&job, FALSE, chosen, failed);
    if (!memchr(failed, TRUE, set->count))
        return;
    rewrite(&job, TRUE, failed, NULL);
    for (gsize i = 0; i < set->count; i++)
        if (failed[i] && chosen[i])
            give_up(space, &set->probes[i], "has been changed in memory by something else");
}

void cua_install(CuaSpace *space, CuaDriver *driver, CuaMaps *maps, CuaLoaded *module,
                 const GArray *wants)
{
    g_autoptr(GPtrArray) beside = g_ptr_array_new();
    for (guint i = 0; module->installs && i < module->installs->len; i++)
        g_ptr_array_add(beside, g_array_index(module->installs, CuaInstall, i).set->plan);
    CuaPlanStyle style = space->stub ? CUA_PLAN_JUMPS : CUA_PLAN_TRAPS;
    const CuaProbeSet *set = cua_probe_set(space->session, module->file, style, wants, beside);
    CuaInstall install = {.set = set};
    g_autofree guint8 *chosen = g_malloc0(set->count);
    if (!choose(space, driver, &install, chosen))
        return;

    gsize size = cua_plan_area_size(set->plan);
    install.area = map_area(driver, maps, module, size);
    if (driver->is_stopped)
        return;
    const char *failure = "has no room for its probe within reach";
    if (install.area) {
        g_autofree guint8 *bytes = g_malloc(size);
        g_autoptr(GArray) patches = cua_plan_link(set->plan, module->bias, install.area, bytes);
        write_gates(set, &(CuaGateArea){bytes, install.area, space->stub, module->start,
                                        module->end, space->session->options.external});
        if (cua_space_write(space, install.area, bytes, size)) {
            remember(module, &install);
            if (space->has_straight_gates)
                cua_install_switch_gates(space, &install, TRUE);
            patch_module(space, module, set, patches, chosen);
            return;
        }
        driver->unmap(driver, install.area, size);
        failure = "lies in a process whose memory may not be written";
    }
    for (gsize i = 0; i < set->count; i++)
        if (chosen[i])
            give_up(space, &set->probes[i], failure);
}

void cua_uninstall(CuaSpace *space, const CuaLoaded *module, const CuaInstall *install)
{
    const CuaProbeSet *set = install->set;
    g_autofree guint8 *bytes = g_malloc(cua_plan_area_size(set->plan));
    g_autoptr(GArray) patches = cua_plan_link(set->plan, module->bias, install->area, bytes);
    rewrite(&(Patching){space, module->bias, (const CuaPatch *)patches->data, patches->len}, TRUE,
            NULL, NULL);
    const guint8 plain = cua_gate_byte(FALSE);
    for (gsize i = 0; !space->stub && i < set->count; i++) {
        const CuaPlanProbe *planned = &cua_plan_probes(set->plan)[i];
        if (planned->way == CUA_WAY_IMPORT)
            cua_space_write(space, install->area + planned->gate, &plain, 1);
    }
}

void cua_install_switch_gates(CuaSpace *space, const CuaInstall *install, gboolean straight)
{
    const CuaProbeSet *set = install->set;
    gsize size = cua_plan_area_size(set->plan);
    g_autofree guint8 *bytes = g_malloc(size);
    /* The process is running, and by now it may have something else there. */
    gboolean is_ours = cua_space_read(space, install->area, bytes, size);
    for (gsize i = 0; is_ours && i < set->count; i++) {
        const CuaPlanProbe *planned = &cua_plan_probes(set->plan)[i];
        if (planned->way != CUA_WAY_UNPROBED)
            is_ours = cua_gate_switch(bytes + planned->gate + set->gate_size,
                                      gate_word(&set->probes[i]), straight);
    }
    if (is_ours)
        cua_space_write(space, install->area, bytes, size);
}
