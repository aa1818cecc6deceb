#include "cli/help.h"

#include <stdio.h>
#include <string.h>

enum { WIDTH = 80, HELP_COLUMN = 27 };

char *cua_option_spelling(const CuaOption *option)
{
    GString *text = g_string_new(NULL);
    if (option->letter)
        g_string_append_printf(text, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        g_string_append_printf(text, "--%s", option->name);
    if (option->argument)
        g_string_append_printf(text, " %s", option->argument);
    return g_string_free(text, FALSE);
}

/* The cursor stands at column `indent`. */
static void print_wrapped(const char *text, int indent)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    size_t column = indent;
    for (char **word = words; *word; word++) {
        if (word != words && column + 1 + strlen(*word) > WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        else if (word != words)
            column += printf(" ");
        column += printf("%s", *word);
    }
    putchar('\n');
}

void cua_help_print(const CuaCommand *command)
{
    printf("usage: %s [OPTIONS] %s\n\n", command->name, command->operands);
    g_auto(GStrv) paragraphs = g_strsplit(command->description, "\n\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        print_wrapped(*paragraph, 0);
        putchar('\n');
    }
    for (const CuaOption *const *table = command->options; *table; table++) {
        for (const CuaOption *option = *table; option->help; option++) {
            g_autofree char *spelling = cua_option_spelling(option);
            int column = printf("  %s ", spelling);
            if (column > HELP_COLUMN)
                printf("\n%*s", HELP_COLUMN, "");
            else
                printf("%*s", HELP_COLUMN - column, "");
            print_wrapped(option->help, HELP_COLUMN);
        }
    }
    printf("  %-*s%s\n", HELP_COLUMN - 2, "-h, --help", "show this help");
    printf("  %-*s%s\n", HELP_COLUMN - 2, "-V, --version", "show the version");
}
