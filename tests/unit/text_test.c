/* Figures and users' text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analyzer/text.h"

#define TEST(name) static void name(void **state G_GNUC_UNUSED)

static void assert_text(char *got, const char *wanted)
{
    assert_string_equal(got, wanted);
    g_free(got);
}

TEST(figures_have_three_digits)
{
    assert_string_equal(cua_text_duration(0).text, "0 ns");
    assert_string_equal(cua_text_duration(999).text, "999 ns");
    assert_string_equal(cua_text_duration(9996).text, "10.0 us");
    assert_string_equal(cua_text_duration(999600).text, "1.00 ms");
    assert_string_equal(cua_text_duration(41200000000).text, "41.2 s");
    assert_string_equal(cua_text_duration(G_MAXUINT64).text, "18446744074 s");
    assert_string_equal(cua_text_count(100).text, "100");
    assert_string_equal(cua_text_count(G_MAXUINT64).text, "18,446,744,073,709,551,615");
    assert_string_equal(cua_text_percent(412, 480).text, "86%");
    assert_string_equal(cua_text_percent(42, 1000).text, "4.2%");
    assert_string_equal(cua_text_percent(1, 100000).text, "<0.1%");
}

TEST(text_cannot_steer_a_terminal)
{
    assert_text(cua_text_safe("é\033[2J\n\xff\xc2\x9b"), "é\\x1b[2J\\n\\xff\\xc2\\x9b");
    json_t *string = cua_text_json("a\xff");
    assert_string_equal(json_string_value(string), "a\xef\xbf\xbd");
    json_decref(string);
}

TEST(names_lose_the_least_telling_part_first)
{
    const char *name =
        "outer::Map<int, std::vector<std::pair<int, long> > >::operator<<(int, long)";
    assert_text(cua_text_fit_name(name, 100), name);
    assert_text(cua_text_fit_name(name, 60),
                "outer::Map<int, std::vector<...> >::operator<<(int, long)");
    assert_text(cua_text_fit_name(name, 40), "outer::Map<...>::operator<<(int, long)");
    assert_text(cua_text_fit_name(name, 37), "outer::Map<...>::operator<<(int, ...)");
    assert_text(cua_text_fit_name(name, 34), "outer::Map<...>::operator<<(...)");
    assert_text(cua_text_fit_name(name, 20), "...operator<<(...)");
    assert_text(cua_text_fit("/usr/share/a/long/path", 13), "/usr/.../path");
}

TEST(any_text_fits_any_width)
{
    static const char *const pieces[] = {"<",  ">",  "(",    ")",       "::", "operator", "a",
                                         "漢", "\n", "\xe6", "e\u0301", "->", ", "};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 0, 30); left > 0; left--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        guint columns = g_rand_int_range(random, 0, 40);
        g_autofree char *fitted =
            round % 2 ? cua_text_fit(text->str, columns) : cua_text_fit_name(text->str, columns);
        assert_true(g_utf8_validate(fitted, -1, NULL));
        assert_in_range(cua_text_columns(fitted), 0, columns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_have_three_digits),
        cmocka_unit_test(text_cannot_steer_a_terminal),
        cmocka_unit_test(names_lose_the_least_telling_part_first),
        cmocka_unit_test(any_text_fits_any_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
