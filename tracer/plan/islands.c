#include "tracer/plan/islands.h"

/* Padding is judged as a whole, so this much beyond the reach is watched too. */
enum { PADDING_MAX = 64, BLOCK_ALIGNMENT = 8 };

typedef struct {
    CuaDraft *draft;
    CuaRange reach; /* where the island may begin */
    const GArray *avoid;
} Search;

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

/* Padding at the start of a short function's own jump is left to that function, probed or not. */
static guint64 first_spare_byte(CuaCode *code, const CuaUnit *unit, guint64 padding)
{
    CuaInstruction first;
    if (!cua_code_decode(code, unit->range.start, &first))
        return padding;
    guint64 patch = first.form.op == CUA_OP_MARKER ? first.end : first.address;
    return MAX(padding, patch + CUA_JUMP_SIZE);
}

/* Tries the padding behind `last`, an instruction of `unit` that does not go on. */
static guint64 try_padding(const Search *search, const CuaUnit *unit, const CuaInstruction *last)
{
    CuaCode *code = search->draft->code;
    guint64 limit = MIN(cua_code_next_start(code, last->address), last->end + PADDING_MAX);
    CuaRange padding = {last->end, last->end};
    CuaInstruction filler;
    while (cua_code_decode(code, padding.end, &filler) && filler.form.op == CUA_OP_PADDING &&
           filler.end <= limit)
        padding.end = filler.end;
    if (padding.end - padding.start < CUA_JUMP_SIZE || padding.end % BLOCK_ALIGNMENT ||
        !cua_references_none(search->draft->references, padding, (CuaRange){0}))
        return 0;

    /* From the end backwards, so that the rest stays in one piece. */
    guint64 first = first_spare_byte(code, unit, padding.start);
    for (guint64 end = padding.end; end >= first + CUA_JUMP_SIZE; end--) {
        CuaRange island = {end - CUA_JUMP_SIZE, end};
        if (cua_range_has(search->reach, island.start) && is_free(search, island))
            return island.start;
    }
    return 0;
}

static guint64 try_unit(const Search *search, const CuaUnit *unit)
{
    CuaCode *code = search->draft->code;
    CuaSurvey survey = cua_code_survey(code, unit);
    if (!(survey & CUA_SURVEY_CLEAN))
        return 0;
    /* A case label or a landing pad may sit before the alignment of a loop. */
    gboolean knows_all_labels = !unit->is_gap && !(survey & CUA_SURVEY_INDIRECT_JUMP) &&
                                !(unit->has_frame && unit->frame.has_landing_pads);

    guint64 start = MAX(unit->range.start + PADDING_MAX, search->reach.start) - PADDING_MAX;
    guint64 end = MIN(unit->range.end, search->reach.end);
    for (guint64 address = start; address < end; address++) {
        CuaInstruction last;
        if (!cua_marks_has(&code->starts, address) || !cua_code_decode(code, address, &last) ||
            !cua_instruction_ends_flow(&last) || !(knows_all_labels || last.end == unit->range.end))
            continue;
        guint64 island = try_padding(search, unit, &last);
        if (island)
            return island;
    }
    return 0;
}

guint64 cua_islands_find(CuaDraft *draft, guint64 from, const GArray *avoid)
{
    const CuaSegment *segment = cua_image_segment(draft->code->image, from - 1);
    Search search = {draft, around(from, CUA_SHORT_REACH), avoid};
    guint64 address = MAX(cua_islands_reach(from).start, segment->range.start);
    CuaUnit unit;
    while (address < search.reach.end && cua_code_unit(draft->code, address, &unit)) {
        guint64 island = try_unit(&search, &unit);
        if (island)
            return island;
        address = MAX(unit.range.end, address + 1);
    }
    return 0;
}
