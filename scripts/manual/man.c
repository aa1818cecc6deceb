/* The man pages. */
#include <stdio.h>

#include "scripts/manual/manual.h"

/* Prints `before`, which is roff, and then `text` as it stands, to the end of the line. */
static void print_line(const char *before, const char *text)
{
    g_autoptr(GString) roff = g_string_new(text);
    g_string_replace(roff, "\\", "\\e", 0);
    g_string_replace(roff, "-", "\\-", 0);
    g_string_replace(roff, "\n\n", "\n.PP\n\\&", 0);
    printf("%s\\&%s\n", before, roff->str);
}

static void print_head(const char *page, const char *summary)
{
    g_autofree char *title = g_ascii_strup(page, -1);
    printf(".TH %s 1 \"\" \"cua " CUA_VERSION "\" \"User Commands\"\n.nh\n.ad l\n", title);
    g_autofree char *line = g_strdup_printf("%s - %s", page, summary);
    print_line(".SH NAME\n", line);
}

static void print_entry(const CuaCommand *command)
{
    g_autofree char *page = page_name(command);
    printf(".TP\n.BR %s (1)\n", page);
    print_line("", command->summary);
}

void print_overview_page(void)
{
    print_head("cua", "say where a program's time went");
    puts(".SH SYNOPSIS\n.B cua\nCOMMAND [OPTIONS]");
    print_line(".SH DESCRIPTION\n", CUA_DESCRIPTION
               " It records a process tree's waits and the calls of chosen functions into a trace, "
               "which its other commands explain, compare and export.");
    puts(".SH COMMANDS");
    for (const CuaCommand *const *command = cua_commands; *command; command++)
        print_entry(*command);
    puts(".SH SEE ALSO");
    print_entry(&cua_command_lt);
    puts(".PP\nThe manual is installed in\n.IR share/doc/cua .");
}

void print_command_page(const CuaCommand *command)
{
    g_autofree char *page = page_name(command);
    print_head(page, command->summary);
    print_line(".SH SYNOPSIS\n.B ", command->name);
    print_line("[OPTIONS] ", command->operands);
    print_line(".SH DESCRIPTION\n", command->description);
    puts(".SH OPTIONS");
    g_autofree const CuaOption **options = cua_help_options(command);
    for (const CuaOption **option = options; *option; option++) {
        g_autofree char *spelling = cua_option_spelling(*option);
        print_line(".TP\n.B ", spelling);
        print_line("", (*option)->help);
    }
    puts(".SH SEE ALSO\n.BR cua (1)");
}
