/* Reading /proc cheaply enough to do so all the time. */
#include "tracer/waits/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

gboolean cua_proc_reread(CuaWaits *waits, CuaProcFile *file, pid_t pid, pid_t tid, const char *name,
                         char *text, gsize size)
{
    int fd = file ? file->fd_plus_one - 1 : -1;
    if (fd < 0) {
        char path[80];
        if (tid)
            g_snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
        else
            g_snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
        fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return FALSE;
        if (file && waits->spare_descriptors) {
            waits->spare_descriptors--;
            file->fd_plus_one = fd + 1;
        }
    }
    ssize_t count = pread(fd, text, size - 1, 0);
    int error = errno;
    if (!file || !file->fd_plus_one)
        close(fd);
    errno = error;
    text[MAX(count, 0)] = '\0';
    return count >= 0;
}

void cua_proc_close(CuaWaits *waits, CuaProcFile *file)
{
    if (file->fd_plus_one) {
        close(file->fd_plus_one - 1);
        file->fd_plus_one = 0;
        waits->spare_descriptors++;
    }
}

/* The time that the machine has spent suspended, which start times include. */
static guint64 suspended_ns(void)
{
    struct timespec boot;
    clock_gettime(CLOCK_BOOTTIME, &boot);
    return cua_less(cua_timespec_ns(boot), cua_now_ns());
}

gboolean cua_proc_stat(CuaWaits *waits, CuaProcFile *file, pid_t pid, pid_t tid, CuaProcStat *stat)
{
    /* Numbered as in proc(5). */
    enum {
        STATE = 3,
        FLAGS = 9,
        MINOR_FAULTS,
        CHILD_MINOR_FAULTS,
        MAJOR_FAULTS,
        CHILD_MAJOR_FAULTS,
        USER,
        SYSTEM,
        CHILD_USER,
        CHILD_SYSTEM,
        THREADS = 20,
        START = 22,
        RSS = 24,
        CODE_END = 27,
        STACK_START,
        FORKED_WITHOUT_EXEC = 0x40,
    };
    char text[1024];
    if (!cua_proc_reread(waits, file, pid, tid, "stat", text, sizeof text))
        return FALSE;
    const char *name = strchr(text, '(');
    char *next = strrchr(text, ')');
    if (!name || !next || strlen(next) < sizeof ") S")
        return FALSE;
    *next = '\0';
    g_strlcpy(stat->name, name + 1, sizeof stat->name);
    stat->state = next[2];
    next += 3;

    guint64 field[STACK_START + 1];
    for (int i = STATE + 1; i <= STACK_START; i++)
        field[i] = strtoull(next, &next, 10);
    guint64 tick_ns = CUA_SECOND / sysconf(_SC_CLK_TCK);
    stat->own = (CuaUsage){field[USER] * tick_ns, field[SYSTEM] * tick_ns,
                           field[MINOR_FAULTS] + field[MAJOR_FAULTS], field[RSS] * getpagesize()};
    stat->children = (CuaUsage){field[CHILD_USER] * tick_ns, field[CHILD_SYSTEM] * tick_ns,
                                field[CHILD_MINOR_FAULTS] + field[CHILD_MAJOR_FAULTS], 0};
    stat->threads = field[THREADS];
    stat->start_ns = cua_less(field[START] * tick_ns, suspended_ns());
    stat->image_mark = field[STACK_START] ? field[STACK_START] ^ field[CODE_END] : 0;
    stat->has_execed = !(field[FLAGS] & FORKED_WITHOUT_EXEC);
    return TRUE;
}
