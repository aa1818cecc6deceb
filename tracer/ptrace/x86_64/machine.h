/* The x86-64 part of tracer/ptrace/machine.h. */
#pragma once
#include <glib.h>
#include <sys/syscall.h>
#include <sys/user.h>

typedef struct user_regs_struct CuaRegisters;

/* The kernel's struct sigaction, which is not the C library's. */
typedef struct {
    guint64 handler;
    guint64 flags;
    guint64 restorer;
    guint64 mask;
} CuaKernelAction;

enum {
    CUA_TRAP_BYTE = 0xcc,
    CUA_TRAP_ADVANCE = 1,  /* how far the program counter has moved when a trap is reported */
    CUA_RED_ZONE = 128,    /* bytes below the stack pointer that belong to the running function */
    CUA_CALL_SIZE_MAX = 7, /* without prefixes */
};

/* System calls that newer machines do without. */
enum { CUA_SYS_VFORK = SYS_vfork, CUA_SYS_EPOLL_WAIT = SYS_epoll_wait };
