/* Rankings in two levels: functions over their callers or arguments, and threads or libraries over
 * their functions. */
#include "analyzer/calls/api_table.h"
#include "analyzer/calls/render.h"
#include "format/compare.h"

/* A heading and the rows below it. */
typedef struct {
    CuaApi head;
    GPtrArray *rows;
    char *rest; /* says how many rows are not shown */
} Section;

static void free_section(void *data)
{
    Section *section = data;
    g_ptr_array_unref(section->rows);
    g_free(section->rest);
    g_free(section);
}

static Section *add_section(GPtrArray *sections, GHashTable *by_key, const void *key, CuaApi head)
{
    Section *section = g_new(Section, 1);
    *section = (Section){head, g_ptr_array_new(), NULL};
    g_ptr_array_add(sections, section);
    g_hash_table_insert(by_key, (void *)key, section);
    return section;
}

static gboolean render_sections(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                                const GPtrArray *sections, guint top, CuaApiTitles titles)
{
    guint count = cua_rows_shown(sections->len, top);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(CuaApiLine));
    for (guint i = 0; i < count; i++) {
        Section *section = sections->pdata[i];
        CuaApiLine line = {.api = &section->head, .name = section->head.name, .bold = TRUE};
        g_array_append_val(lines, line);
        guint shown = cua_rows_shown(section->rows->len, top);
        for (guint r = 0; r < shown; r++) {
            const CuaApi *api = section->rows->pdata[r];
            gboolean below_function = section->head.symbol != NULL;
            line = (CuaApiLine){api, below_function ? api->group : api->name, "  ", FALSE};
            g_array_append_val(lines, line);
        }
        if (shown < section->rows->len) {
            section->rest =
                g_strdup_printf("... and %s more", cua_text_count(section->rows->len - shown).text);
            line = (CuaApiLine){.name = section->rest, .indent = "  "};
            g_array_append_val(lines, line);
        }
    }
    g_autofree char *aside = g_strdup_printf("first %s of %s", cua_text_count(count).text,
                                             cua_text_count(sections->len).text);
    titles.aside = count < sections->len ? aside : NULL;
    return cua_api_table_render(out, style, ranking, lines, &titles);
}

static int compare_sections(const void *left, const void *right, void *data)
{
    guint64 a = cua_api_figure(&(*(Section *const *)left)->head, *(CuaSortKey *)data);
    guint64 b = cua_api_figure(&(*(Section *const *)right)->head, *(CuaSortKey *)data);
    return CUA_COMPARE(b, a);
}

/* Totals of different functions overlap, so that of a heading is the sum of the self times. */
static gboolean render_sums(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                            const GArray *rows, guint top, CuaApiTitles titles)
{
    g_autoptr(GPtrArray) sections = g_ptr_array_new_with_free_func(free_section);
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rows->len; i++) {
        const CuaApi *api = &g_array_index(rows, CuaApi, i);
        const char *name = api->group ? api->group : api->library;
        Section *section = g_hash_table_lookup(by_name, name);
        if (!section)
            section = add_section(sections, by_name, name,
                                  (CuaApi){.name = *name ? name : "[unknown]", .library = ""});
        section->head.calls += api->calls;
        section->head.self_ns += api->self_ns;
        section->head.total_ns += api->self_ns;
        g_ptr_array_add(section->rows, (void *)api);
    }
    /* Where headings have no such figure, they stay in the order of their first rows. */
    CuaSortKey key = ranking->key;
    g_ptr_array_sort_with_data(sections, compare_sections, &key);
    return render_sections(out, style, ranking, sections, top, titles);
}

gboolean cua_render_by_library(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                               guint top)
{
    return render_sums(
        out, style, ranking, ranking->apis, top,
        (CuaApiTitles){.subject = "Libraries", .name = "library, and its functions"});
}

gboolean cua_render_groups(GString *out, const CuaStyle *style, const CuaRanking *ranking,
                           guint top)
{
    if (ranking->grouping == CUA_BY_THREAD) {
        return render_sums(
            out, style, ranking, ranking->groups, top,
            (CuaApiTitles){.subject = "Threads", .name = "thread, and its functions"});
    }
    g_autoptr(GPtrArray) sections = g_ptr_array_new_with_free_func(free_section);
    g_autoptr(GHashTable) by_index = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ranking->apis->len; i++) {
        const CuaApi *api = &g_array_index(ranking->apis, CuaApi, i);
        add_section(sections, by_index, GUINT_TO_POINTER(api->index), *api);
    }
    for (guint i = 0; i < ranking->groups->len; i++) {
        const CuaApi *group = &g_array_index(ranking->groups, CuaApi, i);
        Section *section = g_hash_table_lookup(by_index, GUINT_TO_POINTER(group->index));
        if (section)
            g_ptr_array_add(section->rows, (void *)group);
    }
    g_autofree char *title =
        ranking->grouping == CUA_BY_CALLER
            ? g_strdup("function, and its callers")
            : g_strdup_printf("function, and its arg%d", ranking->grouping - CUA_BY_ARGUMENT);
    return render_sections(out, style, ranking, sections, top,
                           (CuaApiTitles){.subject = "Functions", .name = title});
}
