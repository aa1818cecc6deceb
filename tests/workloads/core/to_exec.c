/* Runs ./child in the way that its argument names, as the first thing that it does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#define CHILD "./child"

__typeof__(posix_spawn) old_spawn;
__asm__(".symver old_spawn, posix_spawn@GLIBC_2.2.5");

static char *child[] = {CHILD, NULL};
static pthread_barrier_t start;

static int is_libc_changed(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(library->dlpi_name, "/libc.so") && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        const char *file = mmap(NULL, segment->p_offset + segment->p_filesz, PROT_READ, MAP_PRIVATE,
                                open(library->dlpi_name, O_RDONLY), 0);
        return memcmp(file + segment->p_offset, (char *)library->dlpi_addr + segment->p_vaddr,
                      segment->p_filesz) != 0;
    }
    return 0;
}

static int spawn(__typeof__(posix_spawn) function, const char *path)
{
    pid_t pid;
    int status = 1;
    if (function(&pid, path, NULL, NULL, child, environ) == 0)
        waitpid(pid, &status, 0);
    return status != 0;
}

static void *spawn_at_once(void *unused)
{
    pthread_barrier_wait(&start);
    if (spawn(posix_spawn, CHILD))
        exit(1);
    return unused;
}

static int race(void)
{
    enum { THREADS = 4 };
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, spawn_at_once, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static int exec_by(void *function)
{
    return ((__typeof__(execv) *)function)(CHILD, child);
}

int main(int argc, char **argv)
{
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
    wordexp_t words;
#define WAY(name, call)                                                                            \
    if (!strcmp(argv[1], name))                                                                    \
    return (call) != 0
    WAY("none", dl_iterate_phdr(is_libc_changed, NULL));
    WAY("execl", execl(CHILD, CHILD, NULL));
    WAY("execle", execle(CHILD, CHILD, NULL, environ));
    WAY("execlp", execlp(CHILD, CHILD, NULL));
    WAY("execv", execv(CHILD, child));
    WAY("execve", execve(CHILD, child, environ));
    WAY("execvp", execvp(CHILD, child));
    WAY("execvpe", execvpe(CHILD, child, environ));
    WAY("system", system(CHILD));
    WAY("popen", pclose(popen(CHILD, "r")));
    WAY("wordexp", wordexp("$(" CHILD ")", &words, 0));
    WAY("spawn", spawn(posix_spawn, CHILD));
    WAY("spawnp", spawn(posix_spawnp, CHILD));
    /* Only the old version hands a file without #! to the shell. */
    WAY("old-spawn", spawn(old_spawn, "./bare-script"));
    WAY("dlsym", exec_by(dlsym(dlopen("libc.so.6", RTLD_NOW), "execv")));
    WAY("dlvsym", exec_by(dlvsym(dlopen("libc.so.6", RTLD_NOW), "execv", "GLIBC_2.2.5")));
    WAY("deepbind", !dlopen("./plugin.so", RTLD_NOW | RTLD_DEEPBIND));
    WAY("race", race());
    /* The second program can set no hook, on a kernel that knows the option. */
    WAY("mdwe",
        (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0L, 0L, 0L), execl(argv[0], argv[0], "spawn", NULL)));
    return argc;
}
