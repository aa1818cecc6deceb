/* The command that cua-lt is. */
#pragma once
#include "cli/command.h"

extern const CuaCommand cua_command_lt;
