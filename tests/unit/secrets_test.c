#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "tracer/secrets.h"

/* Arguments are joined by '|'. */
static void check(const char *command, const char *expected)
{
    g_auto(GStrv) argv = g_strsplit(command, "|", -1);
    g_auto(GStrv) masked = cua_secrets_mask_arguments((const char *const *)argv);
    g_autofree char *joined = g_strjoinv("|", masked);
    assert_string_equal(joined, expected ?: command);
}

static void masks_the_values_of_secret_options(G_GNUC_UNUSED void **state)
{
    check("tool|--password=two words|-v", "tool|--password=***|-v");
    check("tool|--api-key|k123|file", "tool|--api-key|***|file");
    check("java|-Ddb.password=x|Main", "java|-Ddb.password=***|Main");
    check("env|AWS_SECRET_ACCESS_KEY=x|PGPASSWORD=y|psql",
          "env|AWS_SECRET_ACCESS_KEY=***|PGPASSWORD=***|psql");
    check("env|SECRET_KEY_BASE=x|tool|--pw=y", "env|SECRET_KEY_BASE=***|tool|--pw=***");
    check("aws|configure|set|aws_secret_access_key|x",
          "aws|configure|set|aws_secret_access_key|***");
    check("openssl|rsa|-passin|pass:x", "openssl|rsa|-passin|***");
}

static void masks_the_short_options_of_known_programs(G_GNUC_UNUSED void **state)
{
    check("/usr/bin/mysql|-uroot|-phunter2|db", "/usr/bin/mysql|-uroot|-p***|db");
    check("sudo|sshpass|-p|hunter2|ssh|host", "sudo|sshpass|-p|***|ssh|host");
    check("curl|-u|ann:hunter2|http://host/", "curl|-u|ann:***|http://host/");
    check("curl|--user=ann:hunter2", "curl|--user=ann:***");
    check("docker|login|-p|hunter2", "docker|login|-p|***");
}

static void masks_urls_headers_and_tokens(G_GNUC_UNUSED void **state)
{
    check("psql|postgres://ann:p@ss@db:5432/x", "psql|postgres://ann:***@db:5432/x");
    check("psql|postgres://ann:a/b@db/x", "psql|postgres://ann:***@db/x");
    check("curl|http://h:80/a@b|--token-value=t", "curl|http://h:80/a@b|--token-value=***");
    check("wget|https://h/p?a=1&access_token=abc&b=2", "wget|https://h/p?a=1&access_token=***&b=2");
    check("curl|-H|Authorization: Basic YWJj", "curl|-H|Authorization: ***");
    check("curl|-H|X-Api-Key: abc", "curl|-H|X-Api-Key: ***");
    check("curl|-d|{\"user\":\"ann\",\"password\":\"x y\"}",
          "curl|-d|{\"user\":\"ann\",\"password\":\"***\"}");
    check("git|clone|https://ghp_0123456789abcdefghij@h/r", "git|clone|https://***@h/r");
    check("tool|ghp_0123456789abcdefghij", "tool|***");
    check("wget|https://h/p?key=abc&b=2", "wget|https://h/p?key=***&b=2");
    check("tool|ann:p@ss@tcp(db:3306)/x", "tool|ann:***@tcp(db:3306)/x");
}

static void masks_inside_shell_commands(G_GNUC_UNUSED void **state)
{
    check("sh|-c|TOKEN=abc run --password 'x y' && mysql -pz db",
          "sh|-c|TOKEN=*** run --password '***' && mysql -p*** db");
    check("sh|-c|post \"{\\\"token\\\": \\\"abc\\\"}\" h",
          "sh|-c|post \"{\\\"token\\\": \\\"***\\\"}\" h");
    check("bash|-ec|curl -H 'Authorization: Bearer abc' h",
          "bash|-ec|curl -H 'Authorization: ***' h");
}

static void keeps_what_is_no_secret(G_GNUC_UNUSED void **state)
{
    check("sort|--key=2|-k|3|--bypass|x", NULL);
    check("mkdir|-p|dir", NULL);
    check("mysql|-p|db", NULL);
    check("tool|--password-file|/etc/pw|--no-password|db|--token|--verbose", NULL);
    check("cc|-c|token.c|-o|secret.o|-DMAX_TOKENS=4", NULL);
    check("git|clone|ssh://git@host:22/r|PWD=/tmp|token::parse", NULL);
    check("tool||\xff\xfe", NULL);
}

static void keeps_only_harmless_values_of_the_environment(G_GNUC_UNUSED void **state)
{
    const char *environment[] = {"PATH=/bin", "DB=x", "PATHS=y", "odd", NULL};
    g_auto(GStrv) summary = cua_secrets_summarise_environment(environment);
    g_autofree char *joined = g_strjoinv("|", summary);
    assert_string_equal(joined, "PATH=/bin|DB|PATHS|odd");
}

static void a_password_never_survives_random_surroundings(G_GNUC_UNUSED void **state)
{
    static const char *const pieces[] = {"a",       " ", "=", ":", "://",  "@",      "-",
                                         "--token", "/", "&", "?", "\xff", "bearer", "sk-"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int i = 0; i < 12; i++)
            g_string_append(text, i == 6
                                      ? " x password=QQQ "
                                      : pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autofree char *masked = cua_secrets_mask_text(text->str);
        assert_null(strchr(masked, 'Q'));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_the_values_of_secret_options),
        cmocka_unit_test(masks_the_short_options_of_known_programs),
        cmocka_unit_test(masks_urls_headers_and_tokens),
        cmocka_unit_test(masks_inside_shell_commands),
        cmocka_unit_test(keeps_what_is_no_secret),
        cmocka_unit_test(keeps_only_harmless_values_of_the_environment),
        cmocka_unit_test(a_password_never_survives_random_surroundings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
