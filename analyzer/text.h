/* Figures and users' text, as people and JSON readers get them.
 *
 * Symbols, paths and arguments are bytes that someone else chose. They reach a terminal only
 * through cua_text_safe() or the functions that say they call it, and JSON only through
 * cua_text_json(). */
#pragma once
#include <glib.h>
#include <jansson.h>

/* ASCII, returned by value: printf("%8s", cua_text_duration(ns).text). */
typedef struct {
    char text[32];
} CuaFigure;

/* Three digits and a unit: "87 ns", "260 us", "1.06 ms", "41.2 s", "1234 s". */
CuaFigure cua_text_duration(guint64 ns);
/* "1,234,567" */
CuaFigure cua_text_count(guint64 count);
/* "86%", "4.2%", "<0.1%"; "0%" of nothing. */
CuaFigure cua_text_percent(guint64 part, guint64 whole);
/* "" for 1, else "s". */
const char *cua_text_plural(guint64 count);

/* A `top` of 0 means all rows. */
static inline guint cua_rows_shown(guint available, guint top)
{
    return top ? MIN(available, top) : available;
}

/* Valid UTF-8 on one line, to g_free(): control characters and stray bytes become \n, \x1b, ... */
char *cua_text_safe(const char *text);
/* A new JSON string. Bytes that are not UTF-8 become U+FFFD. */
json_t *cua_text_json(const char *text);

/* At most `size_bytes` of whole characters, then "..." if there were more. To g_free(). */
char *cua_text_cut(const char *text, gsize size_bytes);

/* How many terminal columns safe text takes. */
guint cua_text_columns(const char *safe);
/* Safe text of at most `columns`, to g_free(); its middle gives way to "...". */
char *cua_text_fit(const char *text, guint columns);
/* The same for a demangled name, which loses template arguments, parameters and outer scopes, in
 * that order, before any of the function's own name. */
char *cua_text_fit_name(const char *name, guint columns);
/* Appends safe text, then spaces up to `columns`. */
void cua_text_pad(GString *out, const char *safe, guint columns);

typedef struct {
    guint columns;    /* the terminal's, else $COLUMNS, else 120 */
    gboolean bounded; /* the width is not that guess, so names may be shortened to it */
    gboolean colour;
    gboolean unicode; /* the locale shows block characters */
} CuaStyle;

typedef enum {
    CUA_INK_PLAIN,
    CUA_INK_BOLD,
    CUA_INK_DIM,
    CUA_INK_RED,
    CUA_INK_GREEN,
    CUA_INK_YELLOW,
    CUA_INK_BLUE,
    CUA_INK_MAGENTA,
    CUA_INK_CYAN,
} CuaInk;

/* Colour needs a terminal that is not dumb, and no NO_COLOR. */
CuaStyle cua_style_for(int fd);
/* The escape sequence that switches to `ink`, or "" without colour. */
const char *cua_style_ink(const CuaStyle *style, CuaInk ink);
/* Appends formatted text in one ink. */
void cua_style_append(const CuaStyle *style, GString *out, CuaInk ink, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* Appends `text`, made safe and wrapped to a bounded width, and a newline. The first line starts
 * with `lead`, and the others with as many spaces. */
void cua_style_paragraph(const CuaStyle *style, GString *out, const char *lead, const char *text);
