/* --help, from a command's tables. */
#pragma once
#include "cli/command.h"

/* "-o, --output FILE"; a string to g_free(). */
char *cua_option_spelling(const CuaOption *option);
void cua_help_print(const CuaCommand *command);
