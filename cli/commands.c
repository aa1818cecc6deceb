#include "cli/commands.h"

#include <string.h>

#define X(name) extern const CuaCommand cua_command_##name;
#include "cli/commands.def"
#undef X

const CuaCommand *const cua_commands[] = {
#define X(name) &cua_command_##name,
#include "cli/commands.def"
#undef X
    NULL,
};

const char *cua_command_word(const CuaCommand *command)
{
    return command->name + strlen("cua ");
}
