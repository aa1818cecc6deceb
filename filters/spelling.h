/* Demangled names as text: how two spellings of one name are made equal, and which of a line's
 * stars and brackets are wildcards and which are C++.
 *
 * Nothing here parses C++. A line and a symbol go through the same squeezing and are then compared
 * as strings, so a name that these functions misjudge still equals itself. */
#pragma once
#include <glib.h>

static inline gboolean cua_is_identifier_char(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || (guchar)c >= 0x80;
}

/* These three work in place. */
/* Drops blanks, [abi:tags], Rust's [crate hashes] and the void of "(void)". */
void cua_spelling_squeeze(char *name);
/* Drops every "const". Call it before squeezing, which joins words. */
void cua_spelling_drop_const(char *name);
/* Drops the template arguments of a squeezed name. Returns whether there were any. */
gboolean cua_spelling_drop_templates(char *name);

/* Whether a squeezed name ends in parameters, or in the qualifiers after them. */
gboolean cua_spelling_has_parameters(const char *name);
/* A squeezed pattern for fnmatch(), to g_free(); NULL if `name` holds no wildcard. */
char *cua_spelling_glob(const char *name);
/* A word, to g_free(), that every symbol that `name` matches has in its mangled form; or NULL. */
char *cua_spelling_clue(const char *name);
