#include "analyzer/report/words.h"

#include <string.h>

#include "analyzer/text.h"

enum { MAX_COMMAND_COLUMNS = 60, MAX_FUNCTION_COLUMNS = 80 };

const char *cua_category_activity(CuaCategory category)
{
    static const char *const activities[CUA_CATEGORY_COUNT] = {
        [CUA_CPU] = "running on the CPU",
        [CUA_RUNQUEUE] = "waiting for a free CPU core",
        [CUA_LOAD] = "loading libraries",
        [CUA_SLEEP] = "sleeping",
        [CUA_FILE] = "waiting for file I/O",
        [CUA_PIPE] = "waiting on a pipe",
        [CUA_SOCKET] = "waiting on a socket",
        [CUA_DNS] = "DNS",
        [CUA_LOCK] = "waiting for a lock",
        [CUA_CHILD] = "waiting for child processes",
        [CUA_TERMINAL] = "waiting for the terminal",
        [CUA_OTHER] = "something that cua could not see",
    };
    return activities[category];
}

char *cua_words_command(const char *command, gsize size_bytes)
{
    if (strlen(command) <= size_bytes)
        return g_strdup(command);
    const char *cut = memrchr(command, ' ', size_bytes);
    return cut ? g_strdup_printf("%.*s ...", (int)(cut - command), command)
               : cua_text_fit(command, size_bytes);
}

char *cua_words_function(const char *name)
{
    return cua_text_fit_name(name, MAX_FUNCTION_COLUMNS);
}

void cua_words_thread(GString *out, const CuaTimelineThread *thread)
{
    const CuaTimelineThread *main = thread->process->threads->pdata[0];
    if (*thread->name && thread->name != main->name)
        g_string_append_printf(out, "thread \"%s\"", thread->name);
    else
        g_string_append_printf(out, "thread %u", thread->tid);
}

static gboolean is_wait(CuaCategory category)
{
    return category > CUA_LOAD && category != CUA_OTHER;
}

/* One wait, or one that dwarfs the others. */
static gboolean is_single(const CuaHotspot *hotspot)
{
    return hotspot->count == 1 || hotspot->max_ns > hotspot->total_ns / 20 * 19;
}

/* As with sleep(1): the command's name says all that there is to say. */
static gboolean is_whole_command(const CuaHotspot *hotspot)
{
    if (!is_wait(hotspot->category))
        return hotspot->on_command;
    return hotspot->on_command && hotspot->category == CUA_SLEEP &&
           (g_str_equal(hotspot->command, "sleep") || g_str_has_prefix(hotspot->command, "sleep "));
}

static void append_waits(GString *out, const CuaHotspot *hotspot)
{
    gboolean has_target = !hotspot->on_command && hotspot->target != hotspot->library;
    const char *noun = hotspot->category == CUA_SLEEP ? "sleep" : "wait";
    if (hotspot->category == CUA_DNS && has_target) {
        g_string_append_printf(out, "looking up %s", hotspot->target);
        if (hotspot->count > 1)
            g_string_append_printf(out, " %s times", cua_text_count(hotspot->count).text);
        return;
    }
    guint64 mean_ns = hotspot->total_ns / hotspot->count;
    gboolean alike = hotspot->max_ns / 2 <= mean_ns;
    if (!is_single(hotspot))
        g_string_append_printf(out, "%s %ss of %s %s", cua_text_count(hotspot->count).text, noun,
                               alike ? "about" : "up to",
                               cua_text_duration(alike ? mean_ns : hotspot->max_ns).text);
    else if (*hotspot->call)
        g_string_append(out, hotspot->call);
    else
        g_string_append_printf(out, hotspot->wait ? "a %s" : "short %ss", noun);
    if (has_target)
        g_string_append_printf(out, " %s %s", hotspot->category == CUA_CHILD ? "for" : "on",
                               hotspot->target);
    if (!hotspot->timeouts || hotspot->category == CUA_SLEEP)
        return;
    if (!is_single(hotspot))
        g_string_append_printf(out, " (%s timed out)", cua_text_count(hotspot->timeouts).text);
    else if (hotspot->wait && hotspot->wait->flags & CUA_WAIT_TIMED_OUT)
        g_string_append(out, " (timed out)");
}

static void append_place(GString *out, const CuaTimeline *timeline, const CuaHotspot *hotspot)
{
    if (*hotspot->library && hotspot->category != CUA_LOAD)
        g_string_append_printf(out, " while loading %s", hotspot->library);
    if (hotspot->function) {
        g_autofree char *name =
            cua_words_function(cua_names_function(timeline->names, hotspot->function)->name);
        g_string_append_printf(out, " inside %s", name);
    }
    if (hotspot->wait && cua_site_has_line(hotspot->wait->site))
        g_string_append_printf(out, " at %s", hotspot->wait->site);
}

static gboolean is_in_other_thread(const CuaHotspot *hotspot)
{
    return hotspot->thread != hotspot->thread->process->threads->pdata[0] &&
           hotspot->max_ns > hotspot->total_ns / 2;
}

static void append_command(GString *out, const CuaHotspot *hotspot)
{
    const CuaTimelineThread *thread = hotspot->thread;
    if (hotspot->processes > 1) {
        g_string_append_printf(out, "%s runs of ", cua_text_count(hotspot->processes).text);
    } else if (is_in_other_thread(hotspot)) {
        cua_words_thread(out, thread);
        g_string_append(out, " of ");
    }
    g_autofree char *command = cua_words_command(hotspot->command, MAX_COMMAND_COLUMNS);
    g_string_append_printf(out, "\"%s\"", command);
    const CuaTimelineProcess *origin = hotspot->origin;
    if (cua_site_has_line(origin->site))
        g_string_append_printf(out, ", %sstarted from %s", origin->site_guessed ? "probably " : "",
                               origin->site);
    else if (thread->process->parent)
        g_string_append_printf(
            out, ", started by %s",
            cua_process_program_at(thread->process->parent, thread->process->start_ns)->name);
}

void cua_words_target(GString *out, const CuaTimeline *timeline, const CuaHotspot *hotspot)
{
    if (is_wait(hotspot->category))
        append_waits(out, hotspot);
    else if (hotspot->category != CUA_LOAD || hotspot->on_command)
        g_string_append(out, hotspot->target);
    else if (hotspot->estimated_ns > hotspot->total_ns / 2)
        g_string_append_printf(out, "mapping and relocating %s (estimated)", hotspot->target);
    else
        g_string_append_printf(out, "the constructors of %s", hotspot->target);
    append_place(out, timeline, hotspot);
}

void cua_words_hotspot(GString *out, const CuaTimeline *timeline, const CuaHotspot *hotspot)
{
    if (!is_whole_command(hotspot)) {
        cua_words_target(out, timeline, hotspot);
        /* With one process, its name goes without saying unless nothing else was said. */
        gboolean implied = timeline->processes->len == 1 && !hotspot->on_command;
        if (implied && !is_in_other_thread(hotspot))
            return;
        g_string_append(out, " in ");
        if (implied) {
            cua_words_thread(out, hotspot->thread);
            return;
        }
    }
    append_command(out, hotspot);
}

void cua_words_breakdown(GString *out, const CuaBreakdown *breakdown, guint count)
{
    CuaCategory order[CUA_CATEGORY_COUNT];
    guint used = cua_breakdown_rank(breakdown, order);
    guint64 total_ns = cua_breakdown_total(breakdown);
    for (guint i = 0; i < MIN(used, count) && breakdown->ns[order[i]] >= total_ns / 100; i++)
        g_string_append_printf(out, "%s%s %s", i ? ", " : "", cua_category_name(order[i]),
                               cua_text_percent(breakdown->ns[order[i]], total_ns).text);
}
