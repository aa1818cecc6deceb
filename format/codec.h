/* What the two forms of a trace, binary and JSON, each provide: an encoder and a decoder. */
#pragma once
#include <stdio.h>

#include "format/output.h"
#include "format/trace.h"

enum {
    CUA_BATCH_STEPS = 2048,      /* encoders split longer batches, to keep readers in the cache */
    CUA_BATCH_MAX_STEPS = 65536, /* decoders refuse longer ones */
};

typedef struct CuaEncoder CuaEncoder;
struct CuaEncoder {
    /* A batch is never empty, and holds little more than CUA_BATCH_STEPS. */
    void (*put)(CuaEncoder *encoder, const CuaEvent *event);
    void (*flush)(CuaEncoder *encoder);
    void (*free)(CuaEncoder *encoder);
    CuaOutput *output;
    gsize pending_bytes; /* about what a flush would write */
};

CuaEncoder *cua_binary_encoder_new(CuaOutput *output);
CuaEncoder *cua_json_encoder_new(CuaOutput *output);

/* What a decoder saw of a batch in passing, which spares the validator a pass of its own. */
typedef struct {
    gboolean is_plain;    /* only entries and returns, whose times rise and do not wrap */
    guint32 highest_site; /* no entry has a higher one, and none has 0 */
    gint64 depth_change;
    gint64 lowest_depth; /* counted from the depth at the start */
} CuaBatchSummary;

/* A decoder checks syntax alone. Its errors are worded to follow the name of the file. */
typedef struct CuaDecoder CuaDecoder;
struct CuaDecoder {
    /* FALSE without an error is the end of the file, which may have been cut off. The caller may
     * change the event and its arrays, which last until the next call. */
    gboolean (*next)(CuaDecoder *decoder, CuaEvent *event, GError **error);
    void (*free)(CuaDecoder *decoder);
    FILE *file;
    guint64 read_bytes;
    const CuaBatchSummary *summary; /* of the last batch; NULL if it makes none */
};

CuaDecoder *cua_binary_decoder_new(FILE *file);
CuaDecoder *cua_json_decoder_new(FILE *file);

/* Returns fewer than `size` bytes only at the end of the file, or with `error` set. */
gsize cua_decoder_read(CuaDecoder *decoder, void *bytes, gsize size, GError **error);

/* These set the error and return FALSE. */
gboolean cua_trace_damaged(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean cua_trace_foreign(GError **error);
gboolean cua_trace_check_version(guint64 version, GError **error);
