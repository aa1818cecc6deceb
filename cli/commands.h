/* The subcommands of cua, for its main() and for the program that writes the manual. */
#pragma once
#include "cli/command.h"

#define CUA_DESCRIPTION "Says where a program's time went."

/* In the order of the help; NULL-terminated. */
extern const CuaCommand *const cua_commands[];

/* "top" of "cua top". */
const char *cua_command_word(const CuaCommand *command);
