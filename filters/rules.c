#include "filters/rules.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "filters/error.h"

#define SIGNS "+-"

/* Past one character, one escape or one character class. */
static const char *step(const char *at)
{
    if (*at == '\\' && at[1])
        return at + 2;
    if (*at != '[')
        return at + 1;
    const char *end = at + 1 + (at[1] == '!' || at[1] == '^');
    for (end += *end == ']'; *end && *end != ']'; end++) {
        const char *named = end[0] == '[' && end[1] == ':' ? strstr(end, ":]") : NULL;
        if (named)
            end = named + 1;
    }
    return *end ? end + 1 : at + 1;
}

static const char *find(const char *at, const char *stops)
{
    while (*at && !strchr(stops, *at))
        at = step(at);
    return at;
}

static gboolean holds(const char *start, const char *end, const char *text)
{
    return g_strstr_len(start, end - start, text) != NULL;
}

/* Whether the sign at `sign` belongs to the library name that begins at `start`, as in
 * libapt-pkg.so and libstdc++.so, or begins a rule, as in libc.so*-free and MAIN-free. */
static gboolean is_part_of_library(const char *start, const char *sign)
{
    const char *word = sign + 1;
    const char *word_end = find(word, SIGNS "@");
    if (sign == start || *word_end == '@' || *word == '/' ||
        (sign - start == strlen("MAIN") && g_str_has_prefix(start, "MAIN")))
        return FALSE;
    /* No symbol starts with a digit or a dot, or holds ".so". */
    if (g_ascii_isdigit(*word) || *word == '.' || holds(word, word_end, ".so"))
        return TRUE;
    if (*sign == '+')
        return sign[-1] == '+' || *word == '+' || *word == '-';
    return sign[-1] != '*' && sign[-1] != '$' && !holds(start, sign, ".so");
}

/* The end of the /regex/ at `at`, or NULL. `followers` may come after it. */
static const char *regex_end(const char *at, const char *followers)
{
    if (*at != '/')
        return NULL;
    const char *slash = find(at + 1, "/");
    return *slash && (!slash[1] || strchr(followers, slash[1])) ? slash + 1 : NULL;
}

static const char *library_end(const char *start)
{
    const char *end = find(start, SIGNS);
    while (*end && is_part_of_library(start, end))
        end = find(end + 1, SIGNS);
    return end;
}

/* ltrace takes basic expressions. There a bare ( | + ? is a literal that no symbol holds, so
 * whoever writes one without any of the escaped forms means an extended expression. */
static int regex_flags(const char *text)
{
    for (const char *at = text; *at; at = step(at))
        if (at[0] == '\\' && at[1] && strchr("(|{+?", at[1]))
            return 0;
    return *text == '*' ? 0 : REG_EXTENDED;
}

static gboolean set_regex(CuaPattern *pattern, const char *start, const char *end, GError **error)
{
    pattern->text = g_strndup(start, end - start);
    int status = regcomp(&pattern->regex, pattern->text, regex_flags(pattern->text));
    if (status == 0) {
        pattern->kind = CUA_PATTERN_REGEX;
        return TRUE;
    }
    char reason[128];
    regerror(status, &pattern->regex, reason, sizeof reason);
    g_set_error(error, CUA_FILTER_ERROR, 0, "/%s/ is not a regular expression: %s; see regex(7)",
                pattern->text, reason);
    return FALSE;
}

static gboolean set_glob(CuaPattern *pattern, const char *start, const char *end, GError **error)
{
    /* A glob matches the whole name anyway. */
    start += start < end && *start == '^';
    end -= start < end && end[-1] == '$' && (end - start < 2 || end[-2] != '\\');
    pattern->text = g_strndup(start, end - start);
    for (const char *at = pattern->text; *at; at = step(at)) {
        if (*at == '[' && step(at) == at + 1) {
            g_set_error(error, CUA_FILTER_ERROR, 0,
                        "'%s' has a '[' without a ']'; close it, or write \\[ for the character",
                        pattern->text);
            return FALSE;
        }
    }
    if (start < end && !g_str_equal(pattern->text, "*"))
        pattern->kind = strpbrk(pattern->text, "*?[\\") ? CUA_PATTERN_GLOB : CUA_PATTERN_NAME;
    return TRUE;
}

static gboolean set_library(CuaPattern *pattern, const char *start, const char *end, GError **error)
{
    if (end - start >= 2 && *start == '/' && end[-1] == '/')
        return set_regex(pattern, start + 1, end - 1, error);
    if (!set_glob(pattern, start, end, error))
        return FALSE;
    if (*start != '^' && g_str_equal(pattern->text, "MAIN"))
        pattern->kind = CUA_PATTERN_MAIN;
    /* Modules are known by their real paths, and people name them by links and from here. */
    if (pattern->kind == CUA_PATTERN_NAME && strchr(pattern->text, '/'))
        pattern->real_path = realpath(pattern->text, NULL);
    return TRUE;
}

/* Returns the end of the symbol part; after the short form /symbol@library/, that of the rule. */
static const char *parse_symbol(CuaRule *rule, const char *start, GError **error)
{
    if (*start != '/') {
        const char *end = find(start, SIGNS "@");
        return set_glob(&rule->symbol, start, end, error) ? end : NULL;
    }
    const char *end = regex_end(start, SIGNS "@");
    if (!end) {
        g_set_error(error, CUA_FILTER_ERROR, 0,
                    "'%s' starts a regular expression but does not end it; write /REGEX/, or "
                    "@PATH for a library",
                    start);
        return NULL;
    }
    const char *at = find(start + 1, "@/");
    if (*at == '@' && *end != '@')
        return set_regex(&rule->symbol, start + 1, at, error) &&
                       set_regex(&rule->library, at + 1, end - 1, error)
                   ? end
                   : NULL;
    return set_regex(&rule->symbol, start + 1, end - 1, error) ? end : NULL;
}

/* Returns the end of the rule, or NULL. */
static const char *parse_rule(CuaRule *rule, const char *start, GError **error)
{
    const char *end = parse_symbol(rule, start, error);
    if (end && *end == '@') {
        const char *library = end + 1;
        if (!(end = regex_end(library, SIGNS)))
            end = library_end(library);
        if (!set_library(&rule->library, library, end, error))
            return NULL;
    }
    if (end)
        rule->text = g_strndup(start, end - start);
    return end;
}

static void clear_pattern(CuaPattern *pattern)
{
    if (pattern->kind == CUA_PATTERN_REGEX)
        regfree(&pattern->regex);
    g_free(pattern->text);
    free(pattern->real_path);
}

static void free_rule(void *data)
{
    CuaRule *rule = data;
    clear_pattern(&rule->symbol);
    clear_pattern(&rule->library);
    g_free(rule->text);
    g_free(rule);
}

static CuaRule *add_rule(GPtrArray *chain, gboolean adds)
{
    CuaRule *rule = g_new0(CuaRule, 1);
    rule->adds = adds;
    rule->place = chain->len;
    g_ptr_array_add(chain, rule);
    return rule;
}

GPtrArray *cua_chain_parse(const char *expression, GError **error)
{
    g_autoptr(GPtrArray) chain = g_ptr_array_new_with_free_func(free_rule);
    if (*expression == '-')
        add_rule(chain, TRUE)->text = g_strdup(expression);
    const char *at = expression;
    do {
        CuaRule *rule = add_rule(chain, *at != '-');
        at += *at == '+' || *at == '-';
        if (!*at || strchr(SIGNS, *at)) {
            g_set_error(error, CUA_FILTER_ERROR, 0,
                        "'%s' has an empty rule; write rules as in malloc+free-@libc.so*",
                        expression);
            return NULL;
        }
        if (!(at = parse_rule(rule, at, error)))
            return NULL;
    } while (*at);
    return g_steal_pointer(&chain);
}

GPtrArray *cua_chain_parse_library(const char *pattern, GError **error)
{
    if (!*pattern) {
        g_set_error(error, CUA_FILTER_ERROR, 0, "the pattern is empty; write one like 'libz.so*'");
        return NULL;
    }
    g_autoptr(GPtrArray) chain = g_ptr_array_new_with_free_func(free_rule);
    CuaRule *rule = add_rule(chain, TRUE);
    rule->text = g_strdup(pattern);
    if (!set_library(&rule->library, pattern, pattern + strlen(pattern), error))
        return NULL;
    return g_steal_pointer(&chain);
}

static gboolean matches(const CuaPattern *pattern, const char *name)
{
    regmatch_t match;
    switch (pattern->kind) {
    case CUA_PATTERN_NAME:
        return g_str_equal(pattern->text, name);
    case CUA_PATTERN_GLOB:
        return strncmp(pattern->text, name, strcspn(pattern->text, "*?[\\")) == 0 &&
               fnmatch(pattern->text, name, 0) == 0;
    case CUA_PATTERN_REGEX:
        /* POSIX finds the longest match, so this is the whole name if any match is. */
        return regexec(&pattern->regex, name, 1, &match, 0) == 0 && match.rm_so == 0 &&
               name[match.rm_eo] == '\0';
    default:
        return TRUE;
    }
}

static gboolean matches_module(const CuaPattern *pattern, const CuaElf *elf, gboolean is_main)
{
    if (pattern->kind == CUA_PATTERN_MAIN)
        return is_main;
    if (pattern->kind == CUA_PATTERN_ANY)
        return TRUE;
    const char *path = cua_elf_path(elf);
    if (strchr(pattern->text, '/') &&
        (matches(pattern, path) || g_strcmp0(pattern->real_path, path) == 0))
        return TRUE;
    const char *slash = strrchr(path, '/');
    return matches(pattern, cua_elf_name(elf)) || matches(pattern, slash ? slash + 1 : path);
}

GPtrArray *cua_chain_for_module(const GPtrArray *chain, const CuaElf *elf, gboolean is_main)
{
    GPtrArray *rules = g_ptr_array_new();
    for (guint i = 0; i < chain->len; i++) {
        CuaRule *rule = chain->pdata[i];
        if (!matches_module(&rule->library, elf, is_main))
            continue;
        rule->found_library = TRUE;
        if (rule->adds || rules->len > 0)
            g_ptr_array_add(rules, rule);
    }
    return rules;
}

CuaRule *cua_chain_select(const GPtrArray *rules, const char *symbol, CuaFound found)
{
    CuaRule *selecting = NULL;
    for (guint i = 0; i < rules->len; i++) {
        CuaRule *rule = rules->pdata[i];
        /* As for a list, a debug file serves only rules that the modules themselves did not. */
        if ((rule->adds && rule->found > found) || !matches(&rule->symbol, symbol))
            continue;
        rule->found = found;
        if (!rule->adds || !selecting)
            selecting = rule->adds ? rule : NULL;
    }
    return selecting;
}
