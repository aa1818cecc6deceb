/* The two variables that bring the guest into a program: the session's, and a last LD_PRELOAD,
 * which the loader prefers to any earlier one and which repeats that before our own path. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The value of the last variable that starts with `prefix` ("NAME="), or NULL. */
const char *cua_environment_find(char *const *envp, const char *prefix);

/* The bytes that cua_environment_extend() needs; 0 if `envp` has to stay as it is. */
size_t cua_environment_size(char *const *envp);
/* Builds in `space` a copy of `envp` with the variables, for an exec by the owner of `ring`. */
char **cua_environment_extend(char *const *envp, void *space, uint32_t ring);

/* These take the array that the kernel made, which the auxiliary vector follows. */
void cua_environment_hide(char **envp);
/* Leaves them for children to inherit, in a form that does no harm to those of another libc. */
void cua_environment_shield(char **envp);
uintptr_t cua_auxiliary_value(char **envp, uintptr_t type);
/* Go makes its system calls without libc. */
bool cua_is_go_program(char **envp);
