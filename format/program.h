/* Whether a program can load the guest.
 *
 * The tracer asks this of the command, and the guest of every program that it is about to exec. So
 * it uses no library, and makes its system calls through the caller. */
#pragma once
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "format/memo.h"
#include "format/x86_64/program.h"

typedef enum {
    CUA_EXEC_WITH_GUEST,
    CUA_EXEC_STATIC,
    CUA_EXEC_OTHER_LIBC,
    CUA_EXEC_OTHER_MACHINE,
    CUA_EXEC_PRIVILEGED,
    CUA_EXEC_UNREACHABLE, /* another root, user or IPC namespace */
    CUA_EXEC_SANDBOXED,
    CUA_EXEC_CRAMPED, /* a limit on memory that ours would eat into, or no descriptor to look with
                       */
    CUA_EXEC_MISSING, /* the exec will fail */
} CuaExecKind;

/* Returns a negative number on failure. */
typedef long CuaSyscallFunc(long number, long a, long b, long c, long d);

/* Whether the breakpoint recorder can stand in for the guest. */
static inline bool cua_exec_suits_ptrace(CuaExecKind kind)
{
    return kind == CUA_EXEC_STATIC || kind == CUA_EXEC_OTHER_LIBC || kind == CUA_EXEC_UNREACHABLE ||
           kind == CUA_EXEC_SANDBOXED || kind == CUA_EXEC_CRAMPED;
}

typedef union {
    char text[1024];
    Elf64_Ehdr elf;
} CuaProgramHead;

/* The head nearly always has these bytes already. */
static inline void cua_program_read(CuaSyscallFunc *call, long fd, const CuaProgramHead *head,
                                    Elf64_Off offset, void *bytes, size_t size)
{
    if (offset <= sizeof *head - size)
        __builtin_memcpy(bytes, head->text + offset, size);
    else
        call(SYS_pread64, fd, (long)bytes, (long)size, (long)offset);
}

static inline CuaExecKind cua_interpreter_kind(CuaSyscallFunc *call, long fd,
                                               const CuaProgramHead *head, const Elf64_Phdr *at)
{
    char name[sizeof CUA_GLIBC_LOADER] = "";
    if (at->p_filesz >= sizeof name)
        cua_program_read(call, fd, head, at->p_offset + at->p_filesz - sizeof name, name,
                         sizeof name);
    for (unsigned i = 0; i < sizeof name; i++)
        if (name[i] != CUA_GLIBC_LOADER[i])
            return CUA_EXEC_OTHER_LIBC;
    return CUA_EXEC_WITH_GUEST;
}

static inline CuaExecKind cua_elf_kind(CuaSyscallFunc *call, long fd, CuaProgramHead *head)
{
    if (head->elf.e_ident[EI_CLASS] != ELFCLASS64 || head->elf.e_machine != CUA_ELF_MACHINE)
        return CUA_EXEC_OTHER_MACHINE;
    Elf64_Off offset = head->elf.e_phoff;
    for (unsigned i = 0; i < head->elf.e_phnum; i++, offset += sizeof(Elf64_Phdr)) {
        Elf64_Phdr segment = {0};
        cua_program_read(call, fd, head, offset, &segment, sizeof segment);
        if (segment.p_type == PT_INTERP)
            return cua_interpreter_kind(call, fd, head, &segment);
    }
    return CUA_EXEC_STATIC;
}

/* Cuts the interpreter's path out of a "#!" line. */
static inline const char *cua_script_interpreter(CuaProgramHead *head)
{
    char *start = head->text + 2;
    head->text[sizeof head->text - 1] = '\0';
    while (*start == ' ' || *start == '\t')
        start++;
    char *end = start;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    *end = '\0';
    return start;
}

/* Whether running the file changes the user, the group or the capabilities. */
static inline bool cua_changes_privileges(CuaSyscallFunc *call, const char *path,
                                          const struct stat *file)
{
    const mode_t sets_group = S_ISGID | S_IXGRP;
    return ((file->st_mode & S_ISUID) && file->st_uid != call(SYS_getuid, 0, 0, 0, 0)) ||
           ((file->st_mode & sets_group) == sets_group &&
            file->st_gid != call(SYS_getgid, 0, 0, 0, 0)) ||
           (call(SYS_getuid, 0, 0, 0, 0) != 0 &&
            call(SYS_getxattr, (long)path, (long)"security.capability", 0, 0) > 0);
}

static inline bool cua_is_cramped(CuaSyscallFunc *call)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, data = space;
    call(SYS_prlimit64, 0, RLIMIT_AS, 0, (long)&space);
    call(SYS_prlimit64, 0, RLIMIT_DATA, 0, (long)&data);
    return space.rlim_cur < (rlim_t)4 << 30 || data.rlim_cur < (rlim_t)1 << 30;
}

/* Any change to the file moves its ctime. Its privileges depend on the user and group. */
static inline uint64_t cua_plain_program_fact(CuaSyscallFunc *call, const struct stat *file)
{
    const uint64_t words[] = {file->st_dev,
                              file->st_ino,
                              file->st_size,
                              file->st_mode,
                              file->st_ctim.tv_sec,
                              file->st_ctim.tv_nsec,
                              call(SYS_getuid, 0, 0, 0, 0),
                              file->st_mode & S_ISGID ? call(SYS_getgid, 0, 0, 0, 0) : 0};
    return cua_fact_add_bytes(CUA_FACT_PLAIN_PROGRAM, words, sizeof words);
}

/* Follows scripts to their interpreter, as deep as the kernel does. */
static inline CuaExecKind cua_file_kind(CuaSyscallFunc *call, CuaMemo *memo, int folder,
                                        const char *path)
{
    CuaProgramHead head;
    for (int depth = 0; depth < 5; depth++, folder = AT_FDCWD) {
        struct stat file = {0};
        if (call(SYS_newfstatat, folder, (long)path, (long)&file, 0) < 0 ||
            !S_ISREG(file.st_mode) || !(file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
            return CUA_EXEC_MISSING;
        uint64_t fact = cua_plain_program_fact(call, &file);
        if (cua_memo_has(memo, fact))
            return CUA_EXEC_WITH_GUEST;
        long fd = call(SYS_openat, folder, (long)path, O_RDONLY | O_CLOEXEC, 0);
        if (fd == -EMFILE && !cua_changes_privileges(call, path, &file))
            return CUA_EXEC_CRAMPED;
        if (fd < 0) /* it may be run but not read, which also shuts out ptrace */
            return CUA_EXEC_PRIVILEGED;
        head = (CuaProgramHead){{0}};
        call(SYS_pread64, fd, (long)&head, sizeof head, 0);
        bool is_elf = head.text[0] == ELFMAG0 && head.text[1] == ELFMAG1;
        /* Of other files, one that binfmt_misc does not claim fails, and a shell is tried next. */
        CuaExecKind kind = is_elf ? cua_elf_kind(call, fd, &head) : CUA_EXEC_WITH_GUEST;
        call(SYS_close, fd, 0, 0, 0);
        if (is_elf && cua_changes_privileges(call, path, &file))
            return CUA_EXEC_PRIVILEGED;
        if (is_elf && kind == CUA_EXEC_WITH_GUEST)
            cua_memo_add(memo, fact);
        if (head.text[0] != '#' || head.text[1] != '!')
            return kind;
        path = cua_script_interpreter(&head);
    }
    return CUA_EXEC_MISSING;
}

static inline CuaExecKind cua_program_kind(CuaSyscallFunc *call, CuaMemo *memo, int folder,
                                           const char *path)
{
    CuaExecKind kind = cua_file_kind(call, memo, folder, path);
    return kind == CUA_EXEC_WITH_GUEST && cua_is_cramped(call) ? CUA_EXEC_CRAMPED : kind;
}
