/* The text of one file as instructions, decoded only where a question is asked.
 *
 * Symbols and unwind information cut the text into *units*: functions, parts of functions and the
 * gaps between them. A unit's first byte begins an instruction, so decoding can start there. */
#pragma once
#include "tracer/plan/machine.h"
#include "tracer/plan/marks.h"

typedef struct {
    const CuaLayout *layout;
    const CuaCodeSegment *recent;
    CuaInstructionDecoder *decoder;
    const CuaSymbol *symbols;
    gsize symbol_count;
    GHashTable *surveys; /* the start of a unit → CuaSurvey */
    CuaMarks starts;     /* of the instructions in surveyed units */
} CuaCode;

typedef struct {
    CuaRange range;
    const CuaSymbol *symbol; /* the first that starts at range.start, or NULL */
    gboolean is_gap;         /* nothing describes it: padding, data or unknown code */
    gboolean has_frame;
    CuaFde frame;
} CuaUnit;

typedef enum {
    CUA_SURVEY_DONE = 1,
    CUA_SURVEY_CLEAN = 2, /* valid instructions fill it exactly */
    CUA_SURVEY_INDIRECT_JUMP = 4,
    CUA_SURVEY_SYSCALL = 8,
} CuaSurvey;

CuaCode *cua_code_new(const CuaLayout *layout, gboolean with_symbols);
void cua_code_free(CuaCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaCode, cua_code_free)

gboolean cua_code_decode(CuaCode *code, guint64 address, CuaInstruction *instruction);
/* Whether a copy in the area would do the same, and reach what it refers to. */
gboolean cua_code_can_copy(const CuaCode *code, const CuaInstruction *instruction);
/* FALSE outside the executable segments. */
gboolean cua_code_unit(const CuaCode *code, guint64 address, CuaUnit *unit);
/* The first symbol at exactly `address`, or NULL. */
const CuaSymbol *cua_code_symbol(const CuaCode *code, guint64 address);
/* Whether any of the symbols at the address of `first` has a name that `matches`. */
gboolean cua_code_is_named(const CuaCode *code, const CuaSymbol *first,
                           gboolean (*matches)(const char *name));
/* Where the next function after `address` begins, or else the end of the segment. */
guint64 cua_code_next_start(const CuaCode *code, guint64 address);
/* Decodes the whole unit, once. */
CuaSurvey cua_code_survey(CuaCode *code, const CuaUnit *unit);
/* Whether an instruction begins at `address`, in any unit and at a bounded cost. Far into a unit,
 * this counts on decoding to fall into step. */
gboolean cua_code_starts_instruction(CuaCode *code, guint64 address);
/* The instruction that covers `address`. FALSE unless its unit is clean. */
gboolean cua_code_instruction_over(CuaCode *code, guint64 address, CuaInstruction *instruction);
