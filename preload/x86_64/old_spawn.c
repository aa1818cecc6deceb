/* posix_spawn as programs built before glibc 2.15 ask for it. They too need the hook. */
#include "preload/exec_hook.h"
#include "preload/guest.h"
#include "preload/symbols.h"

typedef int Spawn(void *pid, void *path, void *actions, void *attributes, void *argv, void *envp);

#define OLD_SPAWN(name)                                                                            \
    CUA_EXPORT Spawn cua_old_##name;                                                               \
    __asm__(".symver cua_old_" #name ", " #name "@GLIBC_2.2.5, remove");                           \
    int cua_old_##name(void *pid, void *path, void *actions, void *attributes, void *argv,         \
                       void *envp)                                                                 \
    {                                                                                              \
        cua_note_wrapper_caller(__builtin_return_address(0));                                      \
        cua_exec_hook();                                                                           \
        return ((Spawn *)cua_next_old_symbol(#name))(pid, path, actions, attributes, argv, envp);  \
    }

OLD_SPAWN(posix_spawn)
OLD_SPAWN(posix_spawnp)
