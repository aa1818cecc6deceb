#include "tracer/plan/islands.h"

/* Padding is judged as a whole, so this much beyond the reach is watched too. */
enum { PADDING_MAX = 64, BLOCK_ALIGNMENT = 8 };

typedef struct {
    CuaDraft *draft;
    CuaRange reach; /* where the island may begin */
    const GArray *avoid;
} Search;

#define NOWHERE ((CuaRange){0})

/* Looks for room at one instruction of a unit. */
typedef CuaRange (*Trial)(const Search *search, const CuaUnit *unit, CuaSurvey survey,
                          const CuaInstruction *instruction);

static CuaRange around(guint64 address, guint64 distance)
{
    return (CuaRange){address - MIN(address, distance), address + distance};
}

CuaRange cua_islands_reach(guint64 from)
{
    return around(from, CUA_SHORT_REACH + PADDING_MAX);
}

static gboolean is_free(const Search *search, CuaRange island)
{
    for (guint i = 0; i < search->avoid->len; i++) {
        CuaRange other = g_array_index(search->avoid, CuaRange, i);
        if (island.start < other.end && other.start < island.end)
            return FALSE;
    }
    return !cua_marks_has_any(&search->draft->taken, island);
}

/* The bytes that a function's own jump would cover are left to it, probed or not. */
static guint64 first_spare_byte(CuaCode *code, const CuaUnit *unit, guint64 padding)
{
    CuaInstruction first;
    if (!cua_code_decode(code, unit->range.start, &first))
        return padding;
    guint64 patch = first.form.op == CUA_OP_MARKER ? first.end : first.address;
    return MAX(padding, patch + CUA_JUMP_SIZE);
}

/* Only a direct branch shows where it leads: a jump table or a landing pad could be anywhere. */
static gboolean knows_all_labels(const CuaUnit *unit, CuaSurvey survey)
{
    const CuaFde *frame = &unit->frame;
    if (unit->has_frame && (frame->has_landing_pads || frame->start != unit->range.start ||
                            frame->end != unit->range.end))
        return FALSE;
    return !unit->is_gap && !(survey & CUA_SURVEY_INDIRECT_JUMP);
}

static CuaRange try_padding(const Search *search, const CuaUnit *unit, CuaSurvey survey,
                            const CuaInstruction *last)
{
    CuaCode *code = search->draft->code;
    gboolean never_returns =
        cua_instruction_is_call(last) && unit->has_frame && last->end == unit->frame.end;
    if (!cua_instruction_ends_flow(last) && !never_returns)
        return NOWHERE;

    guint64 limit = MIN(cua_code_next_start(code, last->address), last->end + PADDING_MAX);
    CuaRange padding = {last->end, last->end};
    CuaInstruction filler;
    while (cua_code_decode(code, padding.end, &filler) && filler.form.op == CUA_OP_PADDING &&
           filler.end <= limit)
        padding.end = filler.end;
    gboolean is_behind_unit = padding.end >= unit->range.end;
    if (padding.end - padding.start < CUA_JUMP_SIZE || padding.end % BLOCK_ALIGNMENT ||
        !(is_behind_unit || knows_all_labels(unit, survey)) ||
        !cua_references_none(search->draft->references, padding, NOWHERE))
        return NOWHERE;

    /* From the end backwards, so that the rest stays in one piece. */
    guint64 first = first_spare_byte(code, unit, padding.start);
    for (guint64 end = padding.end; end >= first + CUA_JUMP_SIZE; end--) {
        CuaRange island = {end - CUA_JUMP_SIZE, end};
        if (cua_range_has(search->reach, island.start) && is_free(search, island))
            return island;
    }
    return NOWHERE;
}

/* It cannot fault or block, so no signal handler or unwinder will ask where it is. */
static gboolean is_harmless(const CuaCode *code, const CuaInstruction *instruction)
{
    const CuaForm *form = &instruction->form;

    return (form->flow == CUA_FLOW_NEXT || form->flow == CUA_FLOW_BRANCH ||
            form->flow == CUA_FLOW_JUMP || form->flow == CUA_FLOW_RETURN) &&
           (form->base != CUA_BASE_OTHER || form->op == CUA_OP_LEA) && form->op != CUA_OP_MARKER &&
           form->op != CUA_OP_PADDING && cua_code_can_copy(code, instruction);
}

static CuaRange try_detour(const Search *search, const CuaUnit *unit, CuaSurvey survey,
                           const CuaInstruction *first)
{
    CuaCode *code = search->draft->code;
    CuaRange covered = {first->address + 1, first->address + 2 * (guint64)CUA_JUMP_SIZE};
    if (!unit->has_frame || !knows_all_labels(unit, survey) || survey & CUA_SURVEY_SYSCALL ||
        !cua_range_has(search->reach, first->address + CUA_JUMP_SIZE) ||
        first_spare_byte(code, unit, first->address) != first->address)
        return NOWHERE;

    CuaInstruction last = {.end = first->address};
    while (last.end < covered.end)
        if (cua_instruction_ends_flow(&last) || !cua_code_decode(code, last.end, &last) ||
            last.end > unit->range.end || !is_harmless(code, &last))
            return NOWHERE;
    CuaRange detour = {first->address, last.end};
    if (!is_free(search, detour) ||
        !cua_references_none(search->draft->references, covered, NOWHERE))
        return NOWHERE;
    return detour;
}

static CuaRange search_unit(const Search *search, const CuaUnit *unit, Trial trial)
{
    CuaCode *code = search->draft->code;
    CuaSurvey survey = cua_code_survey(code, unit);
    guint64 start = MAX(unit->range.start + PADDING_MAX, search->reach.start) - PADDING_MAX;
    guint64 end = MIN(unit->range.end, search->reach.end);
    CuaRange found = NOWHERE;
    for (guint64 address = start; survey & CUA_SURVEY_CLEAN && address < end && !found.end;
         address++) {
        CuaInstruction instruction;
        if (cua_marks_has(&code->starts, address) && cua_code_decode(code, address, &instruction))
            found = trial(search, unit, survey, &instruction);
    }
    return found;
}

static CuaRange search_around(CuaDraft *draft, guint64 from, const GArray *avoid, Trial trial)
{
    const CuaCodeSegment *segment = cua_layout_segment(draft->code->layout, from - 1);
    Search search = {draft, around(from, CUA_SHORT_REACH), avoid};
    guint64 address = MAX(cua_islands_reach(from).start, segment->range.start);
    CuaRange found = NOWHERE;
    CuaUnit unit;
    while (!found.end && address < search.reach.end && cua_code_unit(draft->code, address, &unit)) {
        found = search_unit(&search, &unit, trial);
        address = MAX(unit.range.end, address + 1);
    }
    return found;
}

guint64 cua_islands_find(CuaDraft *draft, guint64 from, const GArray *avoid)
{
    return search_around(draft, from, avoid, try_padding).start;
}

CuaRange cua_islands_find_detour(CuaDraft *draft, guint64 from, const GArray *avoid)
{
    return search_around(draft, from, avoid, try_detour);
}
