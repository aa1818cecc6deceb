/* Opens traces, and leads their records through a validator to the sink. */
#include <errno.h>
#include <sys/stat.h>

#include "format/codec.h"
#include "format/validator.h"

static _Thread_local CuaTraceProgress show_progress;

void cua_trace_set_progress(CuaTraceProgress progress)
{
    show_progress = progress;
}

static gboolean read_one(const char *path, CuaSink *sink, CuaTraceInfo *info, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_IO, "cannot read %s: %s", path,
                    g_strerror(errno));
        return FALSE;
    }
    CuaDecoder *decoder = cua_binary_decoder_new(file);
    g_autoptr(CuaValidator) validator = cua_validator_new(sink);
    GError *failure = NULL;
    CuaEvent event;
    gboolean any = FALSE;
    while (decoder->next(decoder, &event, &failure) &&
           cua_validator_put(validator, &event, &failure))
        any = TRUE;
    decoder->free(decoder);
    fclose(file);
    if (!failure && !any)
        g_set_error(&failure, CUA_TRACE_ERROR, CUA_TRACE_ERROR_EMPTY, "is empty");
    if (failure) {
        g_propagate_prefixed_error(error, failure, "%s ", path);
        return FALSE;
    }
    gboolean truncated = cua_validator_finish(validator);
    if (info)
        info->truncated = truncated;
    return TRUE;
}

gboolean cua_trace_read(const char *const *paths, CuaSink *sink, CuaTraceInfo *info, GError **error)
{
    if (paths[1]) {
        g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_LIMIT, "give one trace at a time");
        return FALSE;
    }
    return read_one(paths[0], sink, info, error);
}
