#include "tracer/ptrace/image.h"

#include <link.h>

#include "tracer/plan/relocate.h"
#include "tracer/ptrace/inject.h"
#include "tracer/ptrace/sigtrap.h"

enum { JUMPS_FOLLOWED_MAX = 32 };

CuaPtraceImage *cua_ptrace_image_new(void)
{
    CuaPtraceImage *image = g_rc_box_new0(CuaPtraceImage);
    image->resolved = g_hash_table_new(NULL, NULL);
    return image;
}

CuaPtraceImage *cua_ptrace_image_fork(const CuaPtraceImage *image, pid_t pid)
{
    CuaPtraceImage *child = cua_ptrace_image_new();
    child->loader_phase = image->loader_phase;
    child->pinned = image->pinned;
    if (image->space) {
        child->space = cua_space_fork(image->space, pid);
        child->breakpoints = cua_breakpoints_fork(image->breakpoints, child->space);
        /* This opens its memory, which we may no longer do once it has dropped privileges. */
        guint8 byte;
        cua_space_read(child->space, 0, &byte, sizeof byte);
    }
    return child;
}

CuaPtraceImage *cua_ptrace_image_ref(CuaPtraceImage *image)
{
    return g_rc_box_acquire(image);
}

static void clear(void *data)
{
    CuaPtraceImage *image = data;
    g_clear_pointer(&image->breakpoints, cua_breakpoints_free);
    g_clear_pointer(&image->space, cua_space_unref);
    g_hash_table_unref(image->resolved);
}

void cua_ptrace_image_unref(CuaPtraceImage *image)
{
    g_rc_box_release_full(image, clear);
}

void cua_ptrace_image_bind(CuaPtraceImage *image, CuaSpace *space)
{
    cua_space_ref(space);
    g_clear_pointer(&image->space, cua_space_unref);
    image->space = space;
    if (image->breakpoints)
        cua_breakpoints_rebind(image->breakpoints, space);
    else
        image->breakpoints = cua_breakpoints_new(space);
}

static void sync_modules(CuaTracee *tracee, gboolean relocated)
{
    CuaPtraceImage *image = tracee->group->image;
    CuaInjector injector = cua_injector(tracee);
    guint64 start_ns = cua_now_ns();
    cua_space_use_task(image->space, tracee->tid);
    if (cua_space_sync(image->space, &injector.driver, relocated)) {
        cua_breakpoints_forget_gone(image->breakpoints);
        g_hash_table_remove_all(image->resolved);
    }
    g_autoptr(CuaMaps) maps = cua_maps_read(tracee->tid);
    if (!maps)
        return;
    cua_sigtrap_watch(tracee, maps);
    cua_breakpoints_survey(image->breakpoints, maps, &injector.driver);
    cua_ptracer_was_busy(tracee->ptracer, start_ns);
}

void cua_ptrace_image_probe(CuaTracee *tracee, gboolean running)
{
    CuaPtraceImage *image = tracee->group->image;
    CuaSpace *space = cua_space_new(tracee->ptracer->session, tracee->tid, 0);
    cua_ptrace_image_bind(image, space);
    cua_space_unref(space);
    image->loader_phase = running ? CUA_LOADER_STARTED : CUA_LOADER_NOT_BEGUN;
    sync_modules(tracee, running);
}

/* Only glibc's loader exports its state. The others are taken to be consistent at all times. */
static gboolean is_consistent(const CuaTracee *tracee, CuaFile *loader, guint64 bias)
{
    const CuaSymbol *symbol = loader ? cua_elf_find(loader->elf, "_r_debug") : NULL;
    struct r_debug state;
    return !symbol || !cua_tracee_read(tracee, bias + symbol->address, &state, sizeof state) ||
           (state.r_version > 0 && state.r_state == RT_CONSISTENT);
}

gboolean cua_ptrace_image_is_loading(const CuaTracee *tracee)
{
    g_autoptr(CuaMaps) maps = cua_maps_read(tracee->tid);
    for (gsize i = 0; maps && i < maps->count; i++) {
        const CuaMapping *mapping = &maps->items[i];
        if (mapping->executable && strstr(mapping->path, "/ld-"))
            return !is_consistent(
                tracee,
                cua_catalog_file_mapped(tracee->ptracer->session->catalog, tracee->tid, mapping),
                mapping->file_start);
    }
    return FALSE;
}

void cua_ptrace_image_follow_loader(CuaTracee *tracee, guint64 address)
{
    CuaPtraceImage *image = tracee->group->image;
    guint64 bias = 0;
    CuaFile *loader = cua_space_file_at(image->space, address, &bias);
    if (!is_consistent(tracee, loader, bias)) {
        image->loader_phase = MAX(image->loader_phase, CUA_LOADER_STARTING);
        return;
    }
    /* glibc reports the first libraries after relocating them, and later ones before. */
    gboolean relocated = image->loader_phase == CUA_LOADER_STARTING;
    if (relocated)
        image->loader_phase = CUA_LOADER_STARTED;
    cua_inject_trust_filters(tracee);
    sync_modules(tracee, relocated);
}

void cua_ptrace_image_follow_resolver(CuaTracee *tracee, const CuaProbe *resolver, guint64 address)
{
    CuaPtraceImage *image = tracee->group->image;
    if (!g_hash_table_add(image->resolved, GSIZE_TO_POINTER(address)))
        return;
    /* Since the loader is calling it, it can run. Asking it here leaves no moment in which its
     * pick is known to the program and has no probe. */
    CuaInjector injector = cua_injector(tracee);
    guint64 target = injector.driver.call(&injector.driver, address);
    cua_space_use_task(image->space, tracee->tid);
    if (target)
        cua_space_resolved(image->space, &injector.driver, resolver, target);
}

gboolean cua_ptrace_image_trap_at(const CuaPtraceImage *image, guint64 address, CuaTrapPlace *place)
{
    if (!image || !image->space)
        return FALSE;
    *place = (CuaTrapPlace){address, cua_breakpoints_find(image->breakpoints, address), {0}};
    if (cua_space_hit(image->space, address, &place->hit))
        return TRUE;
    place->hit = (CuaHit){0};
    return place->breakpoint && (place->breakpoint->resume || place->breakpoint->syscall);
}

guint64 cua_ptrace_image_pass_trap(const CuaTrapPlace *place, pid_t tid, CuaRegisters *registers)
{
    if (!place->hit.resume && place->breakpoint->syscall) {
        cua_registers_load_number(registers, place->address, place->breakpoint->syscall);
        cua_registers_set(tid, registers);
        return 0;
    }
    guint64 resume = place->hit.resume ? place->hit.resume : place->breakpoint->resume;
    cua_registers_jump(tid, registers, resume);
    return resume;
}

typedef struct {
    guint64 address;
    gsize bytes_left; /* in the area that holds it; 0 if none does */
} AreaSearch;

static void search_area(guint64 address, gsize size, void *data)
{
    AreaSearch *search = data;
    if (search->address - address < size)
        search->bytes_left = address + size - search->address;
}

static gsize bytes_left_in_area(const CuaPtraceImage *image, guint64 address)
{
    AreaSearch search = {address, 0};
    if (image->space) {
        cua_space_each_area(image->space, search_area, &search);
        cua_breakpoints_each_area(image->breakpoints, search_area, &search);
    }
    return search.bytes_left;
}

gboolean cua_ptrace_image_is_in_area(const CuaPtraceImage *image, guint64 address)
{
    return bytes_left_in_area(image, address) > 0;
}

guint64 cua_ptrace_image_way_out(const CuaPtraceImage *image, guint64 pc)
{
    for (guint i = 0; i < JUMPS_FOLLOWED_MAX; i++) {
        guint8 code[CUA_INSTRUCTION_MAX];
        gsize size = MIN(sizeof code, bytes_left_in_area(image, pc));
        if (size == 0)
            return pc;
        gboolean indirect;
        if (!cua_space_read(image->space, pc, code, size) ||
            !cua_opcodes_passes_on(code, size, pc, &pc, &indirect) ||
            (indirect && !cua_space_read(image->space, pc, &pc, sizeof pc)))
            return 0;
    }
    return 0;
}

void cua_ptrace_image_restore(CuaPtraceImage *image)
{
    if (!image->space || image->restored)
        return;
    cua_breakpoints_restore(image->breakpoints);
    cua_space_restore(image->space);
    image->restored = TRUE;
}

static void unmap_area(guint64 address, gsize size, void *driver)
{
    ((CuaDriver *)driver)->unmap(driver, address, size);
}

static gboolean has_import_probes(const CuaCatalog *catalog)
{
    const CuaProbe *probe;
    for (guint32 id = 1; (probe = cua_catalog_probe(catalog, id)); id++) {
        if (probe->is_import)
            return TRUE;
    }
    return FALSE;
}

void cua_ptrace_image_unmap_areas(CuaTracee *tracee)
{
    const CuaPtraceImage *image = tracee->group->image;
    CuaInjector injector = cua_injector(tracee);
    if (!image->space)
        return;
    cua_breakpoints_each_area(image->breakpoints, unmap_area, &injector.driver);
    /* The address of an import's gate may live on in a register, or on the stack. */
    if (!has_import_probes(tracee->ptracer->session->catalog))
        cua_space_each_area(image->space, unmap_area, &injector.driver);
}
