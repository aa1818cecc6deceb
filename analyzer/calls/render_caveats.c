/* The sentences below the rankings. */
#include <string.h>

#include "analyzer/calls/api_table.h"
#include "analyzer/calls/render.h"
#include "analyzer/calls/unprobed.h"
#include "analyzer/notes.h"

enum { MAX_NOTES = 8, MIN_UNPROBED_NAMED = 20 };

/* A run of sentences, parted from what came before it only if there is one. */
typedef struct {
    GString *out;
    const CuaStyle *style;
    gboolean begun;
} Block;

G_GNUC_PRINTF(3, 4) static void say(Block *block, const char *lead, const char *format, ...)
{
    if (!block->begun && block->out->len)
        g_string_append_c(block->out, '\n');
    block->begun = TRUE;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    cua_style_paragraph(block->style, block->out, lead, text);
}

static const char *why_empty(const CuaRanking *ranking)
{
    const CuaNames *names = ranking->names;
    if (!(names->run.flags & CUA_RUN_CALLS))
        return "no function was selected. Record with -E LIST, or with -e, -x or -l";
    if (ranking->filtered && names->sites->len)
        return "there is none in the processes, threads and times that were asked for";
    if (names->unprobed->len)
        return "the functions below have no probe, and any others that were selected were never "
               "called";
    return "no function that the selection matches was called. To see what it matches, add --list "
           "to cua-lt";
}

void cua_render_rough(GString *out, const CuaStyle *style, const CuaRanking *ranking)
{
    const CuaApi *busiest = NULL;
    for (guint i = 0; i < ranking->apis->len; i++) {
        const CuaApi *api = &g_array_index(ranking->apis, CuaApi, i);

        if (!busiest || api->calls > busiest->calls)
            busiest = api;
    }
    if (busiest)
        say(&(Block){out, style, FALSE}, "~ ",
            "The cost of cua's probes outweighs these totals. It was taken off, but what remains "
            "is rough. To probe fewer calls, record with --external, or exclude busy functions "
            "with a line such as !%s in the list.",
            busiest->symbol);
}

static void name_unprobed(Block *block, const CuaUnprobedReason *reason, guint top)
{
    guint count = reason->functions->len;
    guint shown = cua_rows_shown(count, top ? MAX(top, MIN_UNPROBED_NAMED) : 0);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < shown; i++) {
        const CuaUnprobed *unprobed = reason->functions->pdata[i];
        g_string_append_printf(list, "%s%s", i ? ", " : "", unprobed->symbol);
        if (*unprobed->hint)
            g_string_append_printf(list, " (did you mean %s?)", unprobed->hint);
    }
    if (shown < count)
        g_string_append_printf(list, " and %s more", cua_text_count(count - shown).text);
    say(block, "  ", "%s (%s): %s", reason->reason, cua_text_count(count).text, list->str);
}

void cua_render_gaps(GString *out, const CuaStyle *style, const CuaRanking *ranking, guint top)
{
    Block block = {out, style, FALSE};
    if (!ranking->calls)
        say(&block, "", "No calls were recorded: %s.", why_empty(ranking));

    if (ranking->folded_calls)
        say(&block, "",
            "%s of the %s calls were only counted and summed; the figures include them.",
            cua_text_count(ranking->folded_calls).text, cua_text_count(ranking->calls).text);

    g_autoptr(GArray) reasons = cua_unprobed_by_reason(ranking->names);
    guint count = ranking->names->unprobed->len;
    if (count)
        say(&block, "", "%s function%s not probed:", cua_text_count(count).text,
            count == 1 ? " was" : "s were");
    for (guint i = 0; i < reasons->len; i++)
        name_unprobed(&block, &g_array_index(reasons, CuaUnprobedReason, i), top);
}

void cua_render_caveats(GString *out, const CuaStyle *style, const CuaRanking *ranking, guint top)
{
    gboolean any_rough = FALSE;
    for (guint i = 0; i < cua_rows_shown(ranking->apis->len, top); i++)
        any_rough |= cua_api_is_rough(&g_array_index(ranking->apis, CuaApi, i));
    if (any_rough)
        cua_render_rough(out, style, ranking);
    cua_render_gaps(out, style, ranking, top);
}

void cua_render_notes(GString *out, const CuaStyle *style, const CuaNames *names)
{
    Block block = {out, style, FALSE};
    g_autoptr(GPtrArray) notes = cua_notes_list(names, MAX_NOTES);
    for (guint i = 0; i < notes->len; i++)
        say(&block, "Note: ", "%s", (const char *)notes->pdata[i]);
}
