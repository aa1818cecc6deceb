#include "tracer/ptrace/sigtrap.h"

#include <sys/syscall.h>

#include "tracer/plan/code.h"
#include "tracer/proc.h"
#include "tracer/ptrace/image.h"
#include "tracer/ptrace/inject.h"

#define TRAP_BIT CUA_SIGNAL_BIT(SIGTRAP)
/* Whoever blocks all of these at once is blocking everything. */
#define KIN_BITS (CUA_SIGNAL_BIT(SIGILL) | CUA_SIGNAL_BIT(SIGBUS) | CUA_SIGNAL_BIT(SIGFPE))

enum { HANDLER_DEFAULT = 0, HANDLER_IGNORE = 1 };
/* Larger programs that come with a C library are not searched for system calls of their own. */
enum { SEARCHED_PROGRAM_BYTES = 8 << 20 };

static GArray *find_places(CuaElf *elf)
{
    static const guint32 numbers[] = {SYS_rt_sigprocmask, SYS_rt_sigaction};
    g_autoptr(CuaLayout) layout = cua_layout_new(elf);
    GArray *places = g_array_new(FALSE, FALSE, sizeof(CuaSyscallPlace));
    for (guint i = 0; i < layout->segments->len; i++) {
        const CuaCodeSegment *segment = &g_array_index(layout->segments, CuaCodeSegment, i);
        for (gsize k = 0; k < G_N_ELEMENTS(numbers); k++)
            cua_opcodes_find_syscalls(segment->bytes, segment->slack - segment->range.start,
                                      segment->range.start, numbers[k], places);
    }
    g_autoptr(CuaCode) code = cua_code_new(layout, FALSE);
    for (guint i = places->len; i-- > 0;)
        if (!cua_code_starts_instruction(code, g_array_index(places, CuaSyscallPlace, i).address))
            g_array_remove_index(places, i);
    return places;
}

static gboolean may_make_syscalls(CuaElf *elf, const CuaMapping *mapping, const char *program)
{
    const char *name = cua_elf_name(elf);
    if (g_str_has_prefix(name, "libc.") || g_str_has_prefix(name, "ld-musl"))
        return TRUE;
    if (!program || !g_str_has_prefix(program, mapping->path))
        return FALSE;
    /* LeakSanitizer makes its calls in a task that cannot be traced, and would die at an int3. */
    return !cua_elf_interpreter(elf) || (mapping->end - mapping->start <= SEARCHED_PROGRAM_BYTES &&
                                         !cua_elf_find(elf, "__sanitizer_set_report_path"));
}

void cua_sigtrap_watch(CuaTracee *tracee, const CuaMaps *maps)
{
    const CuaPtraceImage *image = tracee->group->image;
    g_autofree char *program = cua_proc_link(tracee->tid, "exe");
    for (gsize i = 0; i < maps->count; i++) {
        const CuaMapping *mapping = &maps->items[i];
        if (!mapping->executable || mapping->shared || !mapping->inode)
            continue;
        guint64 bias;
        CuaFile *file = cua_space_file_at(image->space, mapping->start, &bias);
        if (!file || !may_make_syscalls(file->elf, mapping, program))
            continue;
        GArray *places = g_hash_table_lookup(tracee->ptracer->syscall_places, file);
        if (!places) {
            places = find_places(file->elf);
            g_hash_table_insert(tracee->ptracer->syscall_places, file, places);
        }
        for (guint k = 0; k < places->len; k++) {
            const CuaSyscallPlace *place = &g_array_index(places, CuaSyscallPlace, k);
            cua_breakpoints_watch(image->breakpoints, bias + place->address, place->number);
        }
    }
}

/* Sets SIGTRAP's action from `action`, or else reads it into there. */
static gboolean inject_sigaction(CuaTracee *tracee, CuaKernelAction *action, gboolean set)
{
    guint64 room = cua_inject_room(tracee, sizeof *action);
    const guint64 arguments[CUA_ARGUMENT_COUNT] = {SIGTRAP, set ? room : 0, set ? 0 : room,
                                                   sizeof action->mask};
    return cua_tracee_write(tracee, room, action, sizeof *action) &&
           cua_inject_syscall(tracee, SYS_rt_sigaction, arguments) == 0 &&
           cua_tracee_read(tracee, room, action, sizeof *action);
}

void cua_sigtrap_learn_action(CuaTracee *tracee)
{
    CuaStatus status;
    CuaKernelAction action = {0};
    if (!cua_status_read(tracee->tid, &status))
        return;
    if (status.ignored & TRAP_BIT)
        action.handler = HANDLER_IGNORE;
    else if ((status.caught & TRAP_BIT) && cua_inject_is_safe(tracee))
        inject_sigaction(tracee, &action, FALSE);
    tracee->group->trap_action = action;
}

void cua_sigtrap_learn_mask(CuaTracee *tracee, guint64 mask)
{
    tracee->mask = mask;
    /* It may be past a breakpoint's place, or in a handler whose return will unblock SIGTRAP. */
    gboolean may_be_in_handler = (mask & TRAP_BIT) && (mask & KIN_BITS) != KIN_BITS;
    tracee->syscalls_to_follow =
        MAX(tracee->syscalls_to_follow, may_be_in_handler ? CUA_SYSCALLS_IN_HANDLER_MAX : 1);
}

void cua_sigtrap_after_exec(CuaTracee *tracee)
{
    CuaKernelAction *action = &tracee->group->trap_action;
    /* Being ignored is all that outlasts an exec. */
    if (action->handler == HANDLER_IGNORE) {
        *action = (CuaKernelAction){.handler = HANDLER_IGNORE};
        cua_sigtrap_restore_action(tracee);
    } else {
        cua_sigtrap_learn_action(tracee);
    }
    tracee->mask = cua_tracee_get_mask(tracee);
}

static gboolean was_blocked(const CuaTracee *tracee, guint64 mask)
{
    /* A change that we did not see is judged by the signals that usually go with SIGTRAP. */
    if (((mask ^ tracee->mask) & KIN_BITS) == KIN_BITS)
        return (mask & KIN_BITS) == KIN_BITS;
    return (tracee->mask & TRAP_BIT) != 0;
}

gboolean cua_sigtrap_is_unused(const CuaTracee *tracee)
{
    return tracee->group->trap_action.handler == HANDLER_DEFAULT && !(tracee->mask & TRAP_BIT);
}

gboolean cua_sigtrap_is_blocked(const CuaTracee *tracee)
{
    return was_blocked(tracee, cua_tracee_get_mask(tracee));
}

void cua_sigtrap_restore_mask(const CuaTracee *tracee)
{
    guint64 mask = cua_tracee_get_mask(tracee);
    if (was_blocked(tracee, mask))
        cua_tracee_set_mask(tracee, mask | TRAP_BIT);
}

gboolean cua_sigtrap_restore_action(CuaTracee *tracee)
{
    CuaKernelAction *action = &tracee->group->trap_action;
    CuaStatus status;
    if (action->handler == HANDLER_DEFAULT || !cua_status_read(tracee->tid, &status) ||
        ((status.caught | status.ignored) & TRAP_BIT))
        return FALSE;
    /* Without its handler, a SIGTRAP would kill the program as surely as a seccomp filter. */
    if (tracee->signal != SIGTRAP && !cua_inject_is_safe(tracee))
        return FALSE;
    if (!inject_sigaction(tracee, action, TRUE))
        action->handler = HANDLER_DEFAULT;
    return TRUE;
}

/* Until the signal is delivered, no thread that blocks it may run into a trap. The others cannot
 * come to block it, since they would have to be served by us first. */
static void halt_blockers(CuaTracee *tracee)
{
    g_autoptr(GPtrArray) siblings = cua_tracee_list(tracee->ptracer, tracee->group);
    for (guint i = 0; i < siblings->len; i++) {
        CuaTracee *other = siblings->pdata[i];
        if (other != tracee && (other->mask & TRAP_BIT))
            cua_tracee_halt(other);
    }
    tracee->goes_first = siblings->len > 1;
}

gboolean cua_sigtrap_prepare_delivery(CuaTracee *tracee, const siginfo_t *info)
{
    CuaKernelAction *action = &tracee->group->trap_action;
    gboolean is_ignored = action->handler == HANDLER_IGNORE;
    /* The program's own int3 resets the handler too, in the same cases as ours. */
    if (info->si_code > 0 && (is_ignored || cua_sigtrap_is_blocked(tracee)))
        return TRUE;
    if (is_ignored) {
        tracee->signal = 0;
        return FALSE;
    }
    if (action->handler != HANDLER_DEFAULT)
        halt_blockers(tracee);
    if (cua_sigtrap_restore_action(tracee))
        return FALSE;
    if (action->flags & SA_RESETHAND)
        action->handler = HANDLER_DEFAULT;
    return TRUE;
}

static gboolean is_about_trap_action(const CuaTracee *tracee)
{
    return tracee->syscall == SYS_rt_sigaction && (int)tracee->syscall_arguments[0] == SIGTRAP;
}

void cua_sigtrap_syscall_entered(CuaTracee *tracee)
{
    guint64 wanted = tracee->syscall_arguments[1];
    if (is_about_trap_action(tracee) && wanted)
        cua_tracee_read(tracee, wanted, &tracee->new_trap_action, sizeof(CuaKernelAction));
}

void cua_sigtrap_syscall_left(CuaTracee *tracee, gint64 result)
{
    if (tracee->syscall == SYS_rt_sigprocmask || tracee->syscall == SYS_rt_sigreturn)
        tracee->mask = cua_tracee_get_mask(tracee);
    if (!is_about_trap_action(tracee) || result != 0)
        return;
    CuaKernelAction *action = &tracee->group->trap_action;
    guint64 answer = tracee->syscall_arguments[2];
    guint64 handler;
    if (answer && cua_tracee_read(tracee, answer, &handler, sizeof handler) &&
        handler == HANDLER_DEFAULT)
        cua_tracee_write(tracee, answer, &action->handler, sizeof action->handler);
    if (tracee->syscall_arguments[1])
        *action = tracee->new_trap_action;
}
