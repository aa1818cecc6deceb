/* ltrace's call log and its table, laid out as ltrace 0.7.3 does.
 *
 * An entry is held back until the next step shows whether its return belongs on the same line. */
#pragma once
#include "analyzer/calls/lines.h"
#include "analyzer/calls/stats.h"

typedef enum {
    CUA_STAMP_NONE,
    CUA_STAMP_SECONDS,      /* -t */
    CUA_STAMP_MICROSECONDS, /* -tt */
    CUA_STAMP_EPOCH,        /* -ttt */
    CUA_STAMP_RELATIVE,     /* -r */
} CuaStamp;

typedef struct {
    gboolean demangled; /* -C */
    gboolean durations; /* -T */
    gboolean ids;       /* -f */
    gboolean bare_ids;  /* "123 ", as ltrace writes to a file, in place of "[pid 123] " */
    gboolean live;      /* someone is watching: show an entry soon, even if its call goes on */
    CuaStamp stamp;
    guint indent;      /* -n */
    guint stack_depth; /* -w */
} CuaCallLogOptions;

typedef struct CuaCallLog CuaCallLog;

/* `names` must get each event first. */
CuaCallLog *cua_call_log_new(const CuaNames *names, CuaLines *lines,
                             const CuaCallLogOptions *options);
void cua_call_log_free(CuaCallLog *log);
CuaSink *cua_call_log_sink(CuaCallLog *log);

/* Appends the table of ltrace -c, in the order of the ranking. */
void cua_call_log_table(GString *out, const CuaRanking *ranking, gboolean demangled);
