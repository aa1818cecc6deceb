#include "tracer/locate.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "format/shm.h"

static gboolean can_run(const char *path)
{
    if (access(path, X_OK) < 0)
        return FALSE;
    errno = EISDIR;
    return !g_file_test(path, G_FILE_TEST_IS_DIR);
}

char *cua_locate_command(const char *name, GError **error)
{
    char *path = NULL;
    int cause = ENOENT;
    if (!strchr(name, '/'))
        path = *name ? g_find_program_in_path(name) : NULL;
    else if (can_run(name))
        path = g_strdup(name);
    else
        cause = errno;
    if (path)
        return path;
    if (!strchr(name, '/'))
        g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_NOT_FOUND, "%s: command not found%s%s",
                    name, *name && can_run(name) ? "; to run the one in this folder, write ./" : "",
                    *name && can_run(name) ? name : "");
    else
        g_set_error(error, CUA_TRACER_ERROR,
                    cause == ENOENT ? CUA_TRACER_NOT_FOUND : CUA_TRACER_CANNOT_RUN,
                    "cannot run %s: %s", name, g_strerror(cause));
    return NULL;
}

static long system_call(long number, long a, long b, long c, long d)
{
    return syscall(number, a, b, c, d);
}

CuaExecKind cua_command_kind(const char *path)
{
    return cua_program_kind(system_call, &(CuaMemo){0}, AT_FDCWD, path);
}

gboolean cua_command_changes_privileges(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && cua_changes_privileges(system_call, path, &file);
}

char *cua_locate_own(const char *name, GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    g_autofree char *beside = program ? g_strconcat(program, "/../../lib/cua/", name, NULL) : NULL;
    return beside ? g_canonicalize_filename(beside, NULL) : NULL;
}

char *cua_locate_guest(gboolean with_probes, GError **error)
{
    g_autofree char *light = with_probes ? NULL : cua_locate_own("waits/libcua.so", NULL);
    g_autofree char *path = light && access(light, R_OK) == 0 ? g_steal_pointer(&light)
                                                              : cua_locate_own("libcua.so", error);
    if (!path)
        return NULL;
    if (access(path, R_OK) < 0) {
        g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_FAILED,
                    "cannot read %s: %s; install cua again, or use --probe breakpoint", path,
                    g_strerror(errno));
        return NULL;
    }
    /* The loader splits LD_PRELOAD at spaces and colons, and expands dollar signs. */
    if (!strpbrk(path, " :$") && strlen(path) < sizeof((CuaShm *)NULL)->guest_path)
        return g_steal_pointer(&path);
    g_autofree char *folder = g_path_get_dirname(path);
    return g_strdup_printf("/proc/%d/fd/%d/libcua.so", getpid(),
                           open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
}
