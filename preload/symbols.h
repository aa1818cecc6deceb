/* Symbol look-ups beyond those of preload/guest.h. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* libc's own definition, whoever interposes on it. `size` may be NULL. */
void *cua_libc_symbol(const char *name, size_t *size);
/* A function of the vDSO. */
void *cua_kernel_symbol(const char *name);
/* Changes the name under which the loader lists libcua.so. */
void cua_rename_guest(const char *name);

typedef union {
    char letters[4];
    uint32_t word;
} CuaNamePart;

/* False if no symbol that the program and its libraries import has one of these in its name; glibc
 * and the guest do not count. It gives up after `most_bytes` of names. */
bool cua_symbols_may_contain(const CuaNamePart *parts, size_t count, size_t most_bytes);
