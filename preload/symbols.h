/* Symbol look-ups beyond those of preload/guest.h. */
#pragma once
#include <stddef.h>

/* libc's own definition, whoever interposes on it. `size` may be NULL. */
void *cua_libc_symbol(const char *name, size_t *size);
/* As cua_next_symbol(), but of libc's two versions the older one. */
void *cua_next_old_symbol(const char *name);
/* A function of the vDSO. */
void *cua_kernel_symbol(const char *name);
/* Changes the name under which the loader lists libcua.so. */
void cua_rename_guest(const char *name);
