/* cua: picks the subcommand. */
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"

#define X(name) extern const CuaCommand cua_command_##name;
#include "cli/commands.def"
#undef X

static const CuaCommand *const commands[] = {
#define X(name) &cua_command_##name,
#include "cli/commands.def"
#undef X
    NULL,
};

static const char *word_of(const CuaCommand *command)
{
    return command->name + strlen("cua ");
}

static void print_usage(FILE *out)
{
    fputs("usage: cua COMMAND [OPTIONS]\n\nSays where a program's time went.\n\n", out);
    for (const CuaCommand *const *command = commands; *command; command++)
        fprintf(out, "  %-9s %s\n", word_of(*command), (*command)->summary);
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
    for (const CuaCommand *const *command = commands; *command; command++)
        if (g_str_equal(argv[1], word_of(*command)))
            return cua_command_main(*command, argc - 1, argv + 1);
    fprintf(stderr, "cua: there is no command '%s'; see cua --help\n", argv[1]);
    return CUA_STATUS_ERROR;
}
