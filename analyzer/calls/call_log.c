#include "analyzer/calls/call_log.h"

#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "analyzer/calls/digits.h"
#include "analyzer/calls/replay_loop.h"
#include "analyzer/text.h"

enum {
    RESULT_COLUMN = 49,
    MAX_INDENT = 4096,              /* runaway recursion must not make the log quadratic */
    LINE_BYTES = MAX_INDENT + 1024, /* all of a line but its names */
    CLOCK_BYTES = sizeof "12:34:56" - 1,
};

#define PUT_TEXT(out, literal) ((char *)mempcpy(out, literal, sizeof(literal) - 1))

/* "caller->function" */
typedef struct {
    char *text;
    guint32 length;
    guint32 function_offset;
} SiteText;

/* A register as it was last written. Most keep their value from one call to the next. */
typedef struct {
    guint64 value;
    guint length; /* 0 before the first */
    char text[CUA_DIGITS_MAX];
} RegisterText;

struct CuaCallLog {
    CuaSink sink;
    const CuaNames *names;
    CuaLines *lines;
    CuaCallLogOptions options;
    CuaReplay *replay;
    GArray *sites; /* of SiteText */

    gboolean holds_entry;
    gboolean entry_is_old; /* it was already held at the last flush */
    CuaCall entry;
    guint64 arguments[CUA_ARGUMENT_COUNT];

    RegisterText registers[CUA_ARGUMENT_COUNT];
    gboolean has_run_command;
    guint64 previous_ns; /* of the last line */
    guint64 clock_second;
    char clock[CLOCK_BYTES + 1];
};

static char *put_fraction(char *out, guint64 ns)
{
    *out = '.';
    return cua_digits_six(out + 1, ns / 1000 % 1000000);
}

static char *put_seconds(char *out, guint64 ns)
{
    if (ns < 1000)
        return PUT_TEXT(out, "0.000000");
    return put_fraction(cua_digits_decimal(out, ns / 1000000000), ns);
}

static char *put_spaces(char *out, gsize count)
{
    return (char *)memset(out, ' ', count) + count;
}

static char *put_clock(CuaCallLog *log, char *out, guint64 realtime_ns)
{
    if (realtime_ns / 1000000000 != log->clock_second) {
        log->clock_second = realtime_ns / 1000000000;
        struct tm local = {0};
        localtime_r(&(time_t){(time_t)log->clock_second}, &local);
        strftime(log->clock, sizeof log->clock, "%H:%M:%S", &local);
    }
    return mempcpy(out, log->clock, CLOCK_BYTES);
}

static char *put_stamp(CuaCallLog *log, char *out, guint64 time_ns)
{
    guint64 realtime_ns = log->names->run.realtime_ns + (time_ns - log->names->run.start_ns);
    guint64 since_ns = time_ns - MIN(log->previous_ns, time_ns);
    log->previous_ns = time_ns;
    switch (log->options.stamp) {
    case CUA_STAMP_NONE:
        return out;
    case CUA_STAMP_SECONDS:
        out = put_clock(log, out, realtime_ns);
        break;
    case CUA_STAMP_MICROSECONDS:
        out = put_fraction(put_clock(log, out, realtime_ns), realtime_ns);
        break;
    case CUA_STAMP_EPOCH:
        out = put_seconds(out, realtime_ns);
        break;
    case CUA_STAMP_RELATIVE:
        out = put_spaces(out, 3 - MIN(cua_digits_count(since_ns / 1000000000), 3));
        out = put_seconds(out, since_ns);
        break;
    }
    return PUT_TEXT(out, " ");
}

/* The line begins at `lines->end`, with room for `name_bytes` of names. */
static char *begin_line(CuaCallLog *log, guint32 tid, guint64 time_ns, guint32 depth,
                        gsize name_bytes)
{
    char *out = cua_lines_reserve(log->lines, LINE_BYTES + name_bytes);
    if (log->options.ids && log->options.bare_ids)
        out = PUT_TEXT(cua_digits_decimal(out, tid), " ");
    else if (log->options.ids)
        out = PUT_TEXT(cua_digits_decimal(PUT_TEXT(out, "[pid "), tid), "] ");
    out = put_stamp(log, out, time_ns);
    if (log->options.indent)
        out = put_spaces(out, MIN((guint64)depth * log->options.indent, MAX_INDENT));
    return out;
}

static void end_line(CuaCallLog *log, char *out)
{
    log->lines->end = PUT_TEXT(out, "\n");
}

static char *begin_call_line(CuaCallLog *log, const CuaCall *call, guint64 time_ns)
{
    guint32 tid = log->options.ids ? cua_names_thread(log->names, call->thread)->tid : 0;
    return begin_line(log, tid, time_ns, call->depth,
                      g_array_index(log->sites, SiteText, call->site).length);
}

static char *put_register(char *out, RegisterText *last, guint64 value)
{
    if (last->value == value && last->length) {
        memcpy(out, last->text, sizeof last->text);
        return out + last->length;
    }
    /* Only a value that comes twice is worth keeping. */
    char *end = cua_digits_register(out, value);
    last->length = last->value == value ? end - out : 0;
    if (last->length)
        memcpy(last->text, out, sizeof last->text);
    last->value = value;
    return end;
}

static char *put_entry(CuaCallLog *log, const CuaCall *call)
{
    const SiteText *site = &g_array_index(log->sites, SiteText, call->site);
    char *out = begin_call_line(log, call, call->start_ns);
    out = PUT_TEXT(mempcpy(out, site->text, site->length), "(");
    if (!call->arguments)
        return PUT_TEXT(out, "...");
    for (int i = 0; i < CUA_ARGUMENT_COUNT; i++)
        out = put_register(i ? PUT_TEXT(out, ", ") : out, &log->registers[i], call->arguments[i]);
    return out;
}

static char *put_resumption(CuaCallLog *log, const CuaCall *call)
{
    const SiteText *site = &g_array_index(log->sites, SiteText, call->site);
    char *out = PUT_TEXT(begin_call_line(log, call, call->end_ns), "<... ");
    out = mempcpy(out, site->text + site->function_offset, site->length - site->function_offset);
    return PUT_TEXT(out, " resumed> ");
}

static char *put_result(CuaCallLog *log, char *out, const CuaCall *call)
{
    out = PUT_TEXT(out, ") ");
    if (out - log->lines->end < RESULT_COLUMN)
        out = put_spaces(out, RESULT_COLUMN - (out - log->lines->end));
    out = PUT_TEXT(out, "= ");
    if (call->flags & CUA_CALL_UNTIMED)
        return PUT_TEXT(out, "<untimed>");
    out = call->flags & CUA_CALL_HAS_RESULT ? cua_digits_register(out, call->result)
                                            : PUT_TEXT(out, "?");
    if (log->options.durations)
        out = PUT_TEXT(put_seconds(PUT_TEXT(out, " <"), call->latency_ns), ">");
    return out;
}

static void write_stack(CuaCallLog *log, guint32 id)
{
    for (guint shown = 0; id && shown < log->options.stack_depth; shown++) {
        const CuaFrame *frame = cua_names_frame(log->names, id);
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_printf(text, " > %s(%s) [0x%" G_GINT64_MODIFIER "x]",
                        cua_names_module(log->names, frame->module)->name, frame->function,
                        frame->offset);
        if (*frame->file)
            g_string_append_printf(text, " %s:%u", frame->file, frame->line);
        g_autofree char *safe = cua_text_safe(text->str);
        end_line(log, stpcpy(cua_lines_reserve(log->lines, strlen(safe) + 1), safe));
        id = frame->caller;
    }
}

static void release_entry(CuaCallLog *log)
{
    if (!log->holds_entry)
        return;
    log->holds_entry = FALSE;
    end_line(log, PUT_TEXT(put_entry(log, &log->entry), " <unfinished ...>"));
    write_stack(log, log->entry.stack);
}

static guint32 open_call(void *data, const CuaCall *call)
{
    CuaCallLog *log = data;
    release_entry(log);
    if (call->flags & CUA_CALL_RESUMED)
        return 0;
    log->holds_entry = TRUE;
    log->entry_is_old = FALSE;
    log->entry = *call;
    if (call->arguments)
        log->entry.arguments = memcpy(log->arguments, call->arguments, sizeof log->arguments);
    return 0;
}

static void close_call(void *data, const CuaCall *call)
{
    CuaCallLog *log = data;
    if (log->holds_entry && log->entry.thread == call->thread) {
        log->holds_entry = FALSE;
        char *out = put_entry(log, call);
        end_line(log, call->flags & CUA_CALL_UNFINISHED ? PUT_TEXT(out, " <no return ...>")
                                                        : put_result(log, out, call));
        write_stack(log, call->stack);
    } else if (!(call->flags & CUA_CALL_UNFINISHED)) {
        release_entry(log);
        end_line(log, put_result(log, put_resumption(log, call), call));
    }
}

/* A call that makes no other needs no holding. */
__attribute__((flatten)) static void put_calls(CuaCallLog *log, const CuaCalls *calls)
{
    const CuaStep *end = calls->steps + calls->count;
    if (!cua_replay_select(log->replay, calls->thread))
        return;
    for (const CuaStep *step = calls->steps, *next; step < end; step = MAX(next, step + 1)) {
        CuaCall call;
        guint64 arguments[CUA_ARGUMENT_COUNT];
        next = cua_replay_leaf(log->replay, step, end, &call, arguments);
        if (next) {
            release_entry(log);
            end_line(log, put_result(log, put_entry(log, &call), &call));
        } else {
            next = cua_replay_step(log->replay, step, end);
        }
    }
}

/* Without -f, the log tells only of the command's own process. */
static void write_news(CuaCallLog *log, guint32 id, guint64 time_ns, const char *text)
{
    const CuaProcessName *process = cua_names_process(log->names, id);
    if (process->parent && !log->options.ids)
        return;
    release_entry(log);
    end_line(log, stpcpy(begin_line(log, process->pid, time_ns, 0, strlen(text)), text));
}

static void write_exit(CuaCallLog *log, const CuaProcessEnd *end)
{
    if (!(end->flags & CUA_EXIT_HAS_STATUS))
        return;
    int status = (int)end->status;
    g_autofree char *text = NULL;
    if (!WIFSIGNALED(status))
        text = g_strdup_printf("+++ exited (status %d) +++", WEXITSTATUS(status));
    else if (sigabbrev_np(WTERMSIG(status)))
        text = g_strdup_printf("+++ killed by SIG%s +++", sigabbrev_np(WTERMSIG(status)));
    else
        text = g_strdup_printf("+++ killed by signal %d +++", WTERMSIG(status));
    write_news(log, end->process, end->end_ns, text);
}

static void clear_site(void *data)
{
    g_free(((SiteText *)data)->text);
}

static void add_site(CuaCallLog *log, const CuaSite *site)
{
    const CuaFunction *function = cua_names_function(log->names, site->function);
    g_autofree char *caller =
        cua_text_safe(cua_names_module(log->names, site->caller_module)->name);
    g_autofree char *name =
        cua_text_safe(log->options.demangled ? function->name : function->symbol);
    if (site->id >= log->sites->len)
        g_array_set_size(log->sites, site->id + 1);
    SiteText *text = &g_array_index(log->sites, SiteText, site->id);
    text->text = g_strconcat(caller, *caller ? "->" : "", name, NULL);
    text->length = strlen(text->text);
    text->function_offset = text->length - strlen(name);
}

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaCallLog *log = (CuaCallLog *)sink;
    if (event->kind == CUA_EVENT_CALLS) {
        put_calls(log, &event->calls);
        return;
    }
    if (event->kind == CUA_EVENT_SITE) {
        add_site(log, &event->site);
    } else if (event->kind == CUA_EVENT_PROCESS_END) {
        write_exit(log, &event->process_end);
    } else if (event->kind == CUA_EVENT_EXEC) {
        if (log->has_run_command)
            write_news(log, event->exec.process, event->exec.time_ns, "--- Called exec() ---");
        log->has_run_command = TRUE;
    }
    CuaSink *replay = cua_replay_sink(log->replay);
    replay->put(replay, event);
}

static void flush(CuaSink *sink)
{
    CuaCallLog *log = (CuaCallLog *)sink;
    if (log->options.live && log->entry_is_old)
        release_entry(log);
    log->entry_is_old = TRUE;
    cua_lines_flush(log->lines);
}

CuaCallLog *cua_call_log_new(const CuaNames *names, CuaLines *lines,
                             const CuaCallLogOptions *options)
{
    CuaCallLog *log = g_new(CuaCallLog, 1);
    *log = (CuaCallLog){
        .sink = {put, flush},
        .names = names,
        .lines = lines,
        .options = *options,
        .replay = cua_replay_new(&(CuaReplayHandlers){.opened = open_call, .closed = close_call},
                                 log, NULL),
        .sites = g_array_new(FALSE, TRUE, sizeof(SiteText)),
        .previous_ns = G_MAXUINT64,
        .clock_second = G_MAXUINT64,
    };
    g_array_set_clear_func(log->sites, clear_site);
    return log;
}

void cua_call_log_free(CuaCallLog *log)
{
    cua_replay_free(log->replay);
    g_array_unref(log->sites);
    g_free(log);
}

CuaSink *cua_call_log_sink(CuaCallLog *log)
{
    return &log->sink;
}

void cua_call_log_table(GString *out, const CuaRanking *ranking, gboolean demangled)
{
    static const char rule[] = "------ ----------- ----------- --------- --------------------\n";
    double all_ns = 0;
    for (guint i = 0; i < ranking->apis->len; i++)
        all_ns += (double)g_array_index(ranking->apis, CuaApi, i).total_ns;

    g_string_append(out, "% time     seconds  usecs/call     calls      function\n");
    g_string_append(out, rule);
    for (guint i = 0; i < ranking->apis->len; i++) {
        const CuaApi *api = &g_array_index(ranking->apis, CuaApi, i);
        g_autofree char *name = cua_text_safe(demangled ? api->name : api->symbol);
        g_string_append_printf(
            out, "%6.2f %11.6f %11" G_GUINT64_FORMAT " %9" G_GUINT64_FORMAT " %s\n",
            100 * (double)api->total_ns / MAX(all_ns, 1), (double)api->total_ns / 1e9,
            api->total_ns / api->calls / 1000, api->calls, name);
    }
    g_string_append(out, rule);
    g_string_append_printf(out, "100.00 %11.6f %21" G_GUINT64_FORMAT " total\n", all_ns / 1e9,
                           ranking->calls);
}
