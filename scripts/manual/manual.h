/* The man pages, the shell completions and docs/reference.md, all printed on stdout from the
 * tables that the commands parse their options by. */
#pragma once
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/lt.h"

void print_overview_page(void);
void print_command_page(const CuaCommand *command);
/* The tables that completion.bash reads. */
void print_bash_tables(void);
void print_zsh_completion(void);
void print_reference(void);

/* "cua-top" for "cua top"; a string to g_free(). */
char *page_name(const CuaCommand *command);
/* `text` with each match of the regular expression replaced; a string to g_free(). */
char *replace_all(const char *text, const char *pattern, const char *replacement);
