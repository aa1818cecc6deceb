/* What to call a program, given the words that it was started with. */
#pragma once
#include "analyzer/timeline/timeline.h"

/* Sets the `name` and `command` of a program from its `argv` and `path`. */
void cua_program_name(CuaProgram *program, CuaNames *names);
