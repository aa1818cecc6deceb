#include "tracer/waits/go.h"

#include "tracer/plan/layout.h"

/* Stripping leaves this section in. */
gboolean cua_is_go_program(CuaElf *elf)
{
    return cua_layout_find_section(elf, ".go.buildinfo").end != 0;
}
