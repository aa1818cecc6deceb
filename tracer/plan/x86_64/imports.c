#include "tracer/plan/imports.h"

#include "tracer/plan/x86_64/registers.h"

enum { OPCODE_AND_MODRM_SIZE = 2, OPCODE_LOAD = 0x8b, PREFIX_BND = 0xf2, STEPS_MAX = 20000 };
enum { STUB_LEAD_MAX = 5 }; /* endbr64 and a prefix */

/* A place in the function, and the registers that hold the slot's content there. */
typedef struct {
    guint64 address;
    guint16 holders;
} Path;

typedef struct {
    CuaCode *code;
    CuaRange function;
    GArray *paths;    /* still to follow */
    GHashTable *seen; /* address → the holders that it was followed with */
    gboolean is_called;
} Flow;

/* Updates `holders` across a call or an indirect jump. FALSE if the pointer may be passed on. */
static gboolean pass_transfer(Flow *flow, const CuaInstruction *transfer, guint16 *holders)
{
    guint16 used = transfer->form.reads & *holders;
    if (used && transfer->form.base != CUA_BASE_NONE)
        return FALSE;
    /* Even the register that is called could be an argument too. */
    if (*holders & CUA_ARGUMENT_REGISTERS & ~used)
        return FALSE;
    flow->is_called |= used != 0;

    gboolean may_be_switch = transfer->form.flow == CUA_FLOW_JUMP_INDIRECT && !used &&
                             transfer->form.base != CUA_BASE_PC;
    *holders &= CUA_SAVED_REGISTERS;
    return !may_be_switch;
}

/* Updates `holders` across one instruction. FALSE if it uses the pointer as a value. */
static gboolean pass(Flow *flow, const CuaInstruction *instruction, guint16 *holders)
{
    const CuaForm *form = &instruction->form;
    if (cua_instruction_is_call(instruction) || form->flow == CUA_FLOW_JUMP_INDIRECT)
        return pass_transfer(flow, instruction, holders);
    if (form->flow == CUA_FLOW_RETURN)
        return !(*holders & (CUA_RAX | CUA_RDX));
    if (form->flow == CUA_FLOW_SYSCALL)
        return FALSE;

    if (!(form->reads & *holders))
        *holders &= ~form->writes;
    else if (form->op == CUA_OP_COPY)
        *holders |= form->writes;
    else
        return FALSE;

    if (form->is_direct && *holders) {
        if (!cua_range_has(flow->function, instruction->target))
            return FALSE;
        g_array_append_vals(flow->paths, &(Path){instruction->target, *holders}, 1);
    }
    return TRUE;
}

static gboolean follow(Flow *flow, Path path)
{
    while (path.holders && cua_range_has(flow->function, path.address)) {
        gpointer key = GSIZE_TO_POINTER(path.address);
        guint seen = GPOINTER_TO_UINT(g_hash_table_lookup(flow->seen, key));
        if (!(path.holders & ~seen))
            return TRUE;
        g_hash_table_insert(flow->seen, key, GUINT_TO_POINTER(seen | path.holders));

        CuaInstruction instruction;
        if (g_hash_table_size(flow->seen) > STEPS_MAX ||
            !cua_code_decode(flow->code, path.address, &instruction) ||
            !pass(flow, &instruction, &path.holders))
            return FALSE;
        if (cua_instruction_ends_flow(&instruction))
            return TRUE;
        path.address = instruction.end;
    }
    return TRUE;
}

/* A pointer that is compared, stored or passed on must stay the function's own address. */
static gboolean is_only_called(CuaCode *code, const CuaInstruction *load)
{
    CuaUnit unit;
    if (!cua_code_unit(code, load->address, &unit))
        return FALSE;
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(Path));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Flow flow = {.code = code, .function = unit.range, .paths = paths, .seen = seen};
    g_array_append_vals(paths, &(Path){load->end, load->form.writes}, 1);
    for (guint i = 0; i < paths->len; i++)
        if (!follow(&flow, g_array_index(paths, Path, i)))
            return FALSE;
    return flow.is_called;
}

gboolean cua_imports_site(CuaCode *code, const CuaScanHit *hit, CuaInstruction *site)
{
    /* Six bytes do not name one slot by chance, so no instruction boundary is needed; PLTs often
     * have neither symbols nor unwind information. Any prefix (bnd, notrack) stays as it is. */
    if (!hit->field || !cua_code_decode(code, hit->field - OPCODE_AND_MODRM_SIZE, site) ||
        site->form.base != CUA_BASE_PC || site->target != hit->to)
        return FALSE;
    if (site->form.flow == CUA_FLOW_JUMP_INDIRECT || site->form.flow == CUA_FLOW_CALL_INDIRECT)
        return !site->form.is_pinned;

    return site->bytes[0] == OPCODE_LOAD && cua_code_instruction_over(code, hit->field, site) &&
           site->form.base == CUA_BASE_PC && site->target == hit->to && is_only_called(code, site);
}

guint64 cua_imports_stub(CuaCode *code, const CuaInstruction *site)
{
    if (site->form.flow != CUA_FLOW_JUMP_INDIRECT)
        return 0;
    for (guint lead = STUB_LEAD_MAX; lead > 0; lead--) {
        CuaInstruction next;
        gboolean is_valid = cua_code_decode(code, site->address - lead, &next);
        if (is_valid && next.form.op == CUA_OP_MARKER)
            is_valid = cua_code_decode(code, next.end, &next);
        else
            is_valid = is_valid && next.bytes[0] == PREFIX_BND;
        if (is_valid && next.form.flow == CUA_FLOW_JUMP_INDIRECT && next.end == site->end)
            return site->address - lead;
    }
    return site->address;
}
