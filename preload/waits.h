/* Where the guest's life cycle calls the part that records waits. */
#pragma once
#include <stdint.h>

/* From the constructor, whatever the flags, once the ring is claimed and before any probe is set.
 * `start_ticks` is when the constructor began. */
void cua_waits_start(char **envp, uint64_t start_ticks);
/* From the constructor, last: the other libraries' constructors come next. */
void cua_waits_started(void);
/* Just before an exec that is likely to succeed. After vfork, `pid` is not the ring's owner's,
 * and memory and TLS are the parent's. */
void cua_waits_before_exec(int32_t pid, int is_own_process);
/* Makes a call of syscall() through `real`, timing it if it is one that blocks. */
long cua_waits_syscall(long number, const long arguments[6], long (*real)(long, ...));
