/* Lists as people make them pick what the clean list picks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "filters/demangle.h"
#include "filters/listing.h"
#include "filters/rules.h"
#include "format/compare.h"

enum { ROUNDS = 60, MOST_NAMES = 12 };

/* The picked addresses, sorted, as text. */
static char *picked(CuaElf *elf, const char *text)
{
    g_autoptr(CuaList) list = cua_list_new();
    g_autofree char *copy = g_strdup(text);
    assert_true(cua_list_add_text(list, copy, "list", NULL));
    g_autoptr(GArray) picks = g_array_new(FALSE, FALSE, sizeof(CuaPick));
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(guint64));
    cua_list_pick(list, elf, picks);
    for (guint i = 0; i < picks->len; i++)
        g_array_append_val(addresses, g_array_index(picks, CuaPick, i).symbol->address);
    g_array_sort(addresses, cua_compare_u64);
    GString *out = g_string_new(NULL);
    const guint64 *items = (const guint64 *)addresses->data;
    for (guint i = 0; i < addresses->len; i++)
        if (!i || items[i] != items[i - 1])
            g_string_append_printf(out, "%" G_GINT64_MODIFIER "x ", items[i]);
    return g_string_free(out, FALSE);
}

static const char *one_of(GRand *random, const char *const *choices)
{
    return choices[g_rand_int_range(random, 0, (gint32)g_strv_length((char **)choices))];
}

#define ONE_OF(random, ...) one_of(random, (const char *const[]){__VA_ARGS__, NULL})

static void append_untidy(GString *out, GRand *random, const char *name)
{
    g_string_append(out, ONE_OF(random, "", "", " ", "\t", "\n", "# a comment\n", "\r\n"));
    g_string_append(out, name);
    g_string_append(out, ONE_OF(random, "", "", "  ", "\t", " # why"));
    g_string_append(out, ONE_OF(random, "\n", "\r\n"));
}

static void untidy_lists_pick_the_same(void **state)
{
    CuaElf *elf = *state;
    gsize count;
    const CuaSymbol *symbols = cua_elf_functions(elf, &count);
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) clean = g_string_new(NULL);
        g_autoptr(GString) untidy = g_string_new(ONE_OF(random, "", "\xef\xbb\xbf"));
        for (int names = g_rand_int_range(random, 1, MOST_NAMES); names > 0; names--) {
            const char *name = symbols[g_rand_int_range(random, 0, (gint32)count)].name;
            g_string_append_printf(clean, "%s\n", name);
            for (int repeats = g_rand_int_range(random, 1, 3); repeats > 0; repeats--)
                append_untidy(untidy, random, name);
        }
        g_strchomp(untidy->str);
        g_autofree char *expected = picked(elf, clean->str), *actual = picked(elf, untidy->str);
        assert_string_not_equal(expected, "");
        assert_string_equal(actual, expected);
    }
}

/* Spaces are added and dropped wherever C++ does not mind. */
static char *respace(GRand *random, const char *name)
{
    GString *out = g_string_new(NULL);
    for (const char *at = name; *at; at++) {
        if (*at != ' ' || !strchr(",>", at[-1]) || g_rand_boolean(random))
            g_string_append_c(out, *at);
        if (strchr(",(", *at) && g_rand_boolean(random))
            g_string_append_c(out, ' ');
    }
    return g_string_free(out, FALSE);
}

static void demangled_names_pick_their_function_however_spaced(void **state)
{
    CuaElf *elf = *state;
    gsize count;
    const CuaSymbol *symbols = cua_elf_functions(elf, &count);
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < ROUNDS; round++) {
        const CuaSymbol *symbol = &symbols[g_rand_int_range(random, 0, (gint32)count)];
        g_autofree char *name = cua_demangle(symbol->name), *typed = respace(random, name);
        g_autofree char *actual = picked(elf, typed);
        g_autofree char *address = g_strdup_printf("%" G_GINT64_MODIFIER "x ", symbol->address);
        if (!strstr(actual, address))
            fail_msg("'%s' does not pick %s", typed, symbol->name);
    }
}

static gboolean selects(CuaElf *elf, const char *expression, const char *symbol)
{
    g_autoptr(GPtrArray) chain = cua_chain_parse(expression, NULL);
    assert_non_null(chain);
    g_autoptr(GPtrArray) rules = cua_chain_for_module(chain, elf, FALSE);
    return rules && cua_chain_select(rules, symbol, CUA_FOUND_IN_MODULE);
}

static void the_last_matching_rule_decides(void **state)
{
    static const struct {
        const char *expression;
        gboolean selects_malloc;
    } rows[] = {
        {"malloc", TRUE},    {"free+malloc", TRUE},     {"*-malloc", FALSE},
        {"-free", TRUE},     {"*-m*+mal*", TRUE},       {"/m[a-z]+c/", TRUE},
        {"/^free$/", FALSE}, {"malloc@libstdc*", TRUE}, {"malloc@libc.so*", FALSE},
        {"@MAIN", FALSE},    {"*-@libstdc*", FALSE},    {"@libstdc++.so.6", TRUE},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(rows); i++)
        if (selects(*state, rows[i].expression, "malloc") != rows[i].selects_malloc)
            fail_msg("%s", rows[i].expression);
}

static int open_library(void **state)
{
    *state = cua_listing_open("libstdc++.so.6", NULL);
    return *state == NULL;
}

static int close_library(void **state)
{
    cua_elf_free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untidy_lists_pick_the_same),
        cmocka_unit_test(demangled_names_pick_their_function_however_spaced),
        cmocka_unit_test(the_last_matching_rule_decides),
    };
    return cmocka_run_group_tests(tests, open_library, close_library);
}
