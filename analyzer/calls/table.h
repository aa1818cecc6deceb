/* A table of figures whose last column is a name.
 *
 * Where the terminal is too narrow, the least important columns go first, then names are
 * shortened. */
#pragma once
#include "analyzer/text.h"

enum { CUA_TABLE_MAX_COLUMNS = 10, CUA_COLUMN_ESSENTIAL = 100 };

typedef struct {
    const char *title; /* NULL hides the column */
    guint importance;
    gboolean left_aligned;
    CuaInk ink;
} CuaColumn;

typedef struct {
    const char *cells[CUA_TABLE_MAX_COLUMNS]; /* safe text; NULL is empty */
    const char *indent;                       /* safe text, or NULL */
    const char *name;
    const char *remark; /* safe text after the name, or NULL */
    gboolean bold;
} CuaTableRow;

typedef struct CuaTable CuaTable;

/* Borrows `columns`. */
CuaTable *cua_table_new(const CuaColumn *columns, guint count, const char *name_title);
void cua_table_free(CuaTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaTable, cua_table_free)

void cua_table_add(CuaTable *table, const CuaTableRow *row);
/* Appends the table under a heading and its dimmed `aside`, apart from earlier text. */
void cua_table_render(const CuaTable *table, GString *out, const CuaStyle *style,
                      const char *heading, const char *aside);
