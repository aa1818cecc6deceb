#include "analyzer/calls/lines.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_BYTES = 128 * 1024 };

void cua_lines_init(CuaLines *lines, int fd)
{
    struct stat status;
    char *buffer = g_malloc(BUFFER_BYTES);
    *lines = (CuaLines){.fd = fd,
                        .is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode),
                        .start = buffer,
                        .end = buffer,
                        .limit = buffer + BUFFER_BYTES};
}

void cua_lines_clear(CuaLines *lines)
{
    g_clear_pointer(&lines->start, g_free);
}

static gsize next_write_size(const CuaLines *lines, const char *from)
{
    gsize size = lines->end - from;
    if (lines->is_file || size <= PIPE_BUF)
        return size;
    const char *newline = memrchr(from, '\n', PIPE_BUF);
    if (!newline)
        newline = memchr(from, '\n', size);
    return newline ? (gsize)(newline + 1 - from) : size;
}

void cua_lines_flush(CuaLines *lines)
{
    const char *from = lines->start;
    while (from < lines->end && !lines->error) {
        ssize_t written = write(lines->fd, from, next_write_size(lines, from));
        if (written >= 0)
            from += written;
        else if (errno == EAGAIN) /* the program made the shared descriptor non-blocking */
            poll(&(struct pollfd){.fd = lines->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            lines->error = errno;
    }
    for (; (from = memchr(from, '\n', lines->end - from)); from++)
        lines->lost_lines++;
    lines->end = lines->start;
}

void cua_lines_make_room(CuaLines *lines, gsize size)
{
    cua_lines_flush(lines);
    if (size <= (gsize)(lines->limit - lines->start))
        return;
    lines->start = lines->end = g_realloc(lines->start, size);
    lines->limit = lines->start + size;
}

void cua_lines_add(CuaLines *lines, const GString *text)
{
    lines->end = mempcpy(cua_lines_reserve(lines, text->len), text->str, text->len);
}
