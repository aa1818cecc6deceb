#include "tracer/plan/plan.h"

#include <string.h>

#include "tracer/plan/area.h"
#include "tracer/plan/bypass.h"
#include "tracer/plan/entry.h"
#include "tracer/plan/imports.h"
#include "tracer/plan/returns.h"
#include "tracer/plan/study.h"

/* For so few targets, watching all that any of them could need is cheaper than a second scan. */
enum { FEW_TARGETS = 16 };

struct CuaPlanner {
    CuaElf *elf;
    CuaLayout *layout;
};

CuaPlanner *cua_planner_new(CuaElf *elf)
{
    CuaPlanner *planner = g_new0(CuaPlanner, 1);
    planner->elf = elf;
    return planner;
}

void cua_planner_free(CuaPlanner *planner)
{
    g_clear_pointer(&planner->layout, cua_layout_free);
    g_free(planner);
}

/* Without symbols, only unwind information can give the bounds of a function. */
static gboolean have_frames(const CuaLayout *layout, const CuaPlanTarget *targets, gsize count)
{
    CuaFde frame;
    for (gsize i = 0; i < count; i++)
        if (targets[i].import || !cua_frames_before(layout->frames, targets[i].address, &frame) ||
            frame.start != targets[i].address)
            return FALSE;
    return TRUE;
}

static CuaDraft draft_new(const CuaLayout *layout, const CuaPlanOptions *options, gboolean is_local)
{
    CuaDraft draft = {
        .code = cua_code_new(layout, !is_local),
        .style = options->style,
        .foreign = cua_marks_new(layout->span),
        .taken = cua_marks_new(layout->span),
        .turned = cua_marks_new(layout->span),
        .claims = g_array_new(FALSE, FALSE, sizeof(CuaRange)),
        .redirects = g_array_new(FALSE, FALSE, sizeof(CuaRedirect)),
        .detours = g_array_new(FALSE, FALSE, sizeof(CuaDetour)),
        .shortcuts = g_array_new(FALSE, FALSE, sizeof(CuaShortcut)),
    };
    draft.references = cua_references_new(draft.code, is_local);
    for (gsize i = 0; i < options->beside_count; i++) {
        const GArray *claims = options->beside[i]->claims;
        for (guint j = 0; j < claims->len; j++) {
            cua_marks_add_range(&draft.foreign, g_array_index(claims, CuaRange, j));
            cua_marks_add_range(&draft.taken, g_array_index(claims, CuaRange, j));
        }
    }
    return draft;
}

static void draft_clear(CuaDraft *draft)
{
    cua_references_free(draft->references);
    cua_code_free(draft->code);
    cua_marks_clear(&draft->foreign);
    cua_marks_clear(&draft->taken);
    cua_marks_clear(&draft->turned);
    g_array_unref(draft->claims);
    g_array_unref(draft->redirects);
    g_array_unref(draft->detours);
    g_array_unref(draft->shortcuts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CuaDraft, draft_clear)

static CuaRange slot_range(const CuaEntry *entry)
{
    return (CuaRange){entry->address, entry->address + 1};
}

/* Studies every target, and returns the entries of the functions that can be probed. */
static GPtrArray *study(CuaDraft *draft, const CuaPlanTarget *targets, gsize count,
                        CuaEntry *entries, CuaPlanProbe *probes)
{
    for (gsize i = 0; i < count; i++) {
        entries[i].index = i;
        entries[i].address = targets[i].import ? targets[i].import->slot : targets[i].address;
    }
    cua_study_targets(draft, targets, count, entries, probes);

    GPtrArray *functions = g_ptr_array_new();
    CuaReturns *returns = cua_returns_new(draft->code);
    for (gsize i = 0; i < count; i++) {
        CuaEntry *entry = &entries[i];
        const CuaImport *import = targets[i].import;
        if (import) {
            probes[i].reads_return = cua_returns_needed_by_name(import->name);
            if (!cua_layout_segment(draft->code->layout, import->slot))
                cua_references_watch(draft->references, slot_range(entry));
            continue;
        }
        if (probes[i].reason)
            continue;
        probes[i].reads_return = cua_returns_needed(returns, entry->address, &entry->walk);
        cua_entry_watch(draft, entry, count <= FEW_TARGETS ? CUA_EFFORT_FULL : CUA_EFFORT_PLAIN);
        g_ptr_array_add(functions, entry);
    }
    cua_returns_free(returns);
    return functions;
}

static void place_import(CuaDraft *draft, const CuaEntry *entry, CuaPlanProbe *probe)
{
    gsize count;
    const CuaScanHit *hits = cua_references_hits(draft->references, slot_range(entry), &count);
    for (gsize i = 0; i < count; i++) {
        CuaRedirect redirect = {.way = CUA_REDIRECT_IN_PLACE, .target = entry->index};
        CuaInstruction *site = &redirect.instruction;
        if (!cua_imports_site(draft->code, &hits[i], site) || !cua_draft_can_redirect(draft, site))
            continue;
        cua_draft_redirect(draft, &redirect);
        probe->way = CUA_WAY_IMPORT;
    }
}

/* Plain patches come first, since they depend on no other target; then those that need padding, and
 * last those that merely run faster with some. */
static void place_functions(CuaDraft *draft, GPtrArray *functions, CuaPlanProbe *probes)
{
    g_autoptr(GPtrArray) needy = g_ptr_array_new();
    g_autoptr(GPtrArray) modest = g_ptr_array_new();
    for (guint i = 0; i < functions->len; i++) {
        CuaEntry *entry = functions->pdata[i];
        if (!cua_entry_place(draft, entry, CUA_EFFORT_PLAIN, &probes[entry->index]))
            g_ptr_array_add(cua_entry_can_spare_padding(draft, entry) ? modest : needy, entry);
    }

    g_ptr_array_extend(needy, modest, NULL, NULL);
    for (guint i = 0; i < needy->len; i++)
        cua_entry_watch(draft, needy->pdata[i], CUA_EFFORT_FULL);
    cua_references_scan(draft->references);
    for (guint i = 0; i < needy->len; i++) {
        CuaEntry *entry = needy->pdata[i];
        cua_entry_place(draft, entry, CUA_EFFORT_FULL, &probes[entry->index]);
    }
}

CuaPlan *cua_plan_new(CuaPlanner *planner, const CuaPlanTarget *targets, gsize count,
                      const CuaPlanOptions *options)
{
    if (!planner->layout)
        planner->layout = cua_layout_new(planner->elf);
    gboolean is_local = options->are_well_known && have_frames(planner->layout, targets, count);
    g_auto(CuaDraft) draft = draft_new(planner->layout, options, is_local);
    g_autofree CuaEntry *entries = g_new0(CuaEntry, count);

    CuaPlan *plan = g_new(CuaPlan, 1);
    plan->probes = g_new0(CuaPlanProbe, count);
    plan->patches = g_array_new(FALSE, FALSE, sizeof(CuaOpenPatch));
    plan->traps = g_array_new(FALSE, FALSE, sizeof(CuaTrap));
    plan->claims = g_array_ref(draft.claims);
    cua_emitter_init(&plan->area);

    g_autoptr(GPtrArray) functions = study(&draft, targets, count, entries, plan->probes);
    cua_references_scan(draft.references);
    for (gsize i = 0; i < count; i++)
        if (targets[i].import)
            place_import(&draft, &entries[i], &plan->probes[i]);
    place_functions(&draft, functions, plan->probes);
    if (options->bypassed)
        cua_bypass_add(&draft, entries, options->bypassed, count);
    cua_area_write(plan, &draft, entries, count, options);

    for (gsize i = 0; i < count; i++)
        cua_walk_clear(&entries[i].walk);
    return plan;
}

void cua_plan_free(CuaPlan *plan)
{
    cua_emitter_clear(&plan->area);
    g_array_unref(plan->patches);
    g_array_unref(plan->traps);
    g_array_unref(plan->claims);
    g_free(plan->probes);
    g_free(plan);
}

const CuaPlanProbe *cua_plan_probes(const CuaPlan *plan)
{
    return plan->probes;
}

const CuaTrap *cua_plan_traps(const CuaPlan *plan, gsize *count)
{
    *count = plan->traps->len;
    return (const CuaTrap *)plan->traps->data;
}

gsize cua_plan_area_size(const CuaPlan *plan)
{
    return plan->area.bytes->len;
}

GArray *cua_plan_link(const CuaPlan *plan, guint64 bias, guint64 area_address, guint8 *area)
{
    if (plan->area.bytes->len)
        memcpy(area, plan->area.bytes->data, plan->area.bytes->len);
    cua_emit_link(&plan->area, bias, area_address, area);

    GArray *patches = g_array_sized_new(FALSE, FALSE, sizeof(CuaPatch), plan->patches->len);
    for (guint i = 0; i < plan->patches->len; i++) {
        CuaOpenPatch open = g_array_index(plan->patches, CuaOpenPatch, i);
        if (open.field)
            cua_emit_distance(open.patch.after + open.field,
                              bias + open.patch.address + open.field + sizeof(gint32),
                              area_address + open.to);
        g_array_append_val(patches, open.patch);
    }
    return patches;
}
