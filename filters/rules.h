/* ltrace's filter expressions: chains of [+-][SYMBOL][@LIBRARY], each part a glob or a /regex/.
 *
 * The last rule of a chain that matches a symbol decides. Unlike ltrace, a sign inside a regex, a
 * character class or what looks like a library's name does not start a new rule. */
#pragma once
#include <regex.h>

#include "filters/list.h"

typedef enum {
    CUA_PATTERN_ANY,
    CUA_PATTERN_NAME,
    CUA_PATTERN_GLOB,
    CUA_PATTERN_REGEX,
    CUA_PATTERN_MAIN,
} CuaPatternKind;

typedef struct {
    CuaPatternKind kind;
    char *text;
    char *real_path; /* of a library that is named by its path, or NULL */
    regex_t regex;
} CuaPattern;

typedef struct {
    char *text; /* as typed, without its sign */
    gboolean adds;
    guint place; /* in its chain */
    CuaPattern symbol, library;
    CuaFound found;
    gboolean found_library;
} CuaRule;

/* These return an array of CuaRule *. The argument of -l is a library pattern alone. */
GPtrArray *cua_chain_parse(const char *expression, GError **error);
GPtrArray *cua_chain_parse_library(const char *pattern, GError **error);

/* The rules of `chain`, borrowed, that concern this module; none if they only take away. */
GPtrArray *cua_chain_for_module(const GPtrArray *chain, const CuaElf *elf, gboolean is_main);
/* The rule among those that selects `symbol`, or NULL. Each rule that matches is marked `found`. */
CuaRule *cua_chain_select(const GPtrArray *rules, const char *symbol, CuaFound found);
