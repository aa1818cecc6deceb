#include "filters/listing.h"

#include <string.h>

#include "filters/demangle.h"
#include "filters/list.h"

static CuaElf *open_in_search_path(const char *soname)
{
    const char *search_path = g_getenv("LD_LIBRARY_PATH");
    g_auto(GStrv) folders = g_strsplit(search_path ? search_path : "", ":", -1);
    CuaElf *elf = NULL;
    for (char **folder = folders; *folder && !elf; folder++) {
        g_autofree char *path = g_build_filename(*folder, soname, NULL);
        elf = cua_elf_open(path, NULL, NULL);
    }
    return elf;
}

/* ldconfig prints "\tSONAME (libc6,x86-64) => PATH", also for the libraries of other machines. */
static CuaElf *open_in_cache(const char *soname)
{
    g_autofree char *cache = NULL;
    g_autofree char *start = g_strdup_printf("\t%s (", soname);
    if (!g_spawn_command_line_sync("/sbin/ldconfig -p", &cache, NULL, NULL, NULL))
        return NULL;
    CuaElf *elf = NULL;
    for (char *rest = cache, *line; !elf && (line = strsep(&rest, "\n"));) {
        const char *arrow = g_str_has_prefix(line, start) ? strstr(line, " => ") : NULL;
        elf = arrow ? cua_elf_open(arrow + strlen(" => "), NULL, NULL) : NULL;
    }
    return elf;
}

CuaElf *cua_listing_open(const char *library, GError **error)
{
    CuaElf *elf = NULL;
    if (!strchr(library, '/') && !g_file_test(library, G_FILE_TEST_EXISTS)) {
        elf = open_in_search_path(library);
        elf = elf ? elf : open_in_cache(library);
    }
    return elf ? elf : cua_elf_open(library, NULL, error);
}

static GArray *pick(CuaElf *elf, char **patterns, gboolean all, GError **error)
{
    g_autoptr(CuaList) list = cua_list_new();
    g_autofree char *text = g_strjoinv("\n", patterns);
    char everything[] = "*";
    if ((*patterns && !cua_list_add_text(list, text, "the pattern", error)) ||
        (!cua_list_lines(list)->len && !cua_list_add_text(list, everything, "", error)))
        return NULL;
    GArray *picks = g_array_new(FALSE, FALSE, sizeof(CuaPick));
    /* First, since the debug file is searched only for lines that have not matched yet. */
    if (all)
        cua_list_pick_debug(list, elf, picks);
    cua_list_pick(list, elf, picks);
    return picks;
}

static int by_text(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *cua_listing_names(CuaElf *elf, char **patterns, gboolean all, gboolean demangle,
                             GError **error)
{
    g_autoptr(GArray) picks = pick(elf, patterns, all, error);
    if (!picks)
        return NULL;
    gboolean only_exports = FALSE;
    for (guint i = 0; !all && i < picks->len; i++)
        only_exports |= g_array_index(picks, CuaPick, i).symbol->exported;

    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < picks->len; i++) {
        const CuaSymbol *symbol = g_array_index(picks, CuaPick, i).symbol;
        if (only_exports && !symbol->exported)
            continue;
        g_autofree char *name = demangle ? cua_demangle(symbol->name) : g_strdup(symbol->name);
        if (!g_hash_table_contains(seen, name)) {
            g_hash_table_add(seen, name);
            g_ptr_array_add(names, g_steal_pointer(&name));
        }
    }
    g_ptr_array_sort(names, by_text);
    return names;
}
