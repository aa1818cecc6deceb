#include "tracer/ptrace/signals.h"

#include "tracer/ptrace/image.h"
#include "tracer/ptrace/restart.h"
#include "tracer/ptrace/sigtrap.h"

gboolean cua_signals_leave_area(CuaTracee *tracee, CuaRegisters *registers, CuaTraceeDetour *undone)
{
    guint64 pc = cua_registers_pc(registers);
    guint64 outside = cua_ptrace_image_way_out(tracee->group->image, pc);
    *undone = (CuaTraceeDetour){0};
    if (!outside && pc == tracee->detour.resume &&
        !cua_ptrace_image_is_in_area(tracee->group->image, tracee->detour.address)) {
        *undone = tracee->detour;
        outside = undone->address;
    }
    if (outside && outside != pc)
        cua_registers_jump(tracee->tid, registers, outside);
    return outside != 0;
}

static void drop_frames(CuaTracee *tracee, guint first, guint count)
{
    CuaHandlerFrame *frames = tracee->handlers;
    tracee->handler_count -= count;
    memmove(frames + first, frames + first + count,
            (tracee->handler_count - first) * sizeof *frames);
}

static gint find_frame(const CuaTracee *tracee, guint64 stack)
{
    gint index = (gint)tracee->handler_count - 1;
    while (index >= 0 && tracee->handlers[index].stack != stack)
        index--;
    return index;
}

static void push_frame(CuaTracee *tracee, const CuaHandlerFrame *frame)
{
    gint stale = find_frame(tracee, frame->stack);
    if (stale < 0 && tracee->handler_count == CUA_HANDLER_FRAMES_MAX) {
        stale = 0;
        tracee->group->image->pinned |= tracee->handlers[0].returns_to_area;
    }
    if (stale >= 0)
        drop_frames(tracee, stale, 1);
    tracee->handlers[tracee->handler_count++] = *frame;
}

static gboolean is_fault(const siginfo_t *info)
{
    int number = info->si_signo;
    return info->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
                                 number == SIGFPE || number == SIGTRAP);
}

void cua_signals_deliver(CuaTracee *tracee, siginfo_t *info, CuaRegisters *registers,
                         guint64 time_ns)
{
    const CuaPtraceImage *image = tracee->group->image;
    gboolean is_probed = image && image->space;
    CuaStatus status;
    tracee->signal = info->si_signo;
    gboolean is_due =
        !is_probed || info->si_signo != SIGTRAP || cua_sigtrap_prepare_delivery(tracee, info);
    gboolean is_caught = is_due && cua_status_read(tracee->tid, &status) &&
                         (status.caught & CUA_SIGNAL_BIT(info->si_signo));
    cua_restart_take_signal(tracee, info, is_caught, registers, time_ns);
    if (!is_probed || !is_due || (!is_caught && !is_fault(info)))
        return;

    guint64 pc = cua_registers_pc(registers);
    CuaHandlerFrame frame = {.stack = cua_registers_stack(registers)};
    frame.returns_to_area = !cua_signals_leave_area(tracee, registers, &frame.detour);
    if (is_fault(info) && GPOINTER_TO_SIZE(info->si_addr) == pc) {
        info->si_addr = GSIZE_TO_POINTER(cua_registers_pc(registers));
        ptrace(PTRACE_SETSIGINFO, tracee->tid, NULL, info);
    }
    if (is_caught) {
        push_frame(tracee, &frame);
        tracee->entering_handler = TRUE;
    }
}

gboolean cua_signals_handler_entered(CuaTracee *tracee, const siginfo_t *info)
{
    /* If another thread has just removed the handler, the step was a real one. */
    if (info->si_code == TRAP_TRACE || info->si_code == TRAP_BRKPT)
        cua_sigtrap_restore_mask(tracee);
    else if (info->si_code != SIGTRAP)
        return FALSE;
    if (tracee->handler_count == 0)
        return TRUE;

    const CuaHandlerFrame *frame = &tracee->handlers[tracee->handler_count - 1];
    guint64 mask = cua_tracee_get_mask(tracee);
    gboolean changes_trap = ((mask ^ tracee->mask) & CUA_SIGNAL_BIT(SIGTRAP)) != 0;
    if (changes_trap || frame->detour.address || frame->returns_to_area) {
        tracee->mask = mask;
        tracee->syscalls_to_follow = CUA_SYSCALLS_IN_HANDLER_MAX;
    } else {
        tracee->handler_count--;
    }
    return TRUE;
}

void cua_signals_handler_returned(CuaTracee *tracee)
{
    CuaRegisters registers;
    if (tracee->handler_count == 0 || !cua_registers_get(tracee->tid, &registers))
        return;
    gint index = find_frame(tracee, cua_registers_stack(&registers));
    if (index < 0)
        return;
    CuaTraceeDetour detour = tracee->handlers[index].detour;
    tracee->handler_count = index;
    if (index == 0)
        tracee->syscalls_to_follow = 0;
    if (detour.address && detour.address == cua_registers_pc(&registers)) {
        cua_registers_jump(tracee->tid, &registers, detour.resume);
        tracee->detour = detour;
    }
}

void cua_signals_forget_handlers(CuaTracee *tracee)
{
    for (guint i = 0; i < tracee->handler_count && tracee->group->image; i++)
        tracee->group->image->pinned |= tracee->handlers[i].returns_to_area;
    tracee->handler_count = 0;
}
