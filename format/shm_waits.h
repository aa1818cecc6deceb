/* What the guest tells the tracer about waits: a part of each ring's header, which the wrappers
 * keep current, and messages.
 *
 * The guest only gathers facts that would be gone by the time the tracer looked. Which category a
 * long wait has, and how much of a short one was CPU time, is worked out by the tracer. */
#pragma once
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "format/category.h"
#include "format/messages.h"
#include "format/x86_64/registers.h"

/* Wall time in wrapped calls below the threshold. */
typedef struct {
    uint64_t ticks[CUA_CATEGORY_COUNT];
    uint32_t counts[CUA_CATEGORY_COUNT];
} CuaSums;

/* Zero when the ring is claimed. */
typedef struct {
    uint64_t since_ticks; /* the start of the wrapped call in progress, or 0 */
    uint64_t left_ticks;  /* the end of the latest one */
    uint64_t slice_ticks; /* when `sums` were last sent */
    uint64_t frame;       /* where on the stack the call in progress is */
    uint64_t subject;     /* its descriptor, path, host name, lock, or the tid that it joins */
    uint64_t caller;      /* its return address */
    uint32_t call;        /* CuaCallId */
    CuaSums sums;
} CuaRingWaits;

typedef enum {
    CUA_MESSAGE_SLICE = CUA_MESSAGE_FIRST_OF_WAITS,
    CUA_MESSAGE_STACK,       /* for the WAIT or ORIGIN that follows */
    CUA_MESSAGE_SCRIPT_LINE, /* likewise: a uint32_t, then the script's name */
    CUA_MESSAGE_WAIT,
    CUA_MESSAGE_SHORT_WAIT,
    CUA_MESSAGE_PIPE,
    CUA_MESSAGE_ORIGIN,
    CUA_MESSAGE_REAPED,
    CUA_MESSAGE_PHASE,
    CUA_MESSAGE_LIBRARY,
    CUA_MESSAGE_MAPPED,
    CUA_MESSAGE_CONSTRUCTORS,
    CUA_MESSAGE_THREAD_END,
    CUA_MESSAGE_EXIT,
} CuaWaitsMessageKind;

/* The thread's counters since it was created, and its sums since its last slice. */
typedef struct {
    uint64_t ticks;
    uint64_t cpu_ns; /* 0 if the guest may make no system call */
    uint64_t blocks; /* voluntary context switches */
    uint64_t preemptions;
    uint64_t major_faults;
    CuaSums sums;
} CuaSliceMessage;

enum { CUA_STACK_BYTES = 8192, CUA_STACK_REPAIRS = 24 };

/* A return address in the snapshot that a probe had replaced. */
typedef struct {
    uint64_t offset;
    uint64_t word;
} CuaStackRepair;

/* Followed by the repairs, then by the stack from the stack pointer up; but by nothing if the memo
 * has the place. */
typedef struct {
    uint64_t registers[CUA_REGISTER_COUNT];
    uint64_t stack_pointer;
    uint64_t repair_count;
    uint64_t place; /* a CUA_FACT_NAMELESS_PLACE if the call starts or awaits a child, else 0 */
} CuaStackMessage;

typedef enum {
    CUA_TARGET_NONE,
    CUA_TARGET_NAME,  /* a path or host name, as the program gave it */
    CUA_TARGET_LINK,  /* what /proc calls a descriptor */
    CUA_TARGET_PEER,  /* a sockaddr */
    CUA_TARGET_LOCAL, /* the sockaddr of a socket that has no peer */
    CUA_TARGET_LOCK,  /* no bytes; `id` is its address */
} CuaTargetKind;

enum { CUA_TARGET_BYTES = 512 };

/* What a call waits on. Only `size` of the bytes are sent. */
typedef struct {
    uint64_t id; /* an inode */
    uint8_t kind;
    uint8_t category; /* of a descriptor; else CUA_CPU */
    uint8_t writing;
    uint16_t size;
    _Alignas(8) char bytes[CUA_TARGET_BYTES];
} CuaTarget;

typedef enum {
    CUA_OUTCOME_DONE,
    CUA_OUTCOME_TIMED_OUT,
    CUA_OUTCOME_INTERRUPTED,
} CuaOutcome;

/* Ends a slice as well. */
typedef struct {
    CuaSliceMessage slice;
    uint64_t start_ticks;
    uint32_t call;
    uint32_t outcome;
    int32_t child;  /* the one spawned, or just polled with WNOHANG; -1 for any; else 0 */
    int32_t thread; /* the one joined, or the last to signal the condition; else 0 */
    CuaTarget target;
} CuaWaitMessage;

/* A part of the sums, sent by itself while functions are probed. */
typedef struct {
    uint64_t start_ticks;
    uint64_t end_ticks;
    uint64_t category;
} CuaShortWaitMessage;

/* The process holds an end of this pipe. */
typedef struct {
    uint64_t inode;
    uint64_t writing;
} CuaPipeMessage;

/* Process `pid` was started from the stack or script line just sent. */
typedef struct {
    int32_t pid;
    uint32_t call;
} CuaOriginMessage;

typedef struct {
    uint64_t user_ns;
    uint64_t system_ns;
    uint64_t page_faults;
    uint64_t max_rss_bytes;
} CuaUsage;

typedef enum {
    CUA_REAPED_ENDED = 1 << 0,   /* as opposed to stopped or continued */
    CUA_REAPED_COUNTED = 1 << 1, /* `children` is valid and includes it */
} CuaReapedFlags;

typedef struct {
    uint64_t ticks;
    int32_t pid; /* 0 from system() and pclose(), which do not tell */
    uint32_t call;
    int32_t status;
    uint32_t flags;
    CuaUsage children; /* of all that the process has reaped so far */
} CuaReapedMessage;

typedef enum { CUA_GUEST_PHASE_INIT = 1, CUA_GUEST_PHASE_MAIN, CUA_GUEST_PHASE_EXIT } CuaGuestPhase;

typedef struct {
    uint64_t ticks;
    uint64_t phase;
} CuaPhaseMessage;

/* Followed by the path, which is empty for the program itself. */
typedef struct {
    uint64_t bias;
    uint32_t relative_relocations;
    uint32_t symbolic_relocations;
} CuaLibraryMessage;

/* The libraries sent since the last such message were mapped and relocated by `ticks`. */
typedef struct {
    uint64_t ticks;
    uint64_t busy_ticks; /* dlopen began after this; 0 at start-up */
    uint64_t late;       /* another library's constructors came before the guest's */
} CuaMappedMessage;

typedef struct {
    uint64_t ticks;
    uint64_t bias;
    uint64_t done; /* else they begin */
} CuaConstructorsMessage;

typedef struct {
    uint64_t ticks;
    char name[16];
} CuaThreadEndMessage;

typedef enum {
    CUA_EXITING_HAS_STATUS = 1 << 0,
    CUA_EXITING_HAS_USAGE = 1 << 1,
    CUA_EXITING_BYTES_OF_CHILDREN = 1 << 2, /* the byte counts include reaped children */
} CuaExitingFlags;

typedef struct {
    CuaThreadEndMessage thread;
    uint32_t flags;
    int32_t code;
    CuaUsage usage;
    uint64_t read_bytes;
    uint64_t written_bytes;
} CuaExitMessage;

/* The category of waiting on a file of this type. Files without one are eventfds and the like. */
static inline CuaCategory cua_category_of_file(const struct stat *file)
{
    enum { TTY = 4, AUXILIARY_TTY = 5, FIRST_PTY = 136, LAST_PTY = 143 };
    unsigned major = (file->st_rdev >> 8) & 0xfff;
    switch (file->st_mode & S_IFMT) {
    case S_IFIFO:
        return CUA_PIPE;
    case S_IFSOCK:
        return CUA_SOCKET;
    case S_IFCHR:
        if (major == TTY || major == AUXILIARY_TTY || (major >= FIRST_PTY && major <= LAST_PTY))
            return CUA_TERMINAL;
        return CUA_FILE;
    case 0:
        return CUA_LOCK;
    default:
        return CUA_FILE;
    }
}

/* Gives the target a socket's address. `call` makes a system call, and returns 0 on success. */
static inline void cua_target_name_socket(CuaTarget *target, int fd,
                                          long (*call)(long, long, long, long, long, long))
{
    long bytes = (long)target->bytes;
    socklen_t size = CUA_TARGET_BYTES;
    target->kind = CUA_TARGET_PEER;
    /* One end of a socketpair has a peer, but no more to its address than the family. */
    if (call(SYS_getpeername, fd, bytes, (long)&size, 0, 0) || size <= sizeof(sa_family_t)) {
        size = CUA_TARGET_BYTES;
        if (call(SYS_getsockname, fd, bytes, (long)&size, 0, 0))
            size = 0;
        /* A TCP socket has no peer until it is established, but SO_PEERNAME names it sooner. */
        if (size <= sizeof(sa_family_t) || ((struct sockaddr *)bytes)->sa_family == AF_UNIX ||
            call(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERNAME, bytes, (long)&size))
            target->kind = CUA_TARGET_LOCAL;
    }
    target->size = (uint16_t)size;
}
