#include "tracer/plan/entry.h"

#include "tracer/plan/islands.h"

static const char TAKEN[] = "another probe has its first bytes";
static const char UNMOVABLE[] = "an instruction in its first bytes cannot be moved";
static const char TOO_SHORT[] = "too short for a jump";
static const char BRANCHED_INTO[] = "a branch leads into its first bytes";
static const char LOOP[] = "a loop leads back to its first instruction";

/* The most that is moved to take a whole loop along. */
enum { LOOP_MAX = CUA_SHORT_REACH + CUA_JUMP_SIZE };

typedef enum {
    MOVE_CALL = 1, /* which unbalances the processor's return predictor */
    MOVE_LOOP = 2,
    USE_ISLANDS = 4, /* for branches; a short jump always has one */
    USE_DETOURS = 8, /* to make islands */
    USE_TRAPS = 16,  /* for loops */
    USE_PADDING = MOVE_LOOP | MOVE_CALL | USE_ISLANDS,
} Means;

typedef struct {
    guint width;
    Means means;
} Recipe;

static const Recipe jump_recipes[] = {
    {CUA_JUMP_SIZE, MOVE_LOOP},
    {CUA_SHORT_JUMP_SIZE, MOVE_LOOP},
    {CUA_JUMP_SIZE, USE_PADDING},
    {CUA_SHORT_JUMP_SIZE, USE_PADDING},
    {CUA_JUMP_SIZE, USE_PADDING | USE_DETOURS},
    {CUA_SHORT_JUMP_SIZE, USE_PADDING | USE_DETOURS},
    {CUA_JUMP_SIZE, USE_PADDING | USE_TRAPS},
};
static const Recipe trap_recipe = {CUA_TRAP_SIZE, USE_PADDING | USE_TRAPS};

typedef struct {
    CuaDraft *draft;
    const CuaEntry *entry;
    Means means;
    CuaMove move;
    GArray *redirects; /* of CuaRedirect */
    GArray *detours;   /* of CuaDetour */
    GArray *claims;    /* of CuaRange */
} Attempt;

static Attempt attempt_new(CuaDraft *draft, const CuaEntry *entry, Recipe recipe)
{
    return (Attempt){
        .draft = draft,
        .entry = entry,
        .means = recipe.means,
        .move = {.range = {entry->first, entry->first}, .width = recipe.width},
        .redirects = g_array_new(FALSE, FALSE, sizeof(CuaRedirect)),
        .detours = g_array_new(FALSE, FALSE, sizeof(CuaDetour)),
        .claims = g_array_new(FALSE, FALSE, sizeof(CuaRange)),
    };
}

static void attempt_clear(Attempt *attempt)
{
    g_array_unref(attempt->redirects);
    g_array_unref(attempt->detours);
    g_array_unref(attempt->claims);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

static guint count_loops(const CuaEntry *entry)
{
    return entry->walk.loops ? entry->walk.loops->len : 0;
}

void cua_entry_watch(CuaDraft *draft, const CuaEntry *entry, CuaEffort effort)
{
    gboolean wants_jump = draft->style == CUA_PLAN_JUMPS;
    if (effort == CUA_EFFORT_PLAIN) {
        if (wants_jump)
            cua_references_watch(draft->references,
                                 (CuaRange){entry->first + 1, entry->first + CUA_JUMP_SIZE});
    } else if (wants_jump || count_loops(entry)) {
        /* A short branch to the first bytes may want an island on its far side. */
        CuaRange range = {
            cua_islands_reach(entry->first - MIN(entry->first, CUA_SHORT_REACH)).start,
            cua_islands_reach(entry->first + LOOP_MAX).end};
        cua_references_watch(draft->references, range);
    }
}

static gboolean can_move(const Attempt *attempt, const CuaInstruction *instruction)
{
    /* A thread may be cancelled while it blocks, and must then be where the unwinder knows. */
    if (instruction->form.flow == CUA_FLOW_SYSCALL && instruction->address != attempt->entry->first)
        return FALSE;
    return cua_code_can_copy(attempt->draft->code, instruction);
}

/* Grows the move by whole instructions until it reaches `end`. Returns why not, or NULL. */
static const char *grow(Attempt *attempt, guint64 end)
{
    const CuaEntry *entry = attempt->entry;
    CuaRange *range = &attempt->move.range;
    while (range->end < end) {
        CuaInstruction next;
        if (!cua_code_decode(attempt->draft->code, range->end, &next))
            return range->end < entry->walk.end ? UNMOVABLE : TOO_SHORT;
        if (next.end > entry->limit ||
            (next.address >= entry->walk.end && next.form.op != CUA_OP_PADDING))
            return TOO_SHORT;
        if (!can_move(attempt, &next))
            return UNMOVABLE;
        if (cua_instruction_is_call(&next) && (next.end < end || !(attempt->means & MOVE_CALL)))
            return UNMOVABLE;
        if (cua_instruction_ends_flow(&next) && next.end < MIN(end, entry->walk.end) &&
            entry->has_landing_pads)
            return BRANCHED_INTO;
        /* The rest of a long no-op behind the function stays free for islands. */
        CuaRange bytes = {next.address,
                          next.address >= entry->walk.end ? MIN(next.end, end) : next.end};
        if (cua_marks_has_any(&attempt->draft->taken, bytes))
            return TAKEN;
        range->end = bytes.end;
    }
    return NULL;
}

static gboolean begins_instruction(const Attempt *attempt, guint64 address)
{
    CuaInstruction instruction = {.end = attempt->move.range.start};
    while (instruction.end < address)
        if (!cua_code_decode(attempt->draft->code, instruction.end, &instruction))
            return FALSE;
    return instruction.end == address;
}

static void add_redirect(Attempt *attempt, const CuaInstruction *branch)
{
    for (guint i = 0; i < attempt->redirects->len; i++)
        if (g_array_index(attempt->redirects, CuaRedirect, i).instruction.end == branch->end)
            return;
    CuaRedirect redirect = {.instruction = *branch, .target = attempt->entry->index};
    g_array_append_val(attempt->redirects, redirect);
}

/* Collects the branches to the bytes under the patch. FALSE if something else leads there. */
static gboolean find_branches(Attempt *attempt)
{
    const CuaEntry *entry = attempt->entry;
    CuaRange covered = {entry->first + 1, entry->first + attempt->move.width};
    guint covered_bits = ((1u << attempt->move.width) - 1) << (entry->first - entry->address);
    if (entry->walk.table_targets & covered_bits)
        return FALSE;

    gsize count;
    const CuaScanHit *hits = cua_references_hits(attempt->draft->references, covered, &count);
    CuaInstruction branch;
    for (gsize i = 0; i < count; i++) {
        CuaHitKind kind = cua_references_verify(attempt->draft->references, &hits[i], &branch);
        if (kind == CUA_HIT_FALSE)
            continue;
        if (kind == CUA_HIT_FIXED || !begins_instruction(attempt, hits[i].to))
            return FALSE;
        add_redirect(attempt, &branch);
    }
    for (guint i = 0; i < count_loops(entry); i++)
        if (cua_code_decode(attempt->draft->code, g_array_index(entry->walk.loops, guint64, i),
                            &branch))
            add_redirect(attempt, &branch);
    return TRUE;
}

/* Collects the branches from one moved instruction to another. FALSE if one splits an instruction.
 */
static gboolean find_inner_branches(Attempt *attempt)
{
    CuaRange range = attempt->move.range;
    CuaInstruction instruction = {.end = range.start};
    while (instruction.end < range.end &&
           cua_code_decode(attempt->draft->code, instruction.end, &instruction)) {
        if (!instruction.form.is_direct || cua_instruction_is_call(&instruction) ||
            !cua_range_has(range, instruction.target))
            continue;
        if (!begins_instruction(attempt, instruction.target))
            return FALSE;
        add_redirect(attempt, &instruction);
    }
    return TRUE;
}

/* Takes along everything up to the last short branch back, if the original then never runs. */
static void try_moving_loop(Attempt *attempt)
{
    const CuaEntry *entry = attempt->entry;
    guint64 end = 0;
    for (guint i = 0; i < attempt->redirects->len; i++) {
        const CuaInstruction *branch =
            &g_array_index(attempt->redirects, CuaRedirect, i).instruction;
        if (cua_instruction_is_short_branch(branch) && branch->end <= entry->walk.end)
            end = MAX(end, branch->end);
    }
    if (end <= attempt->move.range.end || entry->walk.has_indirect_jump || entry->has_landing_pads)
        return;

    CuaMove before = attempt->move;
    guint redirect_count = attempt->redirects->len;
    CuaRange loop = {entry->first, end};
    CuaRange rest = {entry->first + attempt->move.width, end};
    attempt->move.range.end = entry->first;
    if (grow(attempt, end) || !cua_references_none(attempt->draft->references, rest, loop) ||
        !find_inner_branches(attempt)) {
        attempt->move = before;
        g_array_set_size(attempt->redirects, redirect_count);
    }
}

static guint64 claim_island(Attempt *attempt, guint64 from)
{
    guint64 island = cua_islands_find(attempt->draft, from, attempt->claims);
    if (island)
        g_array_append_vals(attempt->claims, &(CuaRange){island, island + CUA_JUMP_SIZE}, 1);
    if (island || !(attempt->means & USE_DETOURS))
        return island;

    CuaDetour detour = {cua_islands_find_detour(attempt->draft, from, attempt->claims),
                        attempt->entry->index};
    if (!detour.range.end)
        return 0;
    g_array_append_val(attempt->claims, detour.range);
    g_array_append_val(attempt->detours, detour);
    return detour.range.start + CUA_JUMP_SIZE;
}

/* Finds a way for one branch to reach the copy of its target. */
static gboolean route(Attempt *attempt, CuaRedirect *redirect)
{
    const CuaInstruction *branch = &redirect->instruction;
    CuaRange bytes = {branch->address, branch->end};
    if (branch->form.is_pinned || cua_marks_has_any(&attempt->draft->foreign, bytes))
        return FALSE;
    if (cua_range_has(attempt->move.range, branch->address) ||
        cua_marks_has(&attempt->draft->taken, branch->address)) {
        redirect->way = CUA_REDIRECT_MOVED;
        return TRUE;
    }
    if (!cua_instruction_is_short_branch(branch)) {
        redirect->way = CUA_REDIRECT_IN_PLACE;
        return TRUE;
    }
    if (attempt->means & USE_ISLANDS && (redirect->island = claim_island(attempt, branch->end))) {
        redirect->way = CUA_REDIRECT_ISLAND;
        return TRUE;
    }
    redirect->way = CUA_REDIRECT_TRAP;
    return attempt->means & USE_TRAPS && branch->target <= attempt->entry->first;
}

/* Returns why the recipe will not do, or NULL. */
static const char *attempt_run(Attempt *attempt)
{
    CuaMove *move = &attempt->move;
    const char *reason = grow(attempt, move->range.start + move->width);
    if (reason)
        return reason;
    if (!find_branches(attempt))
        return BRANCHED_INTO;
    if (attempt->means & MOVE_LOOP)
        try_moving_loop(attempt);

    g_array_append_val(attempt->claims, move->range);
    if (move->width == CUA_SHORT_JUMP_SIZE &&
        !(move->island = claim_island(attempt, move->range.start + move->width)))
        return TOO_SHORT;
    for (guint i = 0; i < attempt->redirects->len; i++)
        if (!route(attempt, &g_array_index(attempt->redirects, CuaRedirect, i)))
            return BRANCHED_INTO;
    return NULL;
}

static void commit(const Attempt *attempt, CuaEntry *entry, CuaPlanProbe *probe)
{
    entry->move = attempt->move;
    entry->move.has_labels = attempt->redirects->len > 0;
    probe->way = entry->move.width == CUA_JUMP_SIZE         ? CUA_WAY_JUMP
                 : entry->move.width == CUA_SHORT_JUMP_SIZE ? CUA_WAY_SHORT_JUMP
                                                            : CUA_WAY_TRAP;
    g_array_append_vals(attempt->draft->detours, attempt->detours->data, attempt->detours->len);
    for (guint i = 0; i < attempt->claims->len; i++)
        cua_draft_take(attempt->draft, g_array_index(attempt->claims, CuaRange, i));
    for (guint i = 0; i < attempt->redirects->len; i++)
        cua_draft_redirect(attempt->draft, &g_array_index(attempt->redirects, CuaRedirect, i));
}

static const char *try_recipe(CuaDraft *draft, CuaEntry *entry, Recipe recipe, CuaPlanProbe *probe)
{
    g_auto(Attempt) attempt = attempt_new(draft, entry, recipe);
    const char *reason = attempt_run(&attempt);
    if (!reason)
        commit(&attempt, entry, probe);
    return reason;
}

gboolean cua_entry_can_spare_padding(CuaDraft *draft, const CuaEntry *entry)
{
    g_auto(Attempt) attempt = attempt_new(draft, entry, (Recipe){CUA_JUMP_SIZE, MOVE_CALL});
    return draft->style == CUA_PLAN_JUMPS && !attempt_run(&attempt);
}

gboolean cua_entry_place(CuaDraft *draft, CuaEntry *entry, CuaEffort effort, CuaPlanProbe *probe)
{
    gboolean wants_jump = draft->style == CUA_PLAN_JUMPS;
    if (effort == CUA_EFFORT_PLAIN) {
        Recipe plain = wants_jump ? (Recipe){CUA_JUMP_SIZE, 0} : (Recipe){CUA_TRAP_SIZE, MOVE_CALL};
        return !try_recipe(draft, entry, plain, probe);
    }

    const char *no_jump = NULL;
    for (gsize i = 0; wants_jump && i < G_N_ELEMENTS(jump_recipes); i++) {
        no_jump = try_recipe(draft, entry, jump_recipes[i], probe);
        if (!no_jump) {
            probe->reason = jump_recipes[i].means & USE_TRAPS ? LOOP : NULL;
            return TRUE;
        }
    }
    const char *no_trap = try_recipe(draft, entry, trap_recipe, probe);
    probe->reason = no_trap ? no_trap : no_jump;
    return !no_trap;
}
