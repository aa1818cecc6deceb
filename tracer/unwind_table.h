/* The sorted index of a file's .eh_frame, in the form that libunwind searches.
 *
 * Linkers write it as .eh_frame_hdr, except that gcc leaves it out of static programs. Then it is
 * built here. */
#pragma once
#include "filters/elf.h"

/* Both count from the table's base. */
typedef struct {
    gint32 function;
    gint32 description;
} CuaUnwindEntry;

typedef struct {
    guint64 base;
    const guint8 *entries;
    gsize count; /* 0 if the file has no unwind information */
    GArray *built;
} CuaUnwindTable;

/* `table` must be zero. It borrows from `elf`. */
void cua_unwind_table_open(CuaUnwindTable *table, CuaElf *elf);
void cua_unwind_table_clear(CuaUnwindTable *table);
