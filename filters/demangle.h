/* C++ and Rust names as people read them. */
#pragma once
#include <glib.h>

/* Returns a string to g_free(): the demangled name with its parameters, or a copy of `symbol`. */
char *cua_demangle(const char *symbol);

typedef enum {
    CUA_DEMANGLE_FULL,      /* int ns::twice<int>(std::ostream&), as nm -C prints it */
    CUA_DEMANGLE_VERBOSE,   /* as c++filt does: std::basic_ostream<...>, and Rust's hashes */
    CUA_DEMANGLE_NO_RESULT, /* ns::twice<int>(std::ostream&) */
    CUA_DEMANGLE_BARE,      /* ns::twice<int> */
} CuaDemangleStyle;

typedef enum { CUA_LANGUAGE_NONE, CUA_LANGUAGE_CXX, CUA_LANGUAGE_RUST } CuaLanguage;

/* Replaces the contents of `name`, with `symbol` itself if that is not mangled. */
CuaLanguage cua_demangle_into(GString *name, const char *symbol, CuaDemangleStyle style);

static inline gboolean cua_looks_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}
