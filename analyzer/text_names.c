/* Shortens demangled names, dropping what tells a reader least first. */
#include <string.h>

#include "analyzer/text.h"

enum { MAX_KEPT_DEPTH = 4 };

/* The brackets of operator<<, operator-> and operator() open and close nothing. */
static gsize operator_length(const char *text)
{
    if (*text != 'o' || !g_str_has_prefix(text, "operator"))
        return 0;
    gsize length = strlen("operator");
    if (g_str_has_prefix(text + length, "()"))
        return length + 2;
    return length + strspn(text + length, "<>=-*");
}

/* Empties the brackets that lie inside `kept_depth` others. */
static void collapse(GString *name, char open, char close, guint kept_depth)
{
    g_autofree char *whole = g_strdup(name->str);
    g_string_truncate(name, 0);
    guint depth = 0;
    for (const char *at = whole; *at;) {
        gsize length = MAX(operator_length(at), 1);
        if (*at == close && depth > 0 && !(close == '>' && at[-1] == '-'))
            depth--;
        if (depth <= kept_depth)
            g_string_append_len(name, at, (gssize)length);
        if (*at == open && depth++ == kept_depth && at[1] != close)
            g_string_append(name, "...");
        at += length;
    }
}

/* Overloads differ in their parameters, so as many of the first as fit go back into the last
 * "(...)" of `name`. `full` is the name with all of them. */
static void restore_parameters(GString *name, const char *full, guint columns)
{
    const char *hole = g_strrstr(name->str, "(...)");
    if (!hole)
        return;
    gssize start = hole + 1 - name->str;
    if (strncmp(name->str, full, start) != 0)
        return;
    g_autofree char *kept = NULL;
    guint room = columns - cua_text_columns(name->str);
    int depth = 0;
    for (const char *at = full + start; *at && depth >= 0; at++) {
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
        if (depth == 0 && g_str_has_prefix(at, ", ") && at + 2 - (full + start) <= room) {
            g_free(kept);
            kept = g_strndup(full + start, at + 2 - (full + start));
        }
    }
    if (kept)
        g_string_insert(name, start, kept);
}

/* Keeps as many of the innermost scopes as fit, or else what fits of the function's own name. */
static char *drop_scopes(const char *name, guint columns)
{
    const char *own = name;
    for (const char *scope = strstr(name, "::"); scope; scope = strstr(scope + 2, "::")) {
        own = scope + 2;
        if (cua_text_columns(own) + 3 <= columns)
            return g_strconcat("...", own, NULL);
    }
    return cua_text_fit(own, columns);
}

char *cua_text_fit_name(const char *name, guint columns)
{
    g_autofree char *safe = cua_text_safe(name);
    if (cua_text_columns(safe) <= columns)
        return g_steal_pointer(&safe);

    g_autoptr(GString) text = g_string_new(safe);
    g_string_replace(text, "std::__cxx11::", "std::", 0);
    g_string_replace(text, "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
                     "std::string", 0);
    g_string_replace(text, "(anonymous namespace)", "{anon}", 0);
    g_string_replace(text, "[abi:cxx11]", "", 0);
    for (guint depth = MAX_KEPT_DEPTH; depth-- > 0 && cua_text_columns(text->str) > columns;)
        collapse(text, '<', '>', depth);
    if (cua_text_columns(text->str) <= columns)
        return g_strdup(text->str);

    g_autofree char *with_parameters = g_strdup(text->str);
    collapse(text, '(', ')', 0);
    if (cua_text_columns(text->str) > columns)
        return drop_scopes(text->str, columns);
    restore_parameters(text, with_parameters, columns);
    return g_strdup(text->str);
}
