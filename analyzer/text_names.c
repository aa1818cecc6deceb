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
    if (cua_text_columns(text->str) > columns)
        collapse(text, '(', ')', 0);
    if (cua_text_columns(text->str) > columns)
        return drop_scopes(text->str, columns);
    return g_strdup(text->str);
}
