/* An ELF file put together again from the memory of a process, for a library that has been deleted
 * or replaced on disk. It has the segments and the dynamic symbols, and no sections. */
#pragma once
#include "filters/elf.h"
#include "tracer/maps.h"

CuaElf *cua_rebuild_elf(pid_t pid, const CuaMapping *mapping);
