/* The blocking system calls that x86-64 has and newer architectures lack; see ../syscalls.c. */
#pragma once
#include <sys/syscall.h>

/* clang-format off */
#define CUA_OLD_SYSCALLS(ROW)                                                                      \
    ROW(open, PATH, 0) ROW(creat, PATH, 0) ROW(stat, PATH, 0) ROW(lstat, PATH, 0)                  \
    ROW(access, PATH, 0) ROW(unlink, PATH, 0) ROW(rename, PATH, 1) ROW(mkdir, PATH, 0)             \
    ROW(rmdir, PATH, 0) ROW(poll, POLL, 2) ROW(select, SELECT, 4) ROW(epoll_wait, EPOLL, 3)        \
    ROW(pause, SIGNAL, 0) ROW(vfork, VFORK, 0)
/* clang-format on */

/* The poll that goes on as restart_syscall after a stop. */
#define CUA_SYS_RESTARTED_POLL SYS_poll
