/* docs/reference.md. */
#include <stdio.h>

#include "scripts/manual/manual.h"

static const char introduction[] =
    "# Reference\n\n"
    "Every command and option. `make reference` writes this page from the tables that also give\n"
    "`--help`, the man pages and the completions.\n\n"
    "- A duration `D` takes a unit: `100us`, `1ms`, `2s`.\n"
    "- A `SIZE` is in bytes, or ends in `K`, `M`, `G` or `T`.\n"
    "- `TRACE` defaults to `cua.trace`. One whose name ends in `.json` is written as JSON, and "
    "every\n"
    "  reader takes both forms.\n"
    "- A command that wraps another writes to stderr and ends as that one does. The others write "
    "to\n"
    "  stdout and exit 2 on an error.\n"
    "- Colour needs a terminal, and `NO_COLOR` turns it off.\n\n"
    "| Command | Does |\n|---|---|";

static char *as_text(const char *text)
{
    return replace_all(text, "[\\\\`*_<\\[|]", "\\\\\\0");
}

static void print_contents_row(const CuaCommand *command)
{
    g_autofree char *anchor = page_name(command), *summary = as_text(command->summary);
    printf("| [`%s`](#%s) | %s |\n", command->name, anchor, summary);
}

static void print_section(const CuaCommand *command)
{
    g_autofree char *description = as_text(command->description);
    printf("\n## %s\n\n```\n%s [OPTIONS] %s\n```\n\n%s\n\n| Option | Meaning |\n|---|---|\n",
           command->name, command->name, command->operands, description);
    g_autofree const CuaOption **options = cua_help_options(command);
    for (const CuaOption **option = options; *option; option++) {
        g_autofree char *spelling = cua_option_spelling(*option);
        g_autofree char *code = replace_all(spelling, "\\|", "\\\\|");
        g_autofree char *help = as_text((*option)->help);
        printf("| `%s` | %s |\n", code, help);
    }
}

static void for_each_command(void (*print)(const CuaCommand *command))
{
    print(&cua_command_lt);
    for (const CuaCommand *const *command = cua_commands; *command; command++)
        print(*command);
}

void print_reference(void)
{
    puts(introduction);
    for_each_command(print_contents_row);
    for_each_command(print_section);
}
