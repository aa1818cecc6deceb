/* Rows as nm, objdump and readelf print them, told apart from names by their shape. */
#pragma once
#include <glib.h>

typedef enum {
    CUA_ROW_NONE,    /* not a tool's output */
    CUA_ROW_IGNORED, /* a heading, or a symbol that is undefined or data */
    CUA_ROW_FUNCTION,
    CUA_ROW_UNTYPED, /* code or data: the row does not say */
    CUA_ROW_BARE,    /* a symbol as a table has it, and nothing else: it needs no parsing */
} CuaRowKind;

typedef struct {
    CuaRowKind kind;
    char *name;      /* may end in @VERSION */
    char *version;   /* from a column of its own, or NULL */
    guint64 address; /* readelf's rows only */
} CuaRow;

/* `line` has no blank at either end. A row is cut up in place; any line loses a tab and
 * FILE:LINE at its end. */
CuaRow cua_row_parse(char *line);
