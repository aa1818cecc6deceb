/* cua: picks the subcommand. */
#include <locale.h>
#include <stdio.h>

#include "cli/commands.h"

static void print_usage(FILE *out)
{
    fputs("usage: cua COMMAND [OPTIONS]\n\n" CUA_DESCRIPTION "\n\n", out);
    for (const CuaCommand *const *command = cua_commands; *command; command++)
        fprintf(out, "  %-9s %s\n", cua_command_word(*command), (*command)->summary);
    fputs("\nSee also: cua COMMAND --help, cua-lt --help\n", out);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_usage(stderr);
        return CUA_STATUS_ERROR;
    }
    if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h")) {
        print_usage(stdout);
        return 0;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("cua " CUA_VERSION);
        return 0;
    }
    for (const CuaCommand *const *command = cua_commands; *command; command++)
        if (g_str_equal(argv[1], cua_command_word(*command)))
            return cua_command_main(*command, argc - 1, argv + 1);
    fprintf(stderr, "cua: there is no command '%s'; see cua --help\n", argv[1]);
    return CUA_STATUS_ERROR;
}
