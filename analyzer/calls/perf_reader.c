#include <string.h>

#include "analyzer/calls/perf_log.h"

enum {
    BUFFER_BYTES = 1 << 20, /* of a longer line, only the end is looked at */
    BATCH_STEPS = 2048,
    MAX_DIGITS = 13, /* 115 days */
};

typedef struct {
    char *caller;
    char *caller_end; /* ") (" and the symbol follow */
    char *symbol_end;
    guint64 microseconds;
} Line;

struct CuaPerfReader {
    CuaSink *sink;
    char *(*demangle)(const char *symbol);
    GHashTable *modules; /* each of the three maps text to an id */
    GHashTable *functions;
    GHashTable *sites; /* by "caller) (symbol" */
    guint64 now_ns;
    guint step_count;
    CuaStep steps[BATCH_STEPS];
};

static char *find(char *from, const char *end, const char *text)
{
    return memmem(from, end - from, text, strlen(text));
}

static char *skip_blanks(char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

/* What may follow the number: blanks, and the escape sequence that ends a colour. */
static gboolean is_line_end(char *at, const char *end)
{
    at = skip_blanks(at, end);
    return at == end || *at == '\033';
}

/* Takes the text between the mark and the end of its line. A demangled symbol holds brackets and
 * blanks, so it is the number that is looked for, from the right. */
static gboolean parse(char *at, char *end, Line *line)
{
    line->caller = at;
    line->caller_end = find(at, end, ") (");
    if (!line->caller_end)
        return FALSE;
    char *symbol = line->caller_end + strlen(") (");
    line->symbol_end = memrchr(symbol, ')', end - symbol);
    if (!line->symbol_end || line->symbol_end == symbol)
        return FALSE;
    char *digits = skip_blanks(line->symbol_end + 1, end);
    line->microseconds = 0;
    for (at = digits; at < end && at < digits + MAX_DIGITS && g_ascii_isdigit(*at); at++)
        line->microseconds = 10 * line->microseconds + (*at - '0');
    return at > digits && is_line_end(at, end);
}

/* Returns whether `key` was new. */
static gboolean number(GHashTable *ids, const char *key, guint32 *id)
{
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, key));
    if (*id)
        return FALSE;
    *id = g_hash_table_size(ids) + 1;
    return g_hash_table_insert(ids, g_strdup(key), GUINT_TO_POINTER(*id));
}

/* Ends the strings of the line in place. */
static guint32 site_of(CuaPerfReader *reader, const Line *line)
{
    guint32 site, module, function;
    *line->symbol_end = '\0';
    if (!number(reader->sites, line->caller, &site))
        return site;
    *line->caller_end = '\0';
    if (number(reader->modules, line->caller, &module))
        CUA_PUT(reader->sink, MODULE, module, module, line->caller, "", "");
    /* By the demangled name, so that logs written with and without -C add up. */
    g_autofree char *name = reader->demangle(line->caller_end + strlen(") ("));
    if (number(reader->functions, name, &function))
        CUA_PUT(reader->sink, FUNCTION, function, function, 0, name, name);
    CUA_PUT(reader->sink, SITE, site, .id = site, .function = function, .caller_module = module,
            .caller = line->caller);
    return site;
}

static void send_steps(CuaPerfReader *reader)
{
    if (reader->step_count)
        CUA_PUT(reader->sink, CALLS, calls, 1, reader->step_count, reader->steps);
    reader->step_count = 0;
}

static void read_line(CuaPerfReader *reader, char *at, char *end, guint64 number,
                      CuaPerfCounts *counts)
{
    /* The program's own output may stand before the mark, for want of a newline. */
    while ((at = memchr(at, '[', end - at)) &&
           strncmp(at, CUA_PERF_MARK, strlen(CUA_PERF_MARK)) != 0)
        at++;
    if (!at)
        return;
    Line line;
    if (!parse(at + strlen(CUA_PERF_MARK), end, &line)) {
        if (!counts->garbled++)
            counts->first_garbled_line = number;
        return;
    }
    guint32 site = site_of(reader, &line);
    reader->steps[reader->step_count++] = (CuaStep){reader->now_ns, site, CUA_STEP_ENTER};
    reader->now_ns += 1000 * line.microseconds;
    reader->steps[reader->step_count++] = (CuaStep){reader->now_ns, 0, CUA_STEP_RETURN};
    if (reader->step_count == BATCH_STEPS)
        send_steps(reader);
    counts->calls++;
}

/* Reads the lines that end before `end`, and returns the rest. A carriage return ends one too. */
static char *read_lines(CuaPerfReader *reader, char *at, char *end, guint64 *number,
                        CuaPerfCounts *counts)
{
    for (char *stop = at; (stop = memchr(stop, '\r', end - stop)) && stop + 1 < end; stop++)
        *stop = stop[1] == '\n' ? ' ' : '\n';
    for (char *newline; (newline = memchr(at, '\n', end - at)); at = newline + 1)
        read_line(reader, at, newline, (*number)++, counts);
    return at;
}

CuaPerfCounts cua_perf_reader_read(CuaPerfReader *reader, FILE *file,
                                   void (*progress)(guint64 done_bytes))
{
    CuaPerfCounts counts = {0};
    g_autofree char *buffer = g_malloc(BUFFER_BYTES + 1);
    guint64 number = 1;
    guint64 done_bytes = 0;
    gsize kept = 0;
    for (gsize got; (got = fread(buffer + kept, 1, BUFFER_BYTES - kept, file)) > 0;) {
        char *end = buffer + kept + got;
        const char *at = read_lines(reader, buffer, end, &number, &counts);
        kept = MIN(end - at, BUFFER_BYTES / 2);
        memmove(buffer, end - kept, kept);
        progress(done_bytes += got);
    }
    buffer[kept] = '\n';
    read_lines(reader, buffer, buffer + kept + 1, &number, &counts);
    return counts;
}

CuaPerfReader *cua_perf_reader_new(CuaSink *sink, char *(*demangle)(const char *symbol))
{
    CuaPerfReader *reader = g_new0(CuaPerfReader, 1);
    reader->sink = sink;
    reader->demangle = demangle;
    reader->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader->sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    CUA_PUT(sink, RUN, run, .flags = CUA_RUN_CALLS, .id = "", .boot_id = "", .host = "",
            .version = "");
    CUA_PUT(sink, PROCESS_START, process_start, .id = 1);
    CUA_PUT(sink, THREAD_START, thread_start, .id = 1, .process = 1);
    return reader;
}

void cua_perf_reader_free(CuaPerfReader *reader)
{
    send_steps(reader);
    CUA_PUT(reader->sink, THREAD_END, thread_end, 1, reader->now_ns, "");
    CUA_PUT(reader->sink, PROCESS_END, process_end, .process = 1, .end_ns = reader->now_ns);
    CUA_PUT(reader->sink, END, end, .end_ns = reader->now_ns);
    g_hash_table_unref(reader->modules);
    g_hash_table_unref(reader->functions);
    g_hash_table_unref(reader->sites);
    g_free(reader);
}
