#include "tracer/ptrace/hits.h"

#include "format/x86_64/jump.h"
#include "tracer/ptrace/image.h"
#include "tracer/ptrace/sigtrap.h"

enum {
    /* Handling a trap takes less than this, unless there was more to do than is calibrated. */
    USUAL_HANDLING_NS = 5000,
    JUST_AFTER_NS = 300000,
    /* An open call that lies further than this from the stack pointer is on another stack. */
    SAME_STACK_BYTES = 1 << 20,
};

typedef struct {
    CuaStackSource source;
    const CuaTracee *tracee;
} LiveStack;

static gboolean read_word(CuaStackSource *source, guint64 address, guint64 *word)
{
    return cua_tracee_read(((LiveStack *)source)->tracee, address, word, sizeof *word);
}

static CuaFile *file_at(CuaStackSource *source, guint64 address, guint64 *bias)
{
    return cua_space_file_at(((LiveStack *)source)->tracee->group->image->space, address, bias);
}

static void add_stack(const CuaTracee *tracee, const CuaRegisters *registers, guint64 caller)
{
    const CuaSession *session = tracee->ptracer->session;
    LiveStack stack = {{.read = read_word, .file_at = file_at}, tracee};
    cua_registers_for_unwinding(registers, caller, stack.source.registers);
    guint32 frame = cua_unwind(session->unwinder, &stack.source, session->options.stack_depth);
    if (frame)
        cua_calls_add_stack(tracee->thread, frame);
}

static void stall(const CuaTracee *tracee, guint64 duration_ns)
{
    if (tracee->thread && tracee->thread->calls.depth > 0 && duration_ns > 0)
        cua_calls_stall(tracee->thread, duration_ns);
}

void cua_hits_excuse_stop(CuaTracee *tracee, guint64 time_ns)
{
    stall(tracee, cua_now_ns() - time_ns + tracee->ptracer->cost.trap_ns);
}

/* The stack pointer that a longjmp, which is being entered, goes to; 0 if that cannot be read. */
static guint64 jump_target(CuaSpace *space, const CuaRegisters *registers)
{
    guint64 arguments[CUA_ARGUMENT_COUNT], saved = 0, guard = 0;
    cua_registers_arguments(registers, arguments);
    cua_space_read(space, arguments[0] + CUA_JUMP_STACK_OFFSET, &saved, sizeof saved);
    cua_space_read(space, cua_registers_thread_pointer(registers) + CUA_JUMP_GUARD_OFFSET, &guard,
                   sizeof guard);
    return cua_jump_stack(saved, guard);
}

static void mark(CuaTracee *tracee, const CuaProbe *probe, const CuaRegisters *registers,
                 guint64 time_ns)
{
    gboolean throws = g_str_has_prefix(probe->symbol, "_Unwind_");
    tracee->marked = TRUE;
    tracee->throw_depth = throws ? tracee->thread->calls.depth : 0;
    tracee->throw_ns = time_ns;
    cua_calls_mark(tracee->thread, throws ? 0 : jump_target(tracee->group->image->space, registers),
                   time_ns);
}

/* Calls that were open at a throw, and lie below `stack` now, were ended by it. */
static void end_thrown_calls(CuaTracee *tracee, guint64 stack)
{
    const CuaCallStack *calls = &tracee->thread->calls;
    while (calls->depth > 0 && calls->depth <= tracee->throw_depth) {
        guint64 above = ((stack << CUA_STACK_KEY_SHIFT) - calls->frames[calls->depth].stack) >>
                        CUA_STACK_KEY_SHIFT;
        if (above == 0 || above > SAME_STACK_BYTES ||
            !cua_calls_return(tracee->thread, stack - above, MAX(tracee->throw_ns, calls->last_ns),
                              NULL))
            break;
    }
    tracee->throw_depth = MIN(tracee->throw_depth, calls->depth);
}

/* Whether an open call has jumped to the function being entered. One that longjmp or an exception
 * has abandoned looks the same when the function is called again from the same place. */
static gboolean is_tail_call(const CuaTracee *tracee, const CuaProbe *probe, guint64 stack,
                             guint64 return_address)
{
    const CuaPendingCall *call = cua_breakpoints_pending(tracee->group->image->breakpoints, stack);
    return call && call->breakpoint->address == return_address &&
           (!tracee->marked ||
            (call->probe != probe && cua_calls_open_at(tracee->thread, stack))) &&
           cua_calls_is_open(tracee->thread, stack);
}

static void enter(CuaTracee *tracee, const CuaTrapPlace *place, const CuaRegisters *registers,
                  guint64 time_ns)
{
    const CuaRecordOptions *options = &tracee->ptracer->session->options;
    const CuaPtraceImage *image = tracee->group->image;
    const CuaProbe *probe = place->hit.probe;
    guint64 stack = cua_registers_return_slot(registers);
    guint64 return_address = 0;
    cua_space_read(image->space, stack, &return_address, sizeof return_address);

    gboolean is_tail = is_tail_call(tracee, probe, stack, return_address);
    end_thrown_calls(tracee, is_tail ? stack : stack + 1);
    tracee->marked = FALSE;
    const CuaOpenCall *jumper = is_tail ? cua_calls_open_at(tracee->thread, stack) : NULL;
    guint32 site = jumper && jumper->site ? cua_catalog_tail_site(tracee->ptracer->session->catalog,
                                                                  probe, jumper->site)
                                          : cua_space_site(image->space, probe, return_address);
    if (!site && !is_tail)
        return;

    guint64 values[CUA_ARGUMENT_COUNT];
    cua_registers_arguments(registers, values);
    const guint64 *arguments = options->arguments ? values : NULL;
    if (probe->role != CUA_PROBE_MARKS &&
        cua_breakpoints_expect(image->breakpoints, stack, return_address, probe))
        cua_calls_enter(tracee->thread, site, stack, is_tail, time_ns, arguments);
    else if (site)
        cua_calls_count(tracee->thread, site, time_ns, arguments);
    if (site && options->stack_depth)
        add_stack(tracee, registers, probe->is_import ? return_address : 0);
}

static gboolean leave(CuaTracee *tracee, CuaBreakpoint *breakpoint, const CuaRegisters *registers,
                      guint64 time_ns)
{
    guint64 stack = cua_registers_used_return_slot(registers);
    if (!cua_breakpoints_returned(tracee->group->image->breakpoints, breakpoint, stack))
        return FALSE;
    guint64 result = cua_registers_result(registers);
    end_thrown_calls(tracee, stack);
    cua_calls_return(tracee->thread, stack, time_ns,
                     tracee->ptracer->session->options.arguments ? &result : NULL);
    tracee->throw_depth = MIN(tracee->throw_depth, tracee->thread->calls.depth);
    return TRUE;
}

/* Returns whether the trap was an entry or a return, whose cost the trace knows. */
static gboolean record(CuaTracee *tracee, const CuaTrapPlace *place, const CuaRegisters *registers,
                       guint64 time_ns)
{
    const CuaProbe *probe = place->hit.probe;
    gboolean returned = place->breakpoint && leave(tracee, place->breakpoint, registers, time_ns);
    if (!probe)
        return returned;
    gboolean is_call = probe->selected && probe->role != CUA_PROBE_RESOLVER;
    if (is_call)
        enter(tracee, place, registers, time_ns);
    if (probe->role == CUA_PROBE_MARKS && g_str_equal(probe->symbol, "__cxa_begin_catch"))
        end_thrown_calls(tracee, cua_registers_stack(registers) + 1);
    else if (probe->role == CUA_PROBE_MARKS)
        mark(tracee, probe, registers, time_ns);
    else if (probe->role == CUA_PROBE_LOADER)
        cua_ptrace_image_follow_loader(tracee, place->address);
    else if (probe->role == CUA_PROBE_RESOLVER)
        cua_ptrace_image_follow_resolver(tracee, probe, place->address);
    return returned || is_call;
}

/* For a SIGTRAP that was sent to a thread just behind one of our int3s: whether that has run as
 * well. Two of a kind are merged, and nothing else leads into the middle of an instruction. */
static gboolean has_run(const CuaTracee *tracee, guint64 address)
{
    guint64 bias;
    gsize size;
    CuaFile *file = cua_space_file_at(tracee->group->image->space, address, &bias);
    const guint8 *code = file ? cua_elf_bytes_at(file->elf, address - bias, &size) : NULL;
    return code && !cua_opcodes_is_trap_sized(code, size);
}

static gboolean repeat_for_cost(CuaTracee *tracee, const CuaTrapPlace *place, guint64 time_ns)
{
    CuaPtracer *ptracer = tracee->ptracer;
    gboolean is_probe =
        tracee->thread ? place->hit.probe && place->hit.probe->selected : place->hit.resume != 0;
    if (!is_probe || tracee->signal || ptracer->freezing)
        return FALSE;
    guint64 spent_ns;
    gboolean repeats = cua_cost_wants_repeat(&ptracer->cost, ptracer->session->sink,
                                             tracee->thread ? CUA_PROBE_BREAKPOINT : CUA_PROBE_TRAP,
                                             tracee->tid, time_ns, &spent_ns);
    stall(tracee, spent_ns);
    return repeats;
}

/* A trap that we find just after a long task of ours may have come at any time during it. Taking
 * the earliest errs by little for a long call; taking the latest would make a short one long. */
static guint64 earliest_ns(const CuaTracee *tracee, guint64 found_ns)
{
    const CuaPtracer *ptracer = tracee->ptracer;
    if (tracee->resumed_ns >= ptracer->busy_until_ns || found_ns < ptracer->busy_from_ns ||
        found_ns > ptracer->busy_until_ns + JUST_AFTER_NS)
        return found_ns;
    return MAX(ptracer->busy_from_ns, tracee->resumed_ns);
}

gboolean cua_hits_take(CuaTracee *tracee, const siginfo_t *info, CuaRegisters *registers,
                       guint64 time_ns)
{
    guint64 address = cua_registers_pc(registers) - CUA_TRAP_ADVANCE;
    CuaTrapPlace place;
    if (!cua_ptrace_image_trap_at(tracee->group->image, address, &place))
        return FALSE;
    if (info->si_code != SI_KERNEL) {
        if (!cua_sigtrap_is_blocked(tracee)) {
            if (has_run(tracee, address))
                cua_registers_jump(tracee->tid, registers, address);
            return FALSE;
        }
        /* It was pending when our trap unblocked it. Blocked again, it goes back to its queue. */
        tracee->signal = SIGTRAP;
    }
    cua_sigtrap_restore_mask(tracee);
    if (repeat_for_cost(tracee, &place, time_ns)) {
        cua_registers_jump(tracee->tid, registers, address);
        return TRUE;
    }

    CuaRegisters after = *registers;
    tracee->detour =
        (CuaTraceeDetour){address, cua_ptrace_image_pass_trap(&place, tracee->tid, &after)};
    if (!tracee->detour.resume)
        tracee->syscalls_to_follow = MAX(tracee->syscalls_to_follow, 1);
    if (!tracee->thread)
        return TRUE;
    cua_registers_set_pc(registers, address);
    time_ns = earliest_ns(tracee, time_ns);
    if (!record(tracee, &place, registers, time_ns)) {
        cua_hits_excuse_stop(tracee, time_ns);
        return TRUE;
    }
    guint64 handling_ns = cua_now_ns() - time_ns;
    if (handling_ns > USUAL_HANDLING_NS)
        stall(tracee, handling_ns - USUAL_HANDLING_NS);
    return TRUE;
}
