/* Writing into a GString through a pointer, for loops in which a call per piece would dominate:
 * reserve the most that may be needed, write, and commit the end. */
#pragma once
#include <glib.h>
#include <string.h>

static inline char *cua_buffer_reserve(GString *buffer, gsize size)
{
    gsize length = buffer->len;
    if (G_UNLIKELY(length + size >= buffer->allocated_len))
        g_string_truncate(g_string_set_size(buffer, length + size), length);
    return buffer->str + length;
}

static inline void cua_buffer_commit(GString *buffer, char *end)
{
    *end = '\0';
    buffer->len = end - buffer->str;
}

static inline char *cua_buffer_copy(char *to, const GString *text)
{
    return mempcpy(to, text->str, text->len);
}
