#include "cli/perf_logs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/calls/perf_log.h"
#include "analyzer/text.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "filters/demangle.h"
#include "format/trace.h"

enum { HEAD_BYTES = 65536 };

static ssize_t peek_pipe(int fd, char *head)
{
    int copy[2];
    if (pipe2(copy, O_CLOEXEC) != 0)
        return -1;
    ssize_t size = tee(fd, copy[1], HEAD_BYTES, 0);
    if (size > 0)
        size = read(copy[0], head, size);
    close(copy[0]);
    close(copy[1]);
    return size;
}

static ssize_t peek(const char *path, char *head)
{
    int fd = g_str_equal(path, "-") ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return -1;
    /* A pipe stays open: without a reader, its writer would die. */
    if (S_ISFIFO(status.st_mode))
        return peek_pipe(fd, head);
    ssize_t size = pread(fd, head, HEAD_BYTES, 0);
    if (fd != STDIN_FILENO)
        close(fd);
    return size;
}

gboolean cua_perf_logs_is_log(const char *path)
{
    char head[HEAD_BYTES];
    ssize_t size = peek(path, head);
    return size > 0 && !cua_trace_recognize(head, size);
}

static void show_progress(guint64 done_bytes)
{
    cua_progress_update("reading the log", done_bytes, 0);
}

/* Opening a named pipe must not wait for a writer that has been and gone since the peek. */
static FILE *open_log(const char *path)
{
    int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    fcntl(fd, F_SETFL, 0);
    return fdopen(fd, "r");
}

static gboolean read_log(CuaPerfReader *reader, const char *path, CuaSink *sink, GError **error)
{
    FILE *file = open_log(path);
    CuaPerfCounts counts =
        file ? cua_perf_reader_read(reader, file, show_progress) : (CuaPerfCounts){0};
    int failure = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    cua_progress_end();
    if (failure) {
        g_set_error(error, CUA_CLI_ERROR, 0, "cannot read %s: %s", path, g_strerror(failure));
        return FALSE;
    }
    if (!counts.calls) {
        g_set_error(error, CUA_CLI_ERROR, 0,
                    "%s is not a cua trace, and has no line like '[perf](caller) (symbol) 123'; "
                    "record with cua-lt --save, or keep the stderr of cua-lt -E",
                    path);
        return FALSE;
    }
    if (counts.garbled) {
        g_autofree char *text = g_strdup_printf(
            "%s has %s garbled [perf] line%s, left out here; the first is line %" G_GUINT64_FORMAT
            ".",
            path, cua_text_count(counts.garbled).text, cua_text_plural(counts.garbled),
            counts.first_garbled_line);
        CUA_PUT(sink, NOTE, note, .kind = CUA_NOTE_MISSING, .text = text);
    }
    return TRUE;
}

gboolean cua_perf_logs_read(const char *const *paths, CuaSink *sink, GError **error)
{
    g_autoptr(CuaPerfReader) reader = cua_perf_reader_new(sink, cua_demangle);
    for (; *paths; paths++)
        if (!read_log(reader, *paths, sink, error))
            return FALSE;
    return TRUE;
}
