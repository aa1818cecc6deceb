/* C++ and Rust names as people read them. */
#pragma once

/* Returns a string to g_free(): the demangled name with its parameters, or a copy of `symbol`. */
char *cua_demangle(const char *symbol);
