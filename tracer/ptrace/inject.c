#include "tracer/ptrace/inject.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tracer/ptrace/image.h"

/* A fault with its signal blocked would cost the program its handler. */
#define FAULT_SIGNALS                                                                              \
    (CUA_SIGNAL_BIT(SIGSEGV) | CUA_SIGNAL_BIT(SIGBUS) | CUA_SIGNAL_BIT(SIGILL) |                   \
     CUA_SIGNAL_BIT(SIGFPE) | CUA_SIGNAL_BIT(SIGTRAP))

typedef struct {
    CuaRegisters registers;
    guint64 mask;
} Saved;

static gboolean suspend_seccomp(const CuaTracee *tracee, gboolean suspended)
{
    long options = CUA_PTRACE_OPTIONS | (suspended ? PTRACE_O_SUSPEND_SECCOMP : 0);
    return ptrace(PTRACE_SETOPTIONS, tracee->tid, NULL, options) == 0;
}

gboolean cua_inject_is_safe(CuaTracee *tracee)
{
    CuaStatus status;
    if (!cua_status_read(tracee->tid, &status))
        return FALSE;
    return status.seccomp_filters <= tracee->group->harmless_filters ||
           (suspend_seccomp(tracee, TRUE) && suspend_seccomp(tracee, FALSE));
}

void cua_inject_trust_filters(CuaTracee *tracee)
{
    CuaStatus status;
    if (cua_status_read(tracee->tid, &status))
        tracee->group->harmless_filters = status.seccomp_filters;
}

guint64 cua_inject_gadget(CuaTracee *tracee)
{
    CuaGroup *group = tracee->group;
    g_autoptr(CuaMaps) maps = group->gadget ? NULL : cua_maps_read(tracee->tid);
    for (gsize i = 0; maps && i < maps->count; i++) {
        const CuaMapping *mapping = &maps->items[i];
        if (!g_str_equal(mapping->path, "[vdso]"))
            continue;
        gsize size = mapping->end - mapping->start;
        g_autofree guint8 *code = g_malloc(size);
        gssize offset = cua_tracee_read(tracee, mapping->start, code, size)
                            ? cua_opcodes_find_gadget(code, size)
                            : -1;
        if (offset >= 0)
            group->gadget = mapping->start + offset;
    }
    return group->gadget;
}

static gboolean save(CuaTracee *tracee, Saved *saved)
{
    saved->mask = cua_tracee_get_mask(tracee);
    return cua_inject_gadget(tracee) && cua_registers_get(tracee->tid, &saved->registers);
}

static void restore(CuaTracee *tracee, const Saved *saved)
{
    if (!cua_tracee_settle(tracee))
        return;
    cua_registers_set(tracee->tid, &saved->registers);
    cua_tracee_set_mask(tracee, saved->mask);
}

/* Runs to the next stop that is not one of job control. A signal that was about to be delivered is
 * passed on, and since it is blocked now, the kernel queues it again. */
static gboolean run(CuaTracee *tracee, enum __ptrace_request request, int *signal)
{
    for (;;) {
        int status;
        ptrace(request, tracee->tid, NULL, (long)tracee->signal);
        tracee->signal = 0;
        tracee->settled = FALSE;
        if (!cua_stops_await(tracee->ptracer->stops, tracee->tid, &status))
            return FALSE;
        *signal = WSTOPSIG(status);
        if (cua_stop_event(status))
            continue;
        if (*signal != SIGSTOP)
            return TRUE;
        tracee->signal = SIGSTOP;
    }
}

gint64 cua_inject_syscall(CuaTracee *tracee, guint64 number,
                          const guint64 arguments[CUA_ARGUMENT_COUNT])
{
    Saved saved;
    if (!save(tracee, &saved))
        return -ESRCH;
    CuaRegisters registers = saved.registers;
    cua_registers_ready_syscall(&registers, tracee->group->gadget, number, arguments);
    cua_registers_set(tracee->tid, &registers);
    cua_tracee_set_mask(tracee, G_MAXUINT64);
    gboolean suspended = suspend_seccomp(tracee, TRUE);

    int signal = CUA_SYSCALL_STOP;
    for (guint stops = 0; stops < 2 && signal == CUA_SYSCALL_STOP; stops++) {
        if (!run(tracee, PTRACE_SYSCALL, &signal))
            return -ESRCH;
    }
    gboolean done = signal == CUA_SYSCALL_STOP && cua_registers_get(tracee->tid, &registers);
    if (suspended)
        suspend_seccomp(tracee, FALSE);
    restore(tracee, &saved);
    return done ? (gint64)cua_registers_result(&registers) : -EFAULT;
}

guint64 cua_inject_room(const CuaTracee *tracee, gsize size)
{
    CuaRegisters registers;
    if (!cua_registers_get(tracee->tid, &registers))
        return 0;
    return (cua_registers_stack(&registers) - CUA_RED_ZONE - size) & ~(guint64)15;
}

/* Deals with a signal in an injected function. FALSE if the function has crashed. */
static gboolean pass_signal(CuaTracee *tracee, int signal, CuaRegisters *registers)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info) != 0)
        return FALSE;
    if (info.si_code <= 0) {
        cua_tracee_set_mask(tracee, cua_tracee_get_mask(tracee) | CUA_SIGNAL_BIT(signal));
        tracee->signal = signal;
        return TRUE;
    }
    guint64 address = cua_registers_pc(registers) - CUA_TRAP_ADVANCE;
    CuaTrapPlace place;
    if (signal != SIGTRAP || !cua_ptrace_image_trap_at(tracee->group->image, address, &place))
        return FALSE;
    cua_ptrace_image_pass_trap(&place, tracee->tid, registers);
    return TRUE;
}

/* The function returns into the gadget, where PTRACE_SYSEMU stops it before seccomp has a say. */
static guint64 run_function(CuaTracee *tracee, gboolean *ended)
{
    CuaRegisters registers;
    for (int signal = 0; signal != CUA_SYSCALL_STOP;) {
        *ended = !run(tracee, PTRACE_SYSEMU, &signal);
        if (*ended || !cua_registers_get(tracee->tid, &registers))
            return 0;
        if (signal != CUA_SYSCALL_STOP && !pass_signal(tracee, signal, &registers))
            return 0;
    }
    guint64 result;
    return cua_registers_returned_to(&registers, tracee->group->gadget, &result) ? result : 0;
}

static guint64 call(CuaDriver *driver, guint64 function)
{
    CuaTracee *tracee = ((CuaInjector *)driver)->tracee;
    Saved saved;
    g_autoptr(GBytes) vectors = cua_registers_get_vectors(tracee->tid);
    if (!vectors || !save(tracee, &saved))
        return 0;
    CuaRegisters registers = saved.registers;
    guint64 slot = cua_registers_ready_call(&registers, function);
    if (!cua_tracee_write(tracee, slot, &tracee->group->gadget, sizeof(guint64)))
        return 0;
    cua_registers_set(tracee->tid, &registers);
    guint64 postponed = tracee->signal ? CUA_SIGNAL_BIT(tracee->signal) : 0;
    cua_tracee_set_mask(tracee, ~FAULT_SIGNALS | postponed);

    gboolean ended;
    guint64 result = run_function(tracee, &ended);
    if (ended)
        return 0;
    restore(tracee, &saved);
    cua_registers_set_vectors(tracee->tid, vectors);
    return result;
}

static void unmap(CuaDriver *driver, guint64 address, gsize size)
{
    CuaTracee *tracee = ((CuaInjector *)driver)->tracee;
    if (cua_inject_is_safe(tracee))
        cua_inject_syscall(tracee, SYS_munmap, (guint64[CUA_ARGUMENT_COUNT]){address, size});
}

static gboolean map(CuaDriver *driver, guint64 address, gsize size)
{
    CuaTracee *tracee = ((CuaInjector *)driver)->tracee;
    if (!cua_inject_is_safe(tracee))
        return FALSE;
    const guint64 arguments[CUA_ARGUMENT_COUNT] = {
        address, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
        G_MAXUINT64};
    return (guint64)cua_inject_syscall(tracee, SYS_mmap, arguments) == address;
}

static gboolean hold(CuaDriver *driver G_GNUC_UNUSED)
{
    return TRUE;
}

CuaInjector cua_injector(CuaTracee *tracee)
{
    return (CuaInjector){{.map = map, .unmap = unmap, .call = call, .hold = hold}, tracee};
}
