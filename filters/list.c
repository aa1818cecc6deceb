/* Reads the lines of a list into its indexes. */
#include "filters/list_private.h"

#include <string.h>
#include <xxhash.h>

#include "filters/demangle.h"
#include "filters/error.h"
#include "filters/list_row.h"
#include "filters/spelling.h"

#define CUT_MARK "[...]"
#define SEPARATORS " \t,;"

static guint hash_name(const void *name)
{
    return (guint)XXH3_64bits(name, strlen(name));
}

static GHashTable *index_new(void)
{
    return g_hash_table_new(hash_name, g_str_equal);
}

CuaList *cua_list_new(void)
{
    CuaList *list = g_new0(CuaList, 1);
    list->lines = g_ptr_array_new_with_free_func(g_free);
    list->exclusions = g_ptr_array_new_with_free_func(g_free);
    list->seen[FALSE] = index_new();
    list->seen[TRUE] = index_new();
    list->strings = g_string_chunk_new(1 << 14);
    list->keys = g_ptr_array_new_with_free_func(g_free);
    list->names = index_new();
    list->spellings = index_new();
    list->loose = index_new();
    list->globs = index_new();
    list->cut = g_hash_table_new(NULL, NULL);
    list->glob_prefix_sizes = g_array_new(FALSE, FALSE, sizeof(gsize));
    list->clues = g_ptr_array_new_with_free_func(g_free);
    return list;
}

void cua_list_free(CuaList *list)
{
    if (!list)
        return;
    g_ptr_array_unref(list->lines);
    g_ptr_array_unref(list->exclusions);
    g_hash_table_unref(list->seen[FALSE]);
    g_hash_table_unref(list->seen[TRUE]);
    g_string_chunk_free(list->strings);
    g_ptr_array_unref(list->keys);
    g_hash_table_unref(list->names);
    g_hash_table_unref(list->spellings);
    g_hash_table_unref(list->loose);
    g_hash_table_unref(list->globs);
    g_hash_table_unref(list->cut);
    g_array_unref(list->glob_prefix_sizes);
    g_ptr_array_unref(list->clues);
    g_free(list);
}

const GPtrArray *cua_list_lines(const CuaList *list)
{
    return list->lines;
}

static char *keep(CuaList *list, const char *text)
{
    return g_string_chunk_insert(list->strings, text);
}

/* `text` must last as long as the list. */
static CuaKey *add_key(CuaList *list, GHashTable *index, const void *text, CuaLine *line)
{
    CuaKey *key = g_new(CuaKey, 1);
    *key = (CuaKey){g_hash_table_lookup(index, text), line, NULL};
    g_hash_table_insert(index, (void *)text, key);
    g_ptr_array_add(list->keys, key);
    return key;
}

static void add_clue(CuaList *list, const char *name)
{
    if (list->demangles_all)
        return;
    g_autofree char *clue = cua_spelling_clue(name);
    if (clue && g_ptr_array_find_with_equal_func(list->clues, clue, g_str_equal, NULL))
        return;
    if (clue && list->clues->len < CUA_LIST_MAX_CLUES)
        g_ptr_array_add(list->clues, g_steal_pointer(&clue));
    else
        list->demangles_all = TRUE;
}

static void index_glob(CuaList *list, CuaLine *line, const char *name, const char *glob)
{
    line->is_glob = TRUE;
    gsize size = strcspn(glob, "*?[\\");
    char *prefix = g_string_chunk_insert_len(list->strings, glob, (gssize)size);
    add_key(list, list->globs, prefix, line)->pattern = keep(list, glob);

    GArray *sizes = list->glob_prefix_sizes;
    guint place = 0;
    while (place < sizes->len && g_array_index(sizes, gsize, place) < size)
        place++;
    if (place == sizes->len || g_array_index(sizes, gsize, place) != size)
        g_array_insert_val(sizes, place, size);

    if (cua_looks_mangled(glob) || g_str_equal(glob, "*"))
        return;
    list->wants_bare = TRUE;
    list->wants_parameters |= strchr(glob, '(') != NULL;
    add_clue(list, name);
}

static void index_spelling(CuaList *list, CuaLine *line, const char *name, gboolean is_typed)
{
    char *spelling = keep(list, name);
    cua_spelling_squeeze(spelling);
    add_key(list, list->spellings, spelling, line);
    add_clue(list, name);
    if (!cua_spelling_has_parameters(spelling)) {
        list->wants_bare = TRUE;
        return;
    }
    list->wants_parameters = TRUE;
    if (is_typed) {
        char *loose = keep(list, name);
        cua_spelling_drop_const(loose);
        cua_spelling_squeeze(loose);
        add_key(list, list->loose, loose, line);
    }
}

/* The length of the part that could stand in a symbol table as it is. */
static gsize plain_length(const char *name)
{
    const char *end = name;
    while (cua_is_identifier_char(*end) || *end == '.')
        end++;
    return end - name;
}

/* Without -W, readelf shortens names, and demangled ones at times without its mark. Of
 * "operator delete(void*)" it may leave just "operato". */
static gboolean may_be_cut(const CuaRow *row)
{
    return row->address &&
           (row->name[plain_length(row->name)] != '\0' || g_str_has_prefix("operator", row->name));
}

static void index_line(CuaList *list, CuaLine *line, const char *name, const CuaRow *row)
{
    /* The row's address makes up for what is missing. */
    if (may_be_cut(row)) {
        gboolean is_marked = g_str_has_suffix(name, CUT_MARK);
        gssize size = (gssize)(strlen(name) - (is_marked ? strlen(CUT_MARK) : 0));
        add_key(list, list->cut, GSIZE_TO_POINTER(row->address), line)->pattern =
            g_string_chunk_insert_len(list->strings, name, size);
        if (is_marked)
            return;
    }
    add_key(list, list->names, name, line);
    guint start = cua_name_start(name);
    list->name_starts[start / 8] |= 1 << start % 8;
    if (row->kind == CUA_ROW_BARE || name[plain_length(name)] == '\0')
        return;
    gboolean is_typed = row->kind == CUA_ROW_NONE;
    g_autofree char *glob = is_typed ? cua_spelling_glob(name) : NULL;
    if (glob)
        index_glob(list, line, name, glob);
    else
        index_spelling(list, line, name, is_typed);
}

/* Returns the version of "name@VERSION" or "name@@VERSION" and leaves the name. */
static const char *split_version(char *name, const char *column)
{
    const char *version = column;
    char *at = strchr(name, '@');
    if (at) {
        version = g_strchug(at + strspn(at, "@"));
        *at = '\0';
        g_strchomp(name);
    }
    /* What objdump calls no version, and a PLT entry. */
    if (!version || !*version || g_str_equal(version, "Base") || g_str_equal(version, "plt"))
        return NULL;
    return version;
}

static gboolean add_name(CuaList *list, const CuaRow *row, gboolean excludes, GError **error)
{
    gboolean is_default = strstr(row->name, "@@") != NULL;
    const char *version = split_version(row->name, row->version);
    if (!*row->name) {
        g_set_error(error, CUA_FILTER_ERROR, 0,
                    "a name is missing before '@', which starts a version in a list; to select a "
                    "whole library, use -x @LIBRARY");
        return FALSE;
    }
    g_autofree char *joined =
        version ? g_strconcat(row->name, is_default ? "@@" : "@", version, NULL) : NULL;
    const char *text = joined ? joined : row->name;
    if (g_hash_table_contains(list->seen[excludes], text) && !may_be_cut(row))
        return TRUE;

    CuaLine *line = g_new(CuaLine, 1);
    *line = (CuaLine){
        .text = keep(list, text),
        .rank = list->lines->len,
        .excludes = excludes,
        .optional = row->kind == CUA_ROW_UNTYPED,
    };
    if (version)
        line->version = line->text + strlen(text) - strlen(version);
    g_hash_table_add(list->seen[excludes], (char *)line->text);
    g_ptr_array_add(excludes ? list->exclusions : list->lines, line);
    list->missing += !excludes && !line->optional;
    index_line(list, line, version ? keep(list, row->name) : line->text, row);
    return TRUE;
}

/* Whether it is "read write" or "read, write", which no demangler prints. */
static gboolean is_several_names(const char *text)
{
    return !strpbrk(text, "(<:[") && !strstr(text, "operator") && !strstr(text, " function for ") &&
           !strstr(text, " @") && !strstr(text, "@ ");
}

/* Drops the quotes and the comma or semicolon that come along from a spreadsheet or a program. */
static char *unquote(char *text)
{
    char *end = text + strlen(text);
    while (end > text && strchr(SEPARATORS, end[-1]))
        end--;
    if (end - text >= 2 && strchr("\"'", *text) && end[-1] == *text) {
        text++;
        end--;
    }
    *end = '\0';
    return g_strstrip(text);
}

static gboolean add_typed(CuaList *list, char *text, gboolean excludes, guint *named,
                          GError **error)
{
    /* Amid other text, a star is a comment's edge, or the "local: *;" of a version script. */
    gboolean is_all = g_str_equal(text, "*");
    const char *separators = is_several_names(text) ? SEPARATORS : "";
    char *rest;
    for (char *word = strtok_r(text, separators, &rest); word;
         word = strtok_r(NULL, separators, &rest)) {
        word = unquote(word);
        gboolean is_marked = *word == '!';
        CuaRow row = {.name = word + is_marked};
        if (!*row.name || (!is_all && g_str_equal(row.name, "*")))
            continue;
        ++*named;
        if (!add_name(list, &row, excludes || is_marked, error))
            return FALSE;
    }
    return TRUE;
}

/* A '#' between braces belongs to a name: {lambda(int)#1}, {closure#0}. */
static void drop_comment(char *text)
{
    int depth = 0;
    for (char *at = text; (at = strpbrk(at, "{}#")); at++) {
        depth += (*at == '{') - (*at == '}');
        if (*at == '#' && depth <= 0) {
            *at = '\0';
            return;
        }
    }
}

/* The mark of an item in a Markdown or YAML list. */
static char *skip_bullet(char *text)
{
    gboolean has_bullet = (*text == '*' || *text == '-') && g_ascii_isspace(text[1]);
    return has_bullet ? g_strchug(text + 1) : text;
}

static gboolean add_line(CuaList *list, char *text, guint *named, GError **error)
{
    if (text[plain_length(text)] == '\0') {
        *named += *text != '\0';
        return !*text ||
               add_name(list, &(CuaRow){.kind = CUA_ROW_BARE, .name = text}, FALSE, error);
    }
    drop_comment(text);
    text = skip_bullet(g_strstrip(text));
    gboolean excludes = *text == '!';
    if (excludes)
        text = g_strchug(text + 1);
    CuaRow row = cua_row_parse(text);
    if (row.kind == CUA_ROW_NONE)
        return add_typed(list, text, excludes, named, error);
    if (row.kind == CUA_ROW_IGNORED || !*row.name || cua_is_cold_part(row.name) ||
        strstr(row.name, "[clone .cold"))
        return TRUE;
    ++*named;
    return add_name(list, &row, excludes, error);
}

/* Byte-order marks, also those of joined files, and the no-break spaces of a web page. */
static void blank_invisible(char *text)
{
    static const char *const invisible[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b"};
    for (gsize i = 0; i < G_N_ELEMENTS(invisible); i++)
        for (char *at = text; (at = strstr(at, invisible[i]));)
            memset(at, ' ', strlen(invisible[i]));
}

gboolean cua_list_add_text(CuaList *list, char *text, const char *name, GError **error)
{
    blank_invisible(text);
    guint named = 0;
    gboolean is_blank = text[strspn(text, " \t\r\n")] == '\0';
    for (guint number = 1; *text; number++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
        *end = '\0';
        if (!add_line(list, text, &named, error)) {
            g_prefix_error(error, "%s:%u: ", name, number);
            return FALSE;
        }
        text = next;
    }
    if (named == 0)
        g_set_error(error, CUA_FILTER_ERROR, 0,
                    "%s %s; list one function a line, or make a list with: cua symbols LIBRARY",
                    name,
                    is_blank ? "is empty"
                             : "is empty but for comments and rows of undefined or data symbols");
    return named > 0;
}
