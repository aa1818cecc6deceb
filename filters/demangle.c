#include "filters/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>

static void append(const char *text, size_t size, void *string)
{
    g_string_append_len(string, text, (gssize)size);
}

char *cua_demangle(const char *symbol)
{
    const int options = DMGL_PARAMS | DMGL_ANSI;
    GString *name = g_string_new(NULL);
    /* Rust goes first, because its legacy names are valid C++ names too. */
    if (!rust_demangle_callback(symbol, options, append, name) &&
        !cplus_demangle_v3_callback(symbol, options, append, g_string_truncate(name, 0)))
        g_string_assign(name, symbol);
    return g_string_free(name, FALSE);
}
