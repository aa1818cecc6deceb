#include "preload/exec.h"

#include <alloca.h>
#include <errno.h>
#include <linux/limits.h>
#include <sys/mman.h>

#include "format/variables.h"
#include "preload/ask.h"
#include "preload/bytes.h"
#include "preload/clock.h"
#include "preload/environment.h"
#include "preload/image.h"
#include "preload/memory_limits.h"
#include "preload/readable.h"
#include "preload/ring.h"
#include "preload/symbols.h"
#include "preload/thread.h"
#include "preload/waits.h"

/* The child of posix_spawn has little more than 32 KB of stack, and a thread may have 16. */
enum { STACK_ENVIRONMENT_BYTES = 4096 };

static ptrdiff_t errno_offset;

static int *errno_place(void)
{
    return errno_offset ? (int *)(cua_thread_pointer() + errno_offset) : &errno;
}

static long system_call(long number, long a, long b, long c, long d)
{
    long result = CUA_SYSCALL(number, a, b, c, d);
    if (number == SYS_prlimit64)
        cua_memory_limits_show((int)b, (struct rlimit *)d);
    return result;
}

/* Returns -errno. */
static long run(const CuaExecCall *exec, char *const *envp)
{
    if (!exec->will_fail) /* last, since our stack cannot grow from here on */
        cua_memory_limits_pad(false);
    if (exec->function) {
        long words[6] = {exec->leading[0], exec->leading[1], exec->leading[2], exec->leading[3]};
        words[exec->leading_count] = (long)envp;
        words[exec->leading_count + 1] = exec->flags;
        exec->function(words[0], words[1], words[2], words[3], words[4], words[5]);
        return -*errno_place();
    }
    if (exec->folder == AT_FDCWD && !exec->flags)
        return CUA_SYSCALL(SYS_execve, exec->path, exec->argv, envp);
    return CUA_SYSCALL(SYS_execveat, exec->folder, exec->path, exec->argv, envp, exec->flags);
}

static uint32_t count_strings(char *const *strings)
{
    uint32_t count = 0;
    while (strings && strings[count])
        count++;
    return count;
}

static void add_string(CuaMessage *message, const char *text)
{
    cua_message_add(message, text, strlen(text) + 1);
}

static void add_variable(CuaMessage *message, const char *variable)
{
    cua_message_add(message, variable, cua_variable_shown_size(variable));
    cua_message_add(message, "", 1);
}

static __attribute__((noinline)) void describe(int32_t pid, const char *path, char *const *argv,
                                               char *const *envp)
{
    char folder[PATH_MAX];
    if (cua_guest.sandboxed || CUA_SYSCALL(SYS_getcwd, folder, sizeof folder) <= 0)
        folder[0] = '\0';
    uint64_t fact = cua_variables_fact((const char *const *)envp);
    bool is_known = cua_memo_has(&cua_guest.shm->memo, fact);
    CuaProgramMessage head = {pid, count_strings(argv), cua_ticks(), is_known ? fact : 0};
    CuaMessage message;
    cua_message_begin(&message, CUA_MESSAGE_PROGRAM);
    cua_message_add(&message, &head, sizeof head);
    add_string(&message, path);
    add_string(&message, folder);
    for (uint32_t i = 0; i < head.argc; i++)
        add_string(&message, argv[i]);
    for (; !is_known && envp && *envp; envp++)
        add_variable(&message, *envp);
    cua_message_end(&message);
}

static __attribute__((noinline)) CuaExecKind kind_of(const CuaExecCall *exec)
{
    if (cua_guest.sandboxed)
        return CUA_EXEC_SANDBOXED;
    char by_descriptor[] = "/proc/self/fd/0000000000";
    const char *path = exec->path;
    if ((exec->flags & AT_EMPTY_PATH) && exec->folder >= 0 && cua_is_readable(path) && !*path) {
        char *digit = by_descriptor + strlen("/proc/self/fd/");
        for (int rest = exec->folder; rest >= 10; rest /= 10)
            digit++;
        digit[1] = '\0';
        for (int rest = exec->folder; rest; rest /= 10)
            *digit-- = (char)('0' + rest % 10);
        path = by_descriptor;
    }
    CuaExecKind kind = cua_program_kind(system_call, &cua_guest.shm->memo, exec->folder, path);
    return kind == CUA_EXEC_WITH_GUEST && !cua_image_reaches_tracer() ? CUA_EXEC_UNREACHABLE : kind;
}

/* After vfork a successful exec leaves this mapped in the parent, so it is kept for the next. */
static void *large_space(size_t size)
{
    static __thread struct {
        long address;
        size_t size;
    } kept;
    if (kept.size < size) {
        if (kept.size)
            CUA_SYSCALL(SYS_munmap, kept.address, kept.size);
        kept.address = CUA_SYSCALL(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        kept.size = kept.address < 0 ? 0 : size;
    }
    return kept.size ? (void *)kept.address : NULL;
}

static __attribute__((noinline)) long run_with_guest(const CuaExecCall *exec, char *const *envp,
                                                     uint32_t ring)
{
    size_t size = cua_environment_size(envp);
    if (!size)
        return run(exec, envp);
    void *space = size <= STACK_ENVIRONMENT_BYTES ? alloca(size) : large_space(size);
    long result = space ? run(exec, cua_environment_extend(envp, space, ring)) : -E2BIG;
    /* Our two variables must not be what makes an exec fail. */
    return result == -E2BIG ? run(exec, envp) : result;
}

/* We read the arguments only of a program that will have no guest to tell them. */
static bool has_wild_pointer(const CuaExecCall *exec, char *const *envp, CuaExecKind kind)
{
    return !cua_guest.sandboxed &&
           (!cua_strings_are_readable(envp) ||
            (kind != CUA_EXEC_WITH_GUEST && !cua_strings_are_readable(exec->argv)));
}

static long follow(CuaExecCall exec, char *const *envp)
{
    bool is_first_sign = !cua_wiped.epoch;
    CuaIdentity other = {.image = cua_image};
    CuaRing *ring = cua_guest.flags && cua_tracer_lives() ? cua_thread_ring() : NULL;
    CuaExecKind kind = ring ? kind_of(&exec) : CUA_EXEC_MISSING;
    exec.will_fail = ring && kind == CUA_EXEC_MISSING;
    if (kind == CUA_EXEC_MISSING || has_wild_pointer(&exec, envp, kind))
        return run(&exec, envp);

    int32_t pid = (int32_t)CUA_SYSCALL(SYS_getpid);
    if (cua_guest.flags & CUA_GUEST_WAITS)
        cua_waits_before_exec(pid, pid == cua_image.pid);
    CuaExecMessage message = {pid, kind, cua_ticks()};
    cua_send(CUA_MESSAGE_EXEC, &(CuaPart){&message, sizeof message}, 1);
    if ((cua_guest.flags & CUA_GUEST_CALLS) && cua_exec_suits_ptrace(kind))
        cua_ask(CUA_ASK_ADOPT, (uint64_t)pid, 0);
    if (kind != CUA_EXEC_WITH_GUEST)
        describe(pid, exec.path ? exec.path : "", exec.argv, envp);
    if (kind != CUA_EXEC_WITH_GUEST && cua_may_sleep(NULL)) /* the sampler has to take over */
        cua_tracer_wake();

    /* After a fork that ran no handlers, this may be a vfork child of the process that owns the
     * memory. That one outlives the exec, and must then still find itself unknown. */
    if (is_first_sign) {
        cua_image_swap_identity(&other);
        exec.function = NULL; /* a probe would make it known again */
    }
    long result = kind == CUA_EXEC_WITH_GUEST ? run_with_guest(&exec, envp, cua_ring_index(ring))
                                              : run(&exec, envp);
    if (is_first_sign)
        cua_image_swap_identity(&other);
    cua_send(CUA_MESSAGE_EXEC_FAILED, &(CuaPart){&pid, sizeof pid}, 1);
    return result;
}

int cua_exec(CuaExecCall exec, char *const *envp)
{
    int cause = (int)-follow(exec, envp);
    cua_memory_limits_pad(true);
    *errno_place() = cause;
    return -1;
}

static int execve_hook(const char *path, char *const *argv, char *const *envp)
{
    return cua_exec((CuaExecCall){.folder = AT_FDCWD, .path = path, .argv = argv}, envp);
}

/* libc's two make the system call themselves, and pass the hook by. */
CUA_EXPORT int execveat(int folder, const char *path, char *const argv[], char *const envp[],
                        int flags)
{
    cua_note_wrapper_caller(__builtin_return_address(0));
    return cua_exec((CuaExecCall){folder,
                                  path,
                                  argv,
                                  flags,
                                  cua_next_symbol("execveat"),
                                  {folder, (long)path, (long)argv},
                                  .leading_count = 3},
                    envp);
}

CUA_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    cua_note_wrapper_caller(__builtin_return_address(0));
    CuaExecCall exec = {fd,
                        "",
                        argv,
                        AT_EMPTY_PATH,
                        cua_next_symbol("fexecve"),
                        {fd, (long)argv},
                        .leading_count = 2};
    /* libc refuses these, but would not once we had made an environment. */
    return fd < 0 || !argv || !envp ? (int)exec.function(fd, argv, envp) : cua_exec(exec, envp);
}

bool cua_exec_hook(void)
{
    static bool hooked;
    size_t size = 0;
    void *execve = hooked || cua_guest.sandboxed ? NULL : cua_libc_symbol("execve", &size);
    if (execve)
        hooked = cua_divert_execve(execve, size, execve_hook);
    return hooked;
}

/* The hook is an eighth of what a process costs us, and most tools of a script never start one. */
static bool needs_hook(void)
{
    enum { NAME_BYTES_WORTH_READING = 6 << 10 };
    static const CuaNamePart ways[] = {
        {"exec"},
        {"spaw"},
        {"syst"},
        {"pope"},
        {"c_op"} /* _IO_proc_open */,
        {"dexp"} /* wordexp */,
        {"dlop"},
        {"dlmo"},
        {"dlsy"},
        {"dlvs"},
    };
    return (cua_guest.flags & CUA_GUEST_CALLS) ||
           cua_symbols_may_contain(ways, sizeof ways / sizeof *ways, NAME_BYTES_WORTH_READING);
}

void cua_exec_start(char **argv, char **envp)
{
    errno_offset = (char *)&errno - cua_thread_pointer();
    bool sees_execs = !needs_hook() || cua_exec_hook();
    const char *path = (const char *)cua_auxiliary_value(envp, AT_EXECFN);
    /* Where we see no exec, children can only inherit the variables. */
    if (sees_execs && !cua_is_go_program(envp))
        cua_environment_hide(envp);
    else
        cua_environment_shield(envp);
    describe(cua_image.pid, path ? path : "", argv, envp);
}
