#include "format/codec.h"

#include <errno.h>

gsize cua_decoder_read(CuaDecoder *decoder, void *bytes, gsize size, GError **error)
{
    gsize got = fread(bytes, 1, size, decoder->file);
    if (got < size && ferror(decoder->file))
        g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_IO, "cannot be read: %s",
                    g_strerror(errno));
    decoder->read_bytes += got;
    return got;
}

gboolean cua_trace_damaged(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_DAMAGED,
                "is damaged: %s; copy or record it again", cause);
    return FALSE;
}

gboolean cua_trace_foreign(GError **error)
{
    g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_FOREIGN,
                "is not a cua trace; record one with cua run or cua-lt --save");
    return FALSE;
}

gboolean cua_trace_check_version(guint64 version, GError **error)
{
    if (version == 0)
        return cua_trace_damaged(error, "it has no format version");
    if (version <= CUA_TRACE_VERSION)
        return TRUE;
    g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_NEWER,
                "has format version %" G_GUINT64_FORMAT ", and cua " CUA_VERSION
                " reads up to version %d; use a newer cua",
                version, CUA_TRACE_VERSION);
    return FALSE;
}
