/* What a finished call waited on, and how it ended. */
#include "preload/waits/wrap.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "preload/readable.h"

/* Who last signalled what. A collision only loses the answer. */
enum { WAKER_COUNT = 128 };
typedef struct {
    uint32_t address;
    int32_t tid;
} Waker;

CUA_SPARSE Waker cua_wakers[WAKER_COUNT];

static size_t waker_index(uintptr_t address)
{
    return cua_scatter(address) % WAKER_COUNT;
}

void cua_outcome_wake(uintptr_t address)
{
    const CuaRing *ring = cua_thread_ring();
    Waker *waker = &cua_wakers[waker_index(address)];
    /* Stores only on a change, so that a busy signaller keeps the line shared. */
    if (ring && (waker->address != (uint32_t)address || waker->tid != ring->hello.tid)) {
        waker->address = (uint32_t)address;
        waker->tid = ring->hello.tid;
    }
}

static int32_t waker_of(uintptr_t address)
{
    size_t index = waker_index(address);
    return cua_wakers[index].address == (uint32_t)address ? cua_wakers[index].tid : 0;
}

/* A thread wakes its process's event loop with a word to an eventfd or a byte to a pipe. */
static struct {
    uint64_t ticks;
    int32_t tid;
} loop_waker;

void cua_outcome_note_write(const CuaWrappedCall *call)
{
    CuaCallId id = cua_call_id(call);
    long size = call->arguments[2];
    if ((id != CUA_CALL_write && id != CUA_CALL_send) || (size != 1 && size != sizeof(uint64_t)))
        return;
    const CuaRing *ring = cua_thread_ring();
    loop_waker.ticks = cua_ticks();
    loop_waker.tid = ring ? ring->hello.tid : 0;
}

static int32_t loop_waker_of(const CuaWaitMessage *message)
{
    bool is_recent = loop_waker.ticks + cua_waits.slice_ticks > message->slice.ticks;
    return is_recent && loop_waker.ticks > message->start_ticks ? loop_waker.tid : 0;
}

bool cua_kind_has_descriptor(CuaCallKind kind)
{
    switch (kind) {
    case CUA_KIND_READ:
    case CUA_KIND_WRITE:
    case CUA_KIND_DESCRIPTOR:
    case CUA_KIND_SOCKET:
    case CUA_KIND_ACCEPT:
    case CUA_KIND_FILE_LOCK:
    case CUA_KIND_FCNTL:
        return true;
    default:
        return false;
    }
}

/* Of the two descriptors of a copy, the one that is more likely to have blocked. */
static int copy_descriptor(const CuaWrappedCall *call, uint64_t now_ticks, bool *writing)
{
    unsigned argument = (uint8_t)cua_wrappers[cua_call_id(call)].argument;
    bool first_is_output = argument == 1;
    int first = (int)call->arguments[0];
    bool use_first = cua_descriptor_category(first, first_is_output, now_ticks) != CUA_FILE;
    *writing = use_first == first_is_output;
    return use_first ? first : (int)call->arguments[argument];
}

int cua_outcome_descriptor(const CuaWrappedCall *call, int result, uint64_t now_ticks,
                           bool *writing)
{
    CuaCallKind kind = cua_call_kind(call);
    *writing = kind == CUA_KIND_WRITE;
    if (kind == CUA_KIND_READ || kind == CUA_KIND_WRITE || kind == CUA_KIND_DESCRIPTOR)
        return (int)call->arguments[0];
    if (kind == CUA_KIND_COPY)
        return copy_descriptor(call, now_ticks, writing);
    return cua_kind_is_poll(kind) && result > 0 ? cua_polls_ready(call, writing) : -1;
}

CuaOutcome cua_outcome_of(const CuaWrappedCall *call, int result)
{
    CuaCallKind kind = cua_call_kind(call);
    if (cua_kind_is_poll(kind) && result <= 0)
        return result ? CUA_OUTCOME_INTERRUPTED : CUA_OUTCOME_TIMED_OUT;
    if (kind == CUA_KIND_SIGNAL || (kind == CUA_KIND_SLEEP && result))
        return CUA_OUTCOME_INTERRUPTED;
    if (kind != CUA_KIND_CONDITION && kind != CUA_KIND_LOCK && kind != CUA_KIND_JOIN)
        return CUA_OUTCOME_DONE;
    if (result == ETIMEDOUT)
        return CUA_OUTCOME_TIMED_OUT;

    /* These say why they failed only in errno, but a signal is the rarer reason. */
    CuaCallId id = cua_call_id(call);
    bool has_timeout = id == CUA_CALL_futex
                           ? call->arguments[3] != 0
                           : id != CUA_CALL_sem_wait && id != CUA_CALL_pthread_barrier_wait;
    return result == -1 && has_timeout ? CUA_OUTCOME_TIMED_OUT : CUA_OUTCOME_DONE;
}

static void describe_host(const CuaWrappedCall *call, CuaTarget *target)
{
    const void *address = (const void *)call->arguments[0];
    size_t size = (socklen_t)call->arguments[1];
    int family = (int)call->arguments[2];
    if (family == AF_INET && size == sizeof(struct in_addr)) {
        struct sockaddr_in host = {.sin_family = AF_INET};
        memcpy(&host.sin_addr, address, size);
        cua_target_copy(target, CUA_TARGET_PEER, &host, sizeof host);
    } else if (family == AF_INET6 && size == sizeof(struct in6_addr)) {
        struct sockaddr_in6 host = {.sin6_family = AF_INET6};
        memcpy(&host.sin6_addr, address, size);
        cua_target_copy(target, CUA_TARGET_PEER, &host, sizeof host);
    }
}

static void describe_name(const CuaWrappedCall *call, const char *name, int result,
                          CuaTarget *target)
{
    if (!cua_is_readable(name))
        return;
    /* Opening a FIFO waits for its other end. */
    bool opened = cua_call_id(call) >= CUA_CALL_open && cua_call_id(call) <= CUA_CALL_creat64;
    if (opened && result >= 0)
        cua_descriptor_describe(result, target);
    if (target->kind == CUA_TARGET_NONE)
        cua_target_copy(target, CUA_TARGET_NAME, name, strlen(name));
}

static void describe_address(long address, long size, CuaTarget *target)
{
    if (cua_is_readable((const void *)address))
        cua_target_copy(target, CUA_TARGET_PEER, (const void *)address, (socklen_t)size);
}

static bool is_epoll(const CuaTarget *target)
{
    static const char link[] = "anon_inode:[eventpoll]";
    return target->size == sizeof link - 1 && strncmp(target->bytes, link, target->size) == 0;
}

void cua_outcome_describe(const CuaWrappedCall *call, int result, uint64_t subject,
                          const CuaSelected *selected, CuaWaitMessage *message)
{
    CuaTarget *target = &message->target;
    CuaCallKind kind = cua_call_kind(call);
    bool writing;
    int fd = cua_outcome_descriptor(call, result, message->slice.ticks, &writing);
    if (cua_kind_is_poll(kind) && result == 0)
        fd = cua_polls_connection(call, selected);
    else if (cua_kind_has_descriptor(kind))
        fd = (int)subject;

    if (fd >= 0) {
        cua_descriptor_describe(fd, target);
        int inner = is_epoll(target) ? cua_polls_inner_connection(fd) : -1;
        if (inner >= 0)
            cua_descriptor_describe(inner, target);
        target->writing = writing;
        if (target->category == CUA_LOCK || (cua_kind_is_poll(kind) && result > 0))
            message->thread = loop_waker_of(message);
    } else if (kind == CUA_KIND_PATH || kind == CUA_KIND_LOOKUP) {
        describe_name(call, (const char *)subject, result, target);
    } else if (kind == CUA_KIND_CONNECT) {
        describe_address(call->arguments[1], call->arguments[2], target);
    } else if (kind == CUA_KIND_REVERSE_LOOKUP) {
        describe_address(call->arguments[0], call->arguments[1], target);
    } else if (kind == CUA_KIND_HOST_LOOKUP) {
        describe_host(call, target);
    } else if (kind == CUA_KIND_LOCK || kind == CUA_KIND_CONDITION) {
        target->kind = CUA_TARGET_LOCK;
        target->id = subject;
        if (kind == CUA_KIND_CONDITION && message->outcome == CUA_OUTCOME_DONE)
            message->thread = waker_of(subject);
    } else if (kind == CUA_KIND_JOIN) {
        message->thread = (int32_t)subject;
    }
}
