/* Buffered lines on a descriptor that the traced program may be writing to as well.
 *
 * Only whole lines are written, and to a pipe at most PIPE_BUF bytes of them at once, so the
 * program's own output never lands inside one. After an error, lines are counted and dropped. */
#pragma once
#include <glib.h>

typedef struct {
    int fd;
    gboolean is_file;
    char *start;
    char *end; /* of the whole lines so far */
    char *limit;
    int error; /* the first errno */
    guint64 lost_lines;
} CuaLines;

/* `fd` stays the caller's. */
void cua_lines_init(CuaLines *lines, int fd);
void cua_lines_clear(CuaLines *lines);
void cua_lines_flush(CuaLines *lines);
void cua_lines_make_room(CuaLines *lines, gsize size);

/* Returns room for `size` bytes. Fill in whole lines, then set `lines->end` past them. */
static inline char *cua_lines_reserve(CuaLines *lines, gsize size)
{
    if (G_UNLIKELY((gsize)(lines->limit - lines->end) < size))
        cua_lines_make_room(lines, size);
    return lines->end;
}

/* Adds whole lines. */
void cua_lines_add(CuaLines *lines, const GString *text);
