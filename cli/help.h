/* --help, from a command's tables. */
#pragma once
#include "cli/command.h"

/* All that `command` takes, -h and -V too; a NULL-terminated array to g_free(). */
const CuaOption **cua_help_options(const CuaCommand *command);
/* "-o, --output FILE"; a string to g_free(). */
char *cua_option_spelling(const CuaOption *option);
void cua_help_print(const CuaCommand *command);
