#include "tracer/plan/walk.h"

#include <string.h>

#include "format/compare.h"
#include "tracer/plan/x86_64/registers.h"
#include "tracer/plan/x86_64/tables.h"

#define UNKNOWN G_MININT32
enum { WORD_SIZE = 8 };

/* How far below the return address rsp and rbp point. */
typedef struct {
    gint32 sp;
    gint32 fp;
} Stack;

typedef struct {
    guint64 address;
    Stack stack;
} Arrival;

typedef struct {
    CuaCode *code;
    CuaWalk *walk;
    CuaRange function;
    guint64 first; /* the first instruction after any endbr64 */
    Stack body;    /* the best guess for a block that no branch has led to yet */
    GArray *ahead; /* of Arrival: targets not yet reached, the nearest last */
    GArray *cold;  /* of Arrival */
    gboolean is_anonymous;
    gboolean has_left_frame; /* an epilogue has run since the last branch */
    gboolean is_cold;        /* the walk has left the main part */
    gboolean has_ended;      /* some path has come to a proper end */
} Walker;

static void append(GArray **array, const void *element, guint element_size)
{
    if (!*array)
        *array = g_array_new(FALSE, FALSE, element_size);
    g_array_append_vals(*array, element, 1);
}

static gint32 lower(gint32 depth, gint64 bytes)
{
    gint64 sum = (gint64)depth + (gint32)bytes;
    return depth == UNKNOWN || sum != (gint32)sum ? UNKNOWN : (gint32)sum;
}

/* The depth of the address that a memory operand names. */
static gint32 operand_depth(const CuaInstruction *instruction, Stack stack)
{
    const CuaForm *form = &instruction->form;
    if (form->is_indexed || (form->base != CUA_BASE_SP && form->base != CUA_BASE_FP))
        return UNKNOWN;
    return lower(form->base == CUA_BASE_SP ? stack.sp : stack.fp,
                 -cua_instruction_displacement(instruction));
}

static gboolean touches_return(const CuaInstruction *instruction, Stack stack)
{
    CuaOp op = instruction->form.op;
    if (op == CUA_OP_POP && stack.sp == 0)
        return TRUE;
    if (operand_depth(instruction, stack) != 0 || op == CUA_OP_LEA)
        return FALSE;
    /* `lock or $0, (%rsp)` is a fence. */
    return !((op == CUA_OP_OR || op == CUA_OP_ADD) && cua_instruction_immediate(instruction) == 0);
}

/* The depth of the register that `instruction` writes, which was at `before`. */
static gint32 written_depth(const CuaInstruction *instruction, Stack stack, gint32 before)
{
    switch (instruction->form.op) {
    case CUA_OP_SUB:
        return lower(before, cua_instruction_immediate(instruction));
    case CUA_OP_ADD:
        return lower(before, -cua_instruction_immediate(instruction));
    case CUA_OP_LEA:
        return operand_depth(instruction, stack);
    case CUA_OP_COPY:
        if (instruction->form.reads == CUA_RSP)
            return stack.sp;
        return instruction->form.reads == CUA_RBP ? stack.fp : UNKNOWN;
    default:
        return UNKNOWN;
    }
}

static Stack stack_after(const CuaInstruction *instruction, Stack stack)
{
    const CuaForm *form = &instruction->form;
    if (!(form->writes & (CUA_RSP | CUA_RBP)) || form->flow != CUA_FLOW_NEXT)
        return stack;
    if (form->op == CUA_OP_PUSH)
        return (Stack){lower(stack.sp, WORD_SIZE), stack.fp};
    if (form->op == CUA_OP_POP)
        return (Stack){lower(stack.sp, -WORD_SIZE), form->writes & CUA_RBP ? UNKNOWN : stack.fp};
    if (form->op == CUA_OP_LEAVE)
        return (Stack){lower(stack.fp, -WORD_SIZE), UNKNOWN};
    if (form->writes & CUA_RSP)
        return (Stack){written_depth(instruction, stack, stack.sp), stack.fp};
    /* After realigning the stack, gcc builds a frame below a copy of the return address. */
    if (stack.sp == UNKNOWN && form->op == CUA_OP_COPY && form->reads == CUA_RSP)
        return (Stack){UNKNOWN, WORD_SIZE};
    /* Stepping rbp means that it is a cursor, not a frame pointer. */
    return (Stack){stack.sp, written_depth(instruction, stack, UNKNOWN)};
}

static void expect(Walker *walker, Arrival arrival)
{
    GArray *ahead = walker->ahead;
    guint index = ahead->len;
    while (index && g_array_index(ahead, Arrival, index - 1).address < arrival.address)
        index--;
    if (!index || g_array_index(ahead, Arrival, index - 1).address != arrival.address)
        g_array_insert_val(ahead, index, arrival);
}

/* Takes the stack from a branch to `address`, if there was one. */
static gboolean arrive(Walker *walker, guint64 address, Stack *stack)
{
    GArray *ahead = walker->ahead;
    while (ahead->len && g_array_index(ahead, Arrival, ahead->len - 1).address <= address) {
        Arrival arrival = g_array_index(ahead, Arrival, ahead->len - 1);
        g_array_set_size(ahead, ahead->len - 1);
        if (arrival.address == address) {
            *stack = arrival.stack;
            return TRUE;
        }
    }
    return FALSE;
}

/* Without a name to go by, a tail call is an unconditional jump from an empty frame. */
static gboolean leads_to_cold_part(const Walker *walker, const CuaInstruction *branch, Stack stack)
{
    const CuaSymbol *symbol = cua_code_symbol(walker->code, branch->target);
    if (symbol)
        return cua_code_is_named(walker->code, symbol, cua_is_cold_part);
    return branch->form.flow == CUA_FLOW_BRANCH || (stack.sp != 0 && stack.sp != UNKNOWN);
}

static void follow_branch(Walker *walker, const CuaInstruction *branch, CuaRange part, Stack stack)
{
    Arrival arrival = {branch->target, stack};
    if (branch->target == walker->function.start || branch->target == walker->first) {
        /* No loop takes down the frame only to build it again; that is a recursive tail call. */
        if (!(walker->has_left_frame && branch->form.flow == CUA_FLOW_JUMP))
            append(&walker->walk->loops, &branch->address, sizeof(guint64));
    } else if (cua_range_has(part, branch->target)) {
        if (branch->target > branch->address)
            expect(walker, arrival);
    } else if (cua_range_has(walker->function, branch->target)) {
        return;
    } else if (!walker->is_cold && leads_to_cold_part(walker, branch, stack)) {
        append(&walker->cold, &arrival, sizeof arrival);
    } else if (stack.sp == 0 || stack.sp == UNKNOWN) {
        append(&walker->walk->tail_calls, &branch->target, sizeof(guint64));
    }
}

/* Cases, landing pads and loop bodies run in the deepest frame that control flow is seen in. */
static void guess_body(Walker *walker, Stack stack)
{
    if (stack.sp == UNKNOWN || (walker->body.sp != UNKNOWN && stack.sp > walker->body.sp))
        walker->body = stack;
}

static void follow(Walker *walker, const CuaInstruction *instruction, CuaRange part, Stack stack)
{
    /* Arguments on the stack make it deeper at a call than elsewhere. */
    if (!cua_instruction_is_call(instruction) || walker->body.sp == 0)
        guess_body(walker, stack);

    CuaFlow flow = instruction->form.flow;
    if (flow == CUA_FLOW_BRANCH || flow == CUA_FLOW_JUMP)
        follow_branch(walker, instruction, part, stack);
    else if (flow == CUA_FLOW_JUMP_INDIRECT && instruction->form.base == CUA_BASE_PC)
        append(&walker->walk->tail_calls, &instruction->target, sizeof(guint64));
    else if (flow == CUA_FLOW_JUMP_INDIRECT)
        walker->walk->has_indirect_jump = TRUE;
    else if (flow == CUA_FLOW_CALL && instruction->target > instruction->address &&
             cua_range_has(part, instruction->target))
        /* A retpoline, or a look at its own address: that return address is not the caller's. */
        expect(walker, (Arrival){instruction->target, {lower(stack.sp, WORD_SIZE), stack.fp}});
}

/* Decodes in address order from `from`: to the end of `part` if `is_whole`, else as far as the
 * branches seen lead. Returns where it stopped. */
static guint64 walk_part(Walker *walker, Arrival from, CuaRange part, gboolean is_whole)
{
    CuaInstruction instruction = {.end = from.address};
    Stack stack = walker->body = from.stack;
    gboolean is_reached = TRUE;
    g_array_set_size(walker->ahead, 0);
    while (instruction.end < part.end) {
        guint64 address = instruction.end;
        is_reached |= arrive(walker, address, &stack);
        if (!is_reached && !is_whole && !walker->ahead->len)
            break;
        if (!cua_code_decode(walker->code, address, &instruction) ||
            instruction.form.op == CUA_OP_ODD) {
            walker->walk->is_data |= is_reached;
            if (!walker->ahead->len)
                return address;
            instruction.end = g_array_index(walker->ahead, Arrival, walker->ahead->len - 1).address;
            continue;
        }

        walker->walk->reads_return |= touches_return(&instruction, stack);
        gboolean had_frame = stack.sp != 0;
        stack = stack_after(&instruction, stack);
        walker->has_left_frame |= had_frame && stack.sp == 0;
        if (instruction.form.flow == CUA_FLOW_NEXT)
            continue;
        follow(walker, &instruction, part, stack);
        walker->has_left_frame = FALSE;
        walker->has_ended |= cua_instruction_is_call(&instruction);
        if (cua_instruction_ends_flow(&instruction)) {
            /* A PLT entry: its neighbours share its unwind information, but nothing else. */
            if (walker->is_anonymous && address == walker->first &&
                instruction.form.base == CUA_BASE_PC)
                is_whole = FALSE;
            walker->has_ended = TRUE;
            is_reached = FALSE;
            stack = walker->body;
        }
    }
    /* Assembly may run on into the next function. */
    if (is_reached && !walker->is_cold && stack.sp == 0 && !cua_instruction_is_call(&instruction))
        append(&walker->walk->tail_calls, &instruction.end, sizeof(guint64));
    return MIN(instruction.end, part.end);
}

static void walk_cold_parts(Walker *walker)
{
    walker->is_cold = TRUE;
    g_array_sort(walker->cold, cua_compare_u64);
    guint64 done = 0;
    for (guint i = 0; i < walker->cold->len; i++) {
        Arrival arrival = g_array_index(walker->cold, Arrival, i);
        CuaUnit unit;
        if (arrival.address >= done && cua_code_unit(walker->code, arrival.address, &unit))
            done = walk_part(walker, arrival, unit.range, FALSE);
    }
}

void cua_walk_function(CuaCode *code, guint64 start, guint64 size, CuaWalk *walk)
{
    *walk = (CuaWalk){.end = start};
    CuaUnit unit;
    CuaInstruction first;
    if (!cua_code_unit(code, start, &unit) || !cua_code_decode(code, start, &first)) {
        walk->is_data = TRUE;
        return;
    }

    gboolean has_bounds = size || (unit.range.start == start && !unit.is_gap);
    guint64 room = cua_layout_segment(code->layout, start)->range.end - start;
    Walker walker = {
        .code = code,
        .walk = walk,
        .function = {start, size ? start + MIN(size, room) : unit.range.end},
        .first = first.form.op == CUA_OP_MARKER ? first.end : start,
        .is_anonymous = !size && !unit.symbol,
        .ahead = g_array_new(FALSE, FALSE, sizeof(Arrival)),
    };
    walk->end = walk_part(&walker, (Arrival){start, {0, UNKNOWN}}, walker.function, has_bounds);
    if (!walker.has_ended && !cua_code_symbol(code, walk->end))
        walk->is_data = TRUE;
    if (has_bounds)
        walk->end = walker.function.end;
    walker.function.end = walk->end;

    if (walker.cold)
        walk_cold_parts(&walker);
    if (walk->has_indirect_jump)
        walk->table_targets = cua_tables_targets(code, walker.function, walker.first);
    g_array_unref(walker.ahead);
    g_clear_pointer(&walker.cold, g_array_unref);
}

void cua_walk_clear(CuaWalk *walk)
{
    g_clear_pointer(&walk->loops, g_array_unref);
    g_clear_pointer(&walk->tail_calls, g_array_unref);
}
