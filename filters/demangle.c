#include "filters/demangle.h"

#include <libiberty/demangle.h>
#include <string.h>

static void append(const char *text, size_t size, void *string)
{
    g_string_append_len(string, text, (gssize)size);
}

CuaLanguage cua_demangle_into(GString *name, const char *symbol, CuaDemangleStyle style)
{
    static const int options[] = {
        [CUA_DEMANGLE_FULL] = DMGL_ANSI | DMGL_PARAMS,
        [CUA_DEMANGLE_VERBOSE] = DMGL_ANSI | DMGL_PARAMS | DMGL_VERBOSE,
        [CUA_DEMANGLE_NO_RESULT] = DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP,
        [CUA_DEMANGLE_BARE] = DMGL_ANSI,
    };
    /* Rust goes first, because its legacy names, which end in a hash, are valid C++ names too. */
    gboolean may_be_rust = g_str_has_prefix(symbol, "_R") || strstr(symbol, "17h");
    if (may_be_rust &&
        rust_demangle_callback(symbol, options[style], append, g_string_truncate(name, 0)))
        return CUA_LANGUAGE_RUST;
    if (cplus_demangle_v3_callback(symbol, options[style], append, g_string_truncate(name, 0)))
        return CUA_LANGUAGE_CXX;
    g_string_assign(name, symbol);
    return CUA_LANGUAGE_NONE;
}

char *cua_demangle(const char *symbol)
{
    GString *name = g_string_new(NULL);
    cua_demangle_into(name, symbol, CUA_DEMANGLE_FULL);
    return g_string_free(name, FALSE);
}
