/* Jump tables: the one way into a function's first bytes that no instruction shows. */
#pragma once
#include "tracer/plan/code.h"

/* Bit n is set if a table of `function` may lead to its byte n. `first` is its first instruction
 * after any endbr64. */
guint16 cua_tables_targets(CuaCode *code, CuaRange function, guint64 first);
