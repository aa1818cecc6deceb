#include "tracer/plan/code.h"

CuaCode *cua_code_new(const CuaLayout *layout, gboolean with_symbols)
{
    CuaCode *code = g_new0(CuaCode, 1);
    code->layout = layout;
    code->decoder = cua_instruction_decoder_new();
    if (with_symbols)
        code->symbols = cua_elf_functions(layout->elf, &code->symbol_count);
    code->surveys = g_hash_table_new(NULL, NULL);
    code->starts = cua_marks_new(layout->span);
    return code;
}

void cua_code_free(CuaCode *code)
{
    cua_instruction_decoder_free(code->decoder);
    g_hash_table_unref(code->surveys);
    cua_marks_clear(&code->starts);
    g_free(code);
}

gboolean cua_code_decode(CuaCode *code, guint64 address, CuaInstruction *instruction)
{
    if (!code->recent || !cua_range_has(code->recent->range, address))
        code->recent = cua_layout_segment(code->layout, address);
    const CuaCodeSegment *segment = code->recent;
    if (!segment)
        return FALSE;
    if (address >= segment->slack)
        return cua_instruction_filler(address, instruction);
    return cua_instruction_decode(code->decoder, cua_segment_bytes(segment, address),
                                  segment->slack - address, address, instruction);
}

gboolean cua_code_can_copy(const CuaCode *code, const CuaInstruction *instruction)
{
    CuaRange span = code->layout->span;
    if (cua_instruction_has_target(instruction) &&
        (instruction->target < span.start || instruction->target > span.end))
        return FALSE;
    return cua_emit_can_copy(instruction);
}

static gsize count_symbols_below(const CuaCode *code, guint64 address)
{
    return cua_symbols_count_below(code->symbols, code->symbol_count, address);
}

const CuaSymbol *cua_code_symbol(const CuaCode *code, guint64 address)
{
    gsize index = count_symbols_below(code, address);
    if (index == code->symbol_count || code->symbols[index].address != address)
        return NULL;
    return &code->symbols[index];
}

gboolean cua_code_is_named(const CuaCode *code, const CuaSymbol *first,
                           gboolean (*matches)(const char *name))
{
    if (!first)
        return FALSE;
    const CuaSymbol *end = code->symbols + code->symbol_count;
    for (const CuaSymbol *alias = first; alias < end && alias->address == first->address; alias++)
        if (matches(alias->name))
            return TRUE;
    return FALSE;
}

guint64 cua_code_next_start(const CuaCode *code, guint64 address)
{
    const CuaCodeSegment *segment = cua_layout_segment(code->layout, address);
    if (!segment)
        return address;
    guint64 next = MIN(segment->range.end, cua_frames_next_start(code->layout->frames, address));
    gsize index = count_symbols_below(code, address + 1);
    return index < code->symbol_count ? MIN(next, code->symbols[index].address) : next;
}

/* Narrows `unit` to one side of a place where something begins or ends. */
static void cut(CuaUnit *unit, guint64 address, guint64 bound)
{
    if (bound <= address)
        unit->range.start = MAX(unit->range.start, bound);
    else
        unit->range.end = MIN(unit->range.end, bound);
}

gboolean cua_code_unit(const CuaCode *code, guint64 address, CuaUnit *unit)
{
    const CuaCodeSegment *segment = cua_layout_segment(code->layout, address);
    if (!segment)
        return FALSE;
    *unit = (CuaUnit){.range = {segment->range.start, cua_code_next_start(code, address)}};

    if (cua_frames_before(code->layout->frames, address, &unit->frame)) {
        cut(unit, address, unit->frame.start);
        cut(unit, address, unit->frame.end);
        unit->has_frame = address < unit->frame.end;
    }
    unit->is_gap = !unit->has_frame;

    gsize count = count_symbols_below(code, address + 1);
    if (count) {
        const CuaSymbol *symbol = &code->symbols[count - 1];
        cut(unit, address, symbol->address);
        cut(unit, address, symbol->address + symbol->size);
        unit->is_gap &= address - symbol->address >= symbol->size;
        if (symbol->address == unit->range.start)
            unit->symbol = cua_code_symbol(code, symbol->address);
    }
    return TRUE;
}

static CuaSurvey survey(CuaCode *code, CuaRange range)
{
    CuaSurvey found = CUA_SURVEY_DONE;
    CuaInstruction instruction = {.end = range.start};
    while (instruction.end < range.end) {
        if (!cua_code_decode(code, instruction.end, &instruction) || instruction.end > range.end)
            return found;
        cua_marks_add(&code->starts, instruction.address);
        if (instruction.form.flow == CUA_FLOW_JUMP_INDIRECT && instruction.form.base != CUA_BASE_PC)
            found |= CUA_SURVEY_INDIRECT_JUMP;
        else if (instruction.form.flow == CUA_FLOW_SYSCALL)
            found |= CUA_SURVEY_SYSCALL;
        else if (instruction.form.op == CUA_OP_ODD)
            return found;
    }
    return found | CUA_SURVEY_CLEAN;
}

CuaSurvey cua_code_survey(CuaCode *code, const CuaUnit *unit)
{
    gpointer key = GSIZE_TO_POINTER(unit->range.start);
    CuaSurvey found = GPOINTER_TO_UINT(g_hash_table_lookup(code->surveys, key));
    if (!found) {
        found = survey(code, unit->range);
        g_hash_table_insert(code->surveys, key, GUINT_TO_POINTER(found));
    }
    return found;
}

gboolean cua_code_starts_instruction(CuaCode *code, guint64 address)
{
    enum { RUN_UP_BYTES = 1024 };
    CuaUnit unit;
    if (!cua_code_unit(code, address, &unit))
        return FALSE;
    guint64 at = address - MIN(address - unit.range.start, (guint64)RUN_UP_BYTES);
    for (CuaInstruction instruction; at < address;)
        at = cua_code_decode(code, at, &instruction) ? instruction.end : at + 1;
    return at == address;
}

gboolean cua_code_instruction_over(CuaCode *code, guint64 address, CuaInstruction *instruction)
{
    CuaUnit unit;
    if (!cua_code_unit(code, address, &unit) || !(cua_code_survey(code, &unit) & CUA_SURVEY_CLEAN))
        return FALSE;
    while (address > unit.range.start && !cua_marks_has(&code->starts, address))
        address--;
    return cua_code_decode(code, address, instruction);
}
