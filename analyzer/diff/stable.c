#include "analyzer/diff/stable.h"

#include <string.h>

/* Matching too much only adds two rows up, while matching too little breaks a comparison. */
static const char volatile_parts[] =
    "/(?:var/)?tmp/(?:[^/\\s]*/)*"                                /* a temporary folder */
    "|\\b[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}" /* a UUID */
    "|\\btmp[.-]?\\w{6,}"                                         /* mktemp's and Python's names */
    "|\\b(?=\\w{6})\\w*?(?:\\d[A-Za-z]|\\d{3}|\\w[A-Z])\\w*"      /* a word that looks random */
    "|\\b\\d[\\d.]*";

char *cua_stable_text(const char *text)
{
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(volatile_parts, G_REGEX_RAW, 0, NULL));
    char *stable = g_regex_replace_literal(regex, text, -1, 0, "*", 0, NULL);
    return stable ? stable : g_strdup(text);
}

char *cua_stable_target(CuaCategory category, const char *target)
{
    if ((category != CUA_SOCKET && category != CUA_DNS) || strpbrk(target, "/@ ") ||
        g_str_has_prefix(target, "socket:"))
        return cua_stable_text(target);
    const char *colon = category == CUA_SOCKET ? strrchr(target, ':') : NULL;
    return colon ? g_strndup(target, colon - target) : g_strdup(target);
}
