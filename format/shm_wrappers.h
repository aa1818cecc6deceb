/* The libc functions that the guest wraps: one row each. Stubs, ids and names all come from here,
 * so a new blocking call is a new row. Assembly includes this header.
 *
 * A row is a name, a kind that says how the call is treated, and the number of the argument that
 * tells what it waits on. For a LOCK, the third column is instead a mask for the first word of the
 * lock: with none of those bits set the lock is free, and the stub reads no clock. */
#pragma once
#include <features.h>

/* A stub for a function that libc lacks would mislead programs that test for it. */
#if __GLIBC_PREREQ(2, 35)
#define CUA_NEWER_WRAPPERS(X)                                                                      \
    X(epoll_pwait2, EPOLL, 0)                                                                      \
    X(pthread_clockjoin_np, JOIN, 0)                                                               \
    X(pthread_mutex_clocklock, LOCK, -1)                                                           \
    X(sem_clockwait, CONDITION, 0)                                                                 \
    X(pthread_cond_clockwait, CONDITION, 0)                                                        \
    X(stat, PATH, 0)                                                                               \
    X(stat64, PATH, 0)                                                                             \
    X(lstat, PATH, 0) X(lstat64, PATH, 0) X(fstatat, PATH, 1) X(fstatat64, PATH, 1)
#else
#define CUA_NEWER_WRAPPERS(X)
#endif

/* clang-format off */
#define CUA_WRAPPERS(X)                                                                            \
    X(read, READ, 0) X(__read_chk, READ, 0) X(readv, READ, 0)                                      \
    X(pread, READ, 0) X(pread64, READ, 0) X(__pread_chk, READ, 0) X(__pread64_chk, READ, 0)        \
    X(preadv, READ, 0) X(preadv64, READ, 0) X(preadv2, READ, 0) X(preadv64v2, READ, 0)             \
    X(write, WRITE, 0) X(writev, WRITE, 0) X(pwrite, WRITE, 0) X(pwrite64, WRITE, 0)               \
    X(pwritev, WRITE, 0) X(pwritev64, WRITE, 0) X(pwritev2, WRITE, 0) X(pwritev64v2, WRITE, 0)     \
    X(sendfile, COPY, 1) X(sendfile64, COPY, 1) X(splice, COPY, 2) X(copy_file_range, COPY, 2)     \
    X(fsync, DESCRIPTOR, 0) X(fdatasync, DESCRIPTOR, 0) X(syncfs, DESCRIPTOR, 0)                   \
    X(ftruncate, DESCRIPTOR, 0) X(ftruncate64, DESCRIPTOR, 0) X(tcdrain, DESCRIPTOR, 0)            \
    X(fallocate, DESCRIPTOR, 0) X(fallocate64, DESCRIPTOR, 0)                                      \
    X(posix_fallocate, DESCRIPTOR, 0) X(posix_fallocate64, DESCRIPTOR, 0)                          \
    X(eventfd_read, DESCRIPTOR, 0)                                                                 \
    X(open, PATH, 0) X(open64, PATH, 0) X(__open_2, PATH, 0) X(__open64_2, PATH, 0)                \
    X(openat, PATH, 1) X(openat64, PATH, 1) X(__openat_2, PATH, 1) X(__openat64_2, PATH, 1)        \
    X(creat, PATH, 0) X(creat64, PATH, 0) X(statx, PATH, 1) X(access, PATH, 0)                     \
    X(unlink, PATH, 0) X(unlinkat, PATH, 1) X(rename, PATH, 1) X(renameat, PATH, 3)                \
    X(mkdir, PATH, 0) X(rmdir, PATH, 0)                                                            \
    X(sync, DISK, 0) X(msync, DISK, 0) X(close, CLOSE, 0) X(dup2, DUP, 1) X(dup3, DUP, 1)          \
    X(recv, SOCKET, 0) X(__recv_chk, SOCKET, 0) X(recvfrom, SOCKET, 0)                             \
    X(__recvfrom_chk, SOCKET, 0) X(recvmsg, SOCKET, 0) X(recvmmsg, SOCKET, 0)                      \
    X(send, SOCKET, 0) X(sendto, SOCKET, 0) X(sendmsg, SOCKET, 0) X(sendmmsg, SOCKET, 0)           \
    X(accept, ACCEPT, 0) X(accept4, ACCEPT, 0) X(connect, CONNECT, 0)                              \
    X(getaddrinfo, LOOKUP, 0) X(gethostbyname, LOOKUP, 0) X(gethostbyname2, LOOKUP, 0)             \
    X(gethostbyname_r, LOOKUP, 0) X(gethostbyname2_r, LOOKUP, 0)                                   \
    X(getnameinfo, REVERSE_LOOKUP, 0)                                                              \
    X(gethostbyaddr, HOST_LOOKUP, 0) X(gethostbyaddr_r, HOST_LOOKUP, 0)                            \
    X(poll, POLL, 0) X(__poll_chk, POLL, 0) X(ppoll, POLL, 0) X(__ppoll_chk, POLL, 0)              \
    X(select, SELECT, 0) X(pselect, SELECT, 0)                                                     \
    X(epoll_wait, EPOLL, 0) X(epoll_pwait, EPOLL, 0) X(epoll_ctl, WATCH, 0)                        \
    X(sleep, SLEEP, 0) X(usleep, SLEEP, 0) X(nanosleep, SLEEP, 0) X(clock_nanosleep, SLEEP, 0)     \
    X(thrd_sleep, SLEEP, 0)                                                                        \
    X(pause, SIGNAL, 0) X(sigsuspend, SIGNAL, 0) X(sigwait, SIGNAL, 0)                             \
    X(sigwaitinfo, SIGNAL, 0) X(sigtimedwait, SIGNAL, 0)                                           \
    X(flock, FILE_LOCK, 0) X(lockf, FILE_LOCK, 0) X(lockf64, FILE_LOCK, 0)                         \
    X(fcntl, FCNTL, 0) X(fcntl64, FCNTL, 0)                                                        \
    X(pthread_mutex_lock, LOCK, -1) X(pthread_mutex_timedlock, LOCK, -1)                           \
    X(pthread_rwlock_rdlock, LOCK, 2) X(pthread_rwlock_wrlock, LOCK, -2)                           \
    X(pthread_cond_wait, CONDITION, 0) X(pthread_cond_timedwait, CONDITION, 0)                     \
    X(pthread_barrier_wait, CONDITION, 0) X(sem_wait, CONDITION, 0) X(sem_timedwait, CONDITION, 0) \
    X(pthread_cond_signal, WAKE, 0) X(pthread_cond_broadcast, WAKE, 0) X(sem_post, WAKE, 0)        \
    X(pthread_join, JOIN, 0) X(pthread_timedjoin_np, JOIN, 0) X(thrd_join, JOIN, 0)                \
    X(wait, REAP, 0) X(waitpid, REAP, 1) X(wait3, REAP, 0) X(wait4, REAP, 1) X(waitid, REAP, 2)    \
    X(system, SYSTEM, 0) X(pclose, SYSTEM, 0)                                                      \
    X(posix_spawn, SPAWN, 0) X(posix_spawnp, SPAWN, 0) X(popen, SPAWN, 0)                          \
    X(fork, FORK, 0) X(vfork, VFORK, 0) X(pthread_create, THREAD, 0)                               \
    X(pthread_exit, THREAD_EXIT, 0) X(__libc_start_main, START, 0)                                 \
    X(exit, EXIT, 0) X(_exit, EXIT_NOW, 0) X(_Exit, EXIT_NOW, 0)                                   \
    X(longjmp, JUMP, 0) X(_longjmp, JUMP, 0) X(siglongjmp, JUMP, 0) X(__longjmp_chk, JUMP, 0)      \
    X(puts, OUTPUT, 0) X(printf, OUTPUT, 0) X(__printf_chk, OUTPUT, 0) X(fwrite, OUTPUT, 0)        \
    X(fputs, OUTPUT, 0) X(fprintf, OUTPUT, 0) X(__fprintf_chk, OUTPUT, 0)                          \
    CUA_NEWER_WRAPPERS(X)
/* clang-format on */

#ifndef __ASSEMBLER__
#include <stdint.h>

#include "format/category.h"

/*    kind, the category that it has unless its target or outcome says otherwise */
#define CUA_CALL_KINDS(X)                                                                          \
    X(READ, FILE)                                                                                  \
    X(WRITE, FILE)                                                                                 \
    X(COPY, FILE) /* between argument 0 and the row's */                                           \
    X(DESCRIPTOR, FILE)                                                                            \
    X(PATH, FILE)                                                                                  \
    X(DISK, FILE)                                                                                  \
    X(CLOSE, FILE)                                                                                 \
    X(SOCKET, SOCKET)                                                                              \
    X(ACCEPT, SOCKET)                                                                              \
    X(CONNECT, SOCKET)                                                                             \
    X(LOOKUP, DNS)                                                                                 \
    X(REVERSE_LOOKUP, DNS) /* of a sockaddr */                                                     \
    X(HOST_LOOKUP, DNS)    /* of a bare address */                                                 \
    X(POLL, SLEEP)                                                                                 \
    X(SELECT, SLEEP)                                                                               \
    X(EPOLL, SLEEP)                                                                                \
    X(SLEEP, SLEEP)                                                                                \
    X(SIGNAL, SLEEP)                                                                               \
    X(FILE_LOCK, LOCK)                                                                             \
    X(FCNTL, LOCK)                                                                                 \
    X(LOCK, LOCK)                                                                                  \
    X(CONDITION, LOCK)                                                                             \
    X(JOIN, LOCK)                                                                                  \
    X(REAP, CHILD) /* the row's argument receives the status */                                    \
    X(SYSTEM, CHILD)                                                                               \
    X(SPAWN, CHILD)                                                                                \
    X(VFORK, CHILD)                                                                                \
    X(DUP, OTHER) /* this and the rest are not timed */                                            \
    X(WATCH, OTHER)                                                                                \
    X(WAKE, OTHER)                                                                                 \
    X(FORK, OTHER)                                                                                 \
    X(THREAD, OTHER)                                                                               \
    X(THREAD_EXIT, OTHER)                                                                          \
    X(START, OTHER)                                                                                \
    X(EXIT, OTHER)                                                                                 \
    X(EXIT_NOW, OTHER)                                                                             \
    X(JUMP, OTHER)                                                                                 \
    X(OUTPUT, OTHER)

typedef enum {
#define X(kind, category) CUA_KIND_##kind,
    CUA_CALL_KINDS(X)
#undef X
} CuaCallKind;

enum {
#define X(kind, category) CUA_CATEGORY_OF_##kind = CUA_##category,
    CUA_CALL_KINDS(X)
#undef X
};

/* A futex wait has no function of its own: it comes through syscall(). */
#define CUA_WRAPPED_CALLS(X) CUA_WRAPPERS(X) X(futex, CONDITION, 0)

typedef enum {
#define X(name, kind, argument) CUA_CALL_##name,
    CUA_WRAPPED_CALLS(X)
#undef X
        CUA_CALL_COUNT
} CuaCallId;

/* Names lie in the rows themselves, so that the table needs no relocation. */
typedef struct {
    char name[29];
    uint8_t kind;
    uint8_t category; /* the kind's */
    int8_t argument;
} CuaWrapper;

#define CUA_WRAPPER_ROW(name, kind, argument)                                                      \
    {#name, CUA_KIND_##kind, CUA_CATEGORY_OF_##kind, argument},

/* For testing a kind against a set of them with one branch. */
#define CUA_KIND_BIT(kind) (1ULL << CUA_KIND_##kind)
#define CUA_POLL_KINDS (CUA_KIND_BIT(POLL) | CUA_KIND_BIT(SELECT) | CUA_KIND_BIT(EPOLL))

static inline int cua_kind_is_in(CuaCallKind kind, uint64_t kinds)
{
    return kinds >> kind & 1;
}

static inline int cua_kind_is_poll(CuaCallKind kind)
{
    return cua_kind_is_in(kind, CUA_POLL_KINDS);
}
#endif
