/* Any bytes as a log of [perf] lines, read and ranked as cua top does. */
#include <stdint.h>

#include "analyzer/calls/perf_log.h"
#include "analyzer/calls/render.h"
#include "format/tee.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore_progress(guint64 done_bytes G_GNUC_UNUSED)
{
}

/* The demangler is fuzzed with the lists. */
static char *keep_name(const char *symbol)
{
    return g_strdup(symbol);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!file)
        return 0;
    g_autoptr(CuaNames) names = cua_names_new();
    g_autoptr(CuaStats) stats = cua_stats_new(names, NULL, CUA_BY_CALLER, 3);
    CuaTee tee;
    cua_tee_init(&tee);
    cua_tee_add(&tee, &names->sink);
    cua_tee_add(&tee, cua_stats_sink(stats));

    CuaPerfReader *reader = cua_perf_reader_new(&tee.sink, keep_name);
    CuaPerfCounts counts = cua_perf_reader_read(reader, file, ignore_progress);
    cua_perf_reader_free(reader);
    fclose(file);

    g_autoptr(CuaRanking) ranking = cua_stats_rank(stats, CUA_SORT_TOTAL);
    g_autoptr(GString) out = g_string_new(NULL);
    cua_render_groups(out, &(CuaStyle){.columns = 60, .bounded = TRUE}, ranking, 5);
    g_assert(ranking->calls == counts.calls);
    g_assert(g_utf8_validate(out->str, -1, NULL));
    return 0;
}
