/* The function, file and line of an address in an ELF file, through libdw.
 *
 * Debug information is opened on first use and read a unit at a time. That of the C library is
 * never opened: it is large and compressed, it is in every stack, and the tracer has rings to
 * drain. */
#pragma once
#include "filters/elf.h"

typedef struct CuaSourceLines CuaSourceLines;

typedef struct {
    const char *function; /* demangled */
    const char *file;
    guint32 line;
} CuaSourceLine;

CuaSourceLines *cua_source_lines_new(CuaElf *elf);
void cua_source_lines_free(CuaSourceLines *lines);

gboolean cua_source_lines_has_debug_info(CuaSourceLines *lines);
/* At least one CuaSourceLine: the inlined functions at `address`, innermost first, then the real
 * one. Unknown parts are "". It lives as long as `lines`. */
const GArray *cua_source_lines_at(CuaSourceLines *lines, guint64 address);
