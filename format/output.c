#include "format/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct CuaOutput {
    int fd;
    int error_number;
    guint64 size_bytes;
    char *label;
    char *path;      /* with symbolic links resolved, so that a rename leaves them alone */
    char *temporary; /* NULL once published, and for a file that is written in place */
};

static gboolean is_whole_job;
static char unfinished[PATH_MAX];

static void remove_unfinished(int number)
{
    unlink(unfinished);
    raise(number);
}

void cua_output_clean_up_on_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = remove_unfinished, .sa_flags = SA_RESETHAND}, before;
    for (guint i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    is_whole_job = TRUE;
}

static void set_error(const CuaOutput *output, int number, GError **error)
{
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(number), "cannot write %s: %s",
                output->label, g_strerror(number));
}

/* These names stand for a file that the caller already has open, whatever its type. */
static gboolean names_descriptor(const char *path)
{
    return g_str_has_prefix(path, "/dev/std") || g_str_has_prefix(path, "/dev/fd/") ||
           g_str_has_prefix(path, "/proc/");
}

static int open_file(CuaOutput *output, const char *path)
{
    if (g_str_equal(path, "-"))
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    struct stat status;
    gboolean exists = stat(path, &status) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return -1;
    if (exists && (!S_ISREG(status.st_mode) || names_descriptor(path)))
        return open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if (exists && access(path, W_OK) != 0)
        return -1;

    output->path = exists ? realpath(path, NULL) : g_strdup(path);
    if (!output->path)
        return -1;
    g_autofree char *folder = g_path_get_dirname(output->path);
    g_autofree char *temporary = g_build_filename(folder, ".cua-XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    if (is_whole_job)
        g_strlcpy(unfinished, temporary, sizeof unfinished);
    output->temporary = g_steal_pointer(&temporary);
    return fd;
}

CuaOutput *cua_output_open(const char *path, GError **error)
{
    g_autoptr(CuaOutput) output = g_new0(CuaOutput, 1);
    output->label = g_strdup(g_str_equal(path, "-") ? "the output" : path);
    output->fd = open_file(output, path);
    if (output->fd < 0) {
        set_error(output, errno, error);
        return NULL;
    }
    return g_steal_pointer(&output);
}

void cua_output_fail(CuaOutput *output, int error_number)
{
    if (!output->error_number)
        output->error_number = error_number;
}

static void take_final_name(CuaOutput *output)
{
    if (rename(output->temporary, output->path) == 0)
        g_clear_pointer(&output->temporary, g_free);
    else
        cua_output_fail(output, errno);
}

void cua_output_publish(CuaOutput *output)
{
    if (!output->temporary || output->error_number)
        return;
    g_autofree char *old = g_strconcat(output->path, ".old", NULL);
    if (rename(output->path, old) == 0 || errno == ENOENT) {
        take_final_name(output);
        return;
    }
    cua_output_fail(output, errno);
    g_free(output->label);
    output->label = g_steal_pointer(&old);
}

void cua_output_write(CuaOutput *output, const void *bytes, gsize size)
{
    /* Blocked and not ignored, because a traced program would inherit their being ignored. */
    sigset_t fatal, before;
    sigemptyset(&fatal);
    if (!is_whole_job)
        sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    for (gsize done = 0; done < size && !output->error_number;) {
        ssize_t written = write(output->fd, (const char *)bytes + done, size - done);
        if (written >= 0) {
            done += written;
            output->size_bytes += written;
        } else if (errno != EINTR) {
            output->error_number = errno;
            sigtimedwait(&fatal, NULL, &(struct timespec){0});
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void cua_output_drain(CuaOutput *output, GString *text)
{
    cua_output_write(output, text->str, text->len);
    g_string_truncate(text, 0);
}

gboolean cua_output_has_failed(const CuaOutput *output)
{
    return output->error_number != 0;
}

guint64 cua_output_size_bytes(const CuaOutput *output)
{
    return output->size_bytes;
}

gboolean cua_output_close(CuaOutput *output, GError **error)
{
    if (close(g_steal_fd(&output->fd)) != 0)
        cua_output_fail(output, errno);
    if (output->temporary && !output->error_number)
        take_final_name(output);
    int number = output->error_number;
    if (number)
        set_error(output, number, error);
    cua_output_discard(output);
    return !number;
}

void cua_output_discard(CuaOutput *output)
{
    if (output->fd >= 0)
        close(output->fd);
    if (output->temporary)
        unlink(output->temporary);
    g_free(output->temporary);
    g_free(output->path);
    g_free(output->label);
    g_free(output);
}
