#include "cli/help.h"

#include <stdio.h>
#include <string.h>

enum { WIDTH = 80, HELP_COLUMN = 27 };

static const CuaOption help = {.letter = 'h', .name = "help", .help = "show this help"};
static const CuaOption version = {.letter = 'V', .name = "version", .help = "show the version"};

const CuaOption **cua_help_options(const CuaCommand *command)
{
    GPtrArray *options = g_ptr_array_new();
    for (const CuaOption *const *table = command->options; *table; table++)
        for (const CuaOption *option = *table; option->help; option++)
            g_ptr_array_add(options, (void *)option);
    g_ptr_array_add(options, (void *)&help);
    g_ptr_array_add(options, (void *)&version);
    g_ptr_array_add(options, NULL);
    return (const CuaOption **)g_ptr_array_free(options, FALSE);
}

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
    g_autofree const CuaOption **options = cua_help_options(command);
    for (const CuaOption **option = options; *option; option++) {
        g_autofree char *spelling = cua_option_spelling(*option);
        int column = printf("  %s ", spelling);
        if (column > HELP_COLUMN)
            printf("\n%*s", HELP_COLUMN, "");
        else
            printf("%*s", HELP_COLUMN - column, "");
        print_wrapped((*option)->help, HELP_COLUMN);
    }
}
