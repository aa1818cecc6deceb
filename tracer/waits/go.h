/* Recognises Go programs, whose threads mean something else than those of others. */
#pragma once
#include "filters/elf.h"

gboolean cua_is_go_program(CuaElf *elf);
