#include "tracer/proc.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tracer/status.h"

/* g_file_get_contents() would go through stdio, at twice the system calls. */
char *cua_proc_read(pid_t pid, const char *name, gsize *size)
{
    char path[96];
    g_snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    char block[8192];
    for (ssize_t got; (got = read(fd, block, sizeof block)) > 0;)
        g_string_append_len(text, block, got);
    close(fd);
    if (size)
        *size = text->len;
    return g_string_free(text, FALSE);
}

char *cua_proc_link(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return g_file_read_link(path, NULL);
}

gsize cua_proc_peek(pid_t pid, guint64 address, void *bytes, gsize size)
{
    struct iovec local = {bytes, size};
    struct iovec remote = {GSIZE_TO_POINTER(address), size};
    ssize_t count = address ? process_vm_readv(pid, &local, 1, &remote, 1, 0) : 0;
    return MAX(count, 0);
}

static gboolean knows_itself_as(pid_t task, pid_t own)
{
    CuaStatus status;
    return cua_status_read(task, &status) && status.is_nested && status.own_tid == own;
}

GArray *cua_proc_threads(pid_t pid)
{
    GArray *threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t tid = (pid_t)strtol(name, NULL, 10);
        g_array_append_val(threads, tid);
    }
    return threads;
}

static void append_children_of_thread(GArray *queue, pid_t pid, pid_t tid)
{
    g_autofree char *name = g_strdup_printf("task/%d/children", tid);
    g_autofree char *text = cua_proc_read(pid, name, NULL);
    pid_t child;
    for (char *rest = text; rest && (child = (pid_t)strtol(rest, &rest, 10));)
        g_array_append_val(queue, child);
}

void cua_proc_append_children(GArray *queue, pid_t pid)
{
    g_autoptr(GArray) threads = cua_proc_threads(pid);
    for (guint i = 0; i < threads->len; i++)
        append_children_of_thread(queue, pid, g_array_index(threads, pid_t, i));
}

gboolean cua_proc_has_child(pid_t pid, pid_t tid, pid_t child)
{
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(pid_t));
    append_children_of_thread(children, pid, tid);
    for (guint i = 0; i < children->len; i++)
        if (!child || g_array_index(children, pid_t, i) == child)
            return TRUE;
    return FALSE;
}

pid_t cua_proc_find_process(pid_t ancestor, pid_t own_pid, gboolean (*accept)(pid_t, void *),
                            void *data)
{
    g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(pid_t));
    cua_proc_append_children(queue, ancestor);
    for (guint i = 0; i < queue->len; i++) {
        pid_t pid = g_array_index(queue, pid_t, i);
        if (accept(pid, data) && knows_itself_as(pid, own_pid))
            return pid;
        cua_proc_append_children(queue, pid);
    }
    return 0;
}

pid_t cua_proc_find_thread(pid_t pid, pid_t own_tid)
{
    g_autoptr(GArray) threads = cua_proc_threads(pid);
    for (guint i = threads->len; i-- > 0;)
        if (knows_itself_as(g_array_index(threads, pid_t, i), own_tid))
            return g_array_index(threads, pid_t, i);
    return 0;
}

GPtrArray *cua_split_strings(const char *bytes, gsize size)
{
    GPtrArray *strings = g_ptr_array_new();
    for (gsize at = 0; at < size; at += strlen(bytes + at) + 1)
        g_ptr_array_add(strings, (char *)bytes + at);
    g_ptr_array_add(strings, NULL);
    return strings;
}
