#include "tracer/ptrace/exec.h"

#include <elf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/locate.h"
#include "tracer/ptrace/family.h"
#include "tracer/ptrace/image.h"
#include "tracer/ptrace/inject.h"
#include "tracer/ptrace/sigtrap.h"

/* Returns the one tracee that is left of the process, in a fresh state. */
static CuaTracee *start_over(CuaPtracer *ptracer, pid_t pid)
{
    CuaGroup *group = cua_group_get(ptracer, pid);
    g_autoptr(GPtrArray) before = cua_tracee_list(ptracer, group);
    group->thread_count++; /* which keeps the group while it has no tracee */
    for (guint i = 0; i < before->len; i++)
        cua_tracee_remove(before->pdata[i]);
    group->thread_count--;
    group->gadget = 0;
    group->vforked = FALSE;
    cua_group_set_image(group, NULL);
    return cua_tracee_add(ptracer, group, pid);
}

static void record_image(CuaTracee *tracee, guint64 time_ns)
{
    CuaTasks *tasks = tracee->ptracer->session->tasks;
    CuaGroup *group = tracee->group;
    CuaProcess *known = group->process ? group->process : cua_tasks_process(tasks, group->pid);
    CuaStatus status = {0};
    if (known && !known->gone) {
        cua_group_record(group, known);
    } else {
        cua_status_read(group->pid, &status);
        cua_family_record_process(tracee->ptracer, group,
                                  cua_tasks_process(tasks, status.parent_pid), NULL, time_ns);
    }
    cua_tasks_replace_image(tasks, group->process, time_ns);

    cua_tasks_describe_from_proc(tasks, group->process, time_ns);
    cua_tracee_record(tracee, time_ns);
    /* If another thread made the call, the main thread has been seen to exit. */
    tracee->thread->end_ns = 0;
}

/* Under a tracer without privileges, the kernel withholds those of the program. */
static gboolean lacks_privileges(const char *program)
{
    return geteuid() != 0 && cua_command_changes_privileges(program);
}

/* The path under which the tracee itself finds `program`, or NULL. */
static char *own_path(const CuaTracee *tracee, const char *program)
{
    g_autofree char *path = g_file_read_link(program, NULL);
    g_autofree char *seen = path ? g_strdup_printf("/proc/%d/root%s", tracee->tid, path) : NULL;
    struct stat running, found;
    if (!seen || stat(program, &running) != 0 || stat(seen, &found) != 0 ||
        running.st_dev != found.st_dev || running.st_ino != found.st_ino)
        return NULL;
    return g_steal_pointer(&path);
}

/* Has a program that is yet to run its first instruction exec itself, with the same arguments. */
static void ready_second_exec(CuaTracee *tracee, CuaRegisters *registers, const char *program)
{
    g_autofree char *path = own_path(tracee, program);
    guint64 stack = cua_registers_stack(registers);
    guint64 argc;
    if (!path || !cua_inject_gadget(tracee) || !cua_tracee_read(tracee, stack, &argc, sizeof argc))
        return;
    guint64 room = cua_inject_room(tracee, strlen(path) + 1);
    if (!cua_tracee_write(tracee, room, path, strlen(path) + 1))
        return;
    guint64 argv = stack + sizeof argc;
    const guint64 arguments[CUA_ARGUMENT_COUNT] = {room, argv, argv + (argc + 1) * sizeof argv};
    cua_registers_ready_syscall(registers, tracee->group->gadget, SYS_execve, arguments);
    cua_registers_set(tracee->tid, registers);
}

/* Returns what kind of program the tracee runs, if it is one that we have to let go. */
static const char *check_program(CuaTracee *tracee)
{
    CuaRegisters registers;
    if (!cua_registers_get(tracee->tid, &registers))
        return NULL;
    if (!cua_registers_are_native(&registers))
        return "is a 32-bit program";
    cua_inject_trust_filters(tracee);
    cua_sigtrap_after_exec(tracee);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", tracee->tid);
    if (lacks_privileges(program)) {
        ready_second_exec(tracee, &registers, program);
        return "runs with privileges that it would lose under ptrace";
    }
    return cua_inject_gadget(tracee) ? NULL : "may not be read";
}

void cua_exec_take(CuaPtracer *ptracer, const CuaStop *stop)
{
    CuaTracee *tracee = start_over(ptracer, stop->tid);
    CuaGroup *group = tracee->group;
    if (group->process || group->adopted)
        record_image(tracee, stop->time_ns);
    /* This stop is inside execve, whose result would overwrite what we set up. */
    if (!cua_tracee_settle(tracee))
        return;

    const char *obstacle = check_program(tracee);
    if (obstacle && group->process)
        cua_session_note(ptracer->session, CUA_NOTE_UNSEEN, group->process->id,
                         "%s %s, so its calls were not seen.", group->process->program, obstacle);
    if (obstacle || !group->process) {
        cua_tracee_detach(tracee);
        return;
    }
    if (ptracer->session->options.selection && !ptracer->releasing) {
        cua_group_set_image(group, cua_ptrace_image_new());
        cua_ptrace_image_probe(tracee, FALSE);
        cua_family_share_space(group);
    }
    cua_tracee_resume(tracee);
}
