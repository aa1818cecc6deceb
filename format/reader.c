/* Opens traces, and leads their records through a validator and a merger to the sink. */
#include <errno.h>
#include <sys/stat.h>

#include "format/binary/layout.h"
#include "format/codec.h"
#include "format/merge_plan.h"
#include "format/merger.h"
#include "format/schema.h"
#include "format/validator.h"

typedef struct {
    const char *path;
    CuaDecoder *decoder; /* NULL while it is closed */
    CuaEvent *first;
    guint64 size_bytes; /* 0 unless it is a regular file */
} Input;

typedef struct {
    guint64 done_bytes;
    guint64 total_bytes;
    gboolean truncated;
} Reading;

static _Thread_local CuaTraceProgress show_progress;

void cua_trace_set_progress(CuaTraceProgress progress)
{
    show_progress = progress;
}

static gboolean is_stdin(const Input *input)
{
    return g_str_equal(input->path, "-");
}

static const char *name_of(const Input *input)
{
    return is_stdin(input) ? "the input" : input->path;
}

static gboolean fail(const Input *input, GError *failure, GError **error)
{
    g_propagate_prefixed_error(error, failure, "%s ", name_of(input));
    return FALSE;
}

static void close_input(Input *input)
{
    if (!input->decoder)
        return;
    FILE *file = input->decoder->file;
    input->decoder->free(input->decoder);
    input->decoder = NULL;
    if (file != stdin)
        fclose(file);
}

static void free_input(gpointer data)
{
    Input *input = data;
    close_input(input);
    cua_event_free(input->first);
    g_free(input);
}

static gboolean read_first(Input *input, GError **error)
{
    CuaEvent event;
    GError *failure = NULL;
    if (input->decoder->next(input->decoder, &event, &failure)) {
        input->first = cua_event_copy(&event);
        if (event.kind == CUA_EVENT_RUN && event.run.start_ns < CUA_TIME_LIMIT_NS)
            return TRUE;
        cua_trace_damaged(&failure, "it does not start with a valid record of type run");
    }
    if (!failure)
        g_set_error(&failure, CUA_TRACE_ERROR, CUA_TRACE_ERROR_EMPTY, "%s; copy or record it again",
                    input->decoder->read_bytes ? "ends before its first record" : "is empty");
    return fail(input, failure, error);
}

static CuaDecoder *new_decoder(FILE *file)
{
    int byte = getc(file);
    ungetc(byte, file);
    gboolean is_binary = byte == (guint8)CUA_BINARY_MAGIC[0];
    return is_binary ? cua_binary_decoder_new(file) : cua_json_decoder_new(file);
}

gboolean cua_trace_recognize(const char *head, gsize size_bytes)
{
    gsize blanks = 0;
    while (blanks < size_bytes && g_ascii_isspace(head[blanks]))
        blanks++;
    FILE *file = blanks < size_bytes ? fmemopen((void *)head, size_bytes, "r") : NULL;
    if (!file)
        return FALSE;
    Input input = {.decoder = new_decoder(file)};
    CuaEvent event;
    g_autoptr(GError) failure = NULL;
    input.decoder->next(input.decoder, &event, &failure);
    close_input(&input);
    return !g_error_matches(failure, CUA_TRACE_ERROR, CUA_TRACE_ERROR_FOREIGN);
}

static gboolean open_input(Input *input, GError **error)
{
    FILE *file = is_stdin(input) ? stdin : fopen(input->path, "re");
    if (!file) {
        int number = errno;
        g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_IO, "cannot read %s: %s%s", input->path,
                    g_strerror(number),
                    number == ENOENT ? "; record a trace with cua run or cua-lt --save" : "");
        return FALSE;
    }
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
        input->size_bytes = status.st_size;

    input->decoder = new_decoder(file);
    return read_first(input, error);
}

static gboolean reopen_input(Input *input, GError **error)
{
    /* The plan points into the record that was read before, so that one stays. */
    Input again = {.path = input->path};
    gboolean opened = open_input(&again, error);
    g_autoptr(CuaEvent) first = again.first;
    input->decoder = again.decoder;
    if (!opened || first->run.start_ns == input->first->run.start_ns)
        return opened;
    g_set_error(error, CUA_TRACE_ERROR, CUA_TRACE_ERROR_IO,
                "%s was replaced while it was being read; try again", input->path);
    return FALSE;
}

static gboolean pump(Reading *reading, const CuaMergeInput *planned, CuaSink *sink, GError **error)
{
    Input *input = planned->data;
    if (!input->decoder && !reopen_input(input, error))
        return FALSE;
    CuaDecoder *decoder = input->decoder;
    g_autoptr(CuaValidator) validator =
        cua_validator_new(sink, decoder->summary, planned->shift_ns);
    CuaEvent event = *input->first;
    GError *failure = NULL;
    guint64 counted_bytes = 0;
    while (cua_validator_put(validator, &event, &failure) &&
           decoder->next(decoder, &event, &failure)) {
        if (decoder->read_bytes == counted_bytes || !show_progress)
            continue;
        reading->done_bytes += decoder->read_bytes - counted_bytes;
        counted_bytes = decoder->read_bytes;
        show_progress(reading->done_bytes, reading->total_bytes);
    }
    close_input(input);
    if (failure)
        return fail(input, failure, error);
    reading->truncated |= cua_validator_finish(validator);
    return TRUE;
}

static gboolean read_all(Reading *reading, const char *const *paths, CuaSink *sink, GError **error)
{
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(free_input);
    g_autoptr(GArray) plan = g_array_new(FALSE, FALSE, sizeof(CuaMergeInput));
    for (guint i = 0; paths[i]; i++) {
        Input *input = g_new0(Input, 1);
        input->path = paths[i];
        g_ptr_array_add(inputs, input);
        if (!open_input(input, error))
            return FALSE;
        CuaMergeInput planned = {.name = name_of(input), .run = &input->first->run, .data = input};
        g_array_append_val(plan, planned);
        /* There may be more segments than descriptors. Only a pipe has to stay open. */
        if (paths[1] && input->size_bytes > 0 && !is_stdin(input))
            close_input(input);
    }
    if (!cua_merge_plan(plan, error))
        return FALSE;

    for (guint i = 0; i < plan->len; i++)
        reading->total_bytes += ((Input *)cua_merge_input(plan, i)->data)->size_bytes;
    g_autoptr(CuaMerger) merger = plan->len > 1 ? cua_merger_new(plan, sink) : NULL;
    if (merger)
        sink = cua_merger_sink(merger);
    for (guint i = 0; i < plan->len; i++)
        if (!pump(reading, cua_merge_input(plan, i), sink, error))
            return FALSE;
    return TRUE;
}

gboolean cua_trace_read(const char *const *paths, CuaSink *sink, CuaTraceInfo *info, GError **error)
{
    Reading reading = {0};
    gboolean succeeded = read_all(&reading, paths, sink, error);
    if (show_progress)
        show_progress(0, 0);
    if (info)
        info->truncated = reading.truncated;
    return succeeded;
}
