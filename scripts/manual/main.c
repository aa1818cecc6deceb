/* usage: manual NAME, which is the name of a man page, or bash, zsh or reference. */
#include <stdio.h>

#include "scripts/manual/manual.h"

char *page_name(const CuaCommand *command)
{
    return g_strdelimit(g_strdup(command->name), " ", '-');
}

char *replace_all(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
}

static const CuaCommand *command_of_page(const char *name)
{
    for (const CuaCommand *const *command = cua_commands; *command; command++) {
        g_autofree char *page = page_name(*command);
        if (g_str_equal(name, page))
            return *command;
    }
    return g_str_equal(name, cua_command_lt.name) ? &cua_command_lt : NULL;
}

int main(int argc, char **argv)
{
    const char *name = argc == 2 ? argv[1] : "";
    const CuaCommand *command = command_of_page(name);
    if (command) {
        print_command_page(command);
    } else if (g_str_equal(name, "cua")) {
        print_overview_page();
    } else if (g_str_equal(name, "bash")) {
        print_bash_tables();
    } else if (g_str_equal(name, "zsh")) {
        print_zsh_completion();
    } else if (g_str_equal(name, "reference")) {
        print_reference();
    } else {
        fputs("usage: manual PAGE|bash|zsh|reference\n", stderr);
        return 2;
    }
    return fflush(stdout) != 0 || ferror(stdout);
}
