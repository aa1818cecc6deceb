/* Times a call that may block. A long one becomes a message; a short one is added to the sums. */
#include "preload/waits/wrap.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

__thread int32_t cua_polled_child;

/* Who last signalled what. A collision only loses the answer. */
enum { WAKER_COUNT = 128, EVENT_DESCRIPTORS = 1 };
static struct {
    uint32_t address;
    int32_t tid;
} wakers[WAKER_COUNT];

static size_t waker_index(uintptr_t address)
{
    return cua_scatter(address) % WAKER_COUNT;
}

void cua_timing_wake(uintptr_t address)
{
    const CuaRing *ring = cua_thread_ring();
    __typeof__(*wakers) *waker = &wakers[waker_index(address)];
    /* Stores only on a change, so that a busy signaller keeps the line shared. */
    if (ring && (waker->address != (uint32_t)address || waker->tid != ring->hello.tid)) {
        waker->address = (uint32_t)address;
        waker->tid = ring->hello.tid;
    }
}

static int32_t waker_of(uintptr_t address)
{
    size_t index = waker_index(address);
    return wakers[index].address == (uint32_t)address ? wakers[index].tid : 0;
}

static int32_t tid_of_thread(uintptr_t thread)
{
    const CuaRing *ring = cua_thread_ring();
    const int32_t *own = (const int32_t *)(cua_thread_self() + CUA_PTHREAD_TID_OFFSET);
    if (!thread || !ring || *own != ring->hello.tid)
        return 0;
    return *(const int32_t *)(thread + CUA_PTHREAD_TID_OFFSET);
}

static void take_slice(CuaRingWaits *waits, uint64_t ticks, CuaSliceMessage *slice)
{
    struct timespec cpu = {0};
    struct rusage usage = {0};
    if (!cua_guest.sandboxed) {
        CUA_SYSCALL(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &cpu);
        CUA_SYSCALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    }
    slice->ticks = ticks;
    slice->cpu_ns = cpu.tv_sec * 1000000000ull + cpu.tv_nsec;
    slice->blocks = usage.ru_nvcsw;
    slice->preemptions = usage.ru_nivcsw;
    slice->major_faults = usage.ru_majflt;
    slice->sums = waits->sums;
    memset(&waits->sums, 0, sizeof waits->sums);
    waits->slice_ticks = ticks;
}

void cua_timing_slice(CuaRingWaits *waits)
{
    if (waits->since_ticks)
        return;
    CuaSliceMessage slice;
    take_slice(waits, cua_ticks(), &slice);
    cua_send_one(CUA_MESSAGE_SLICE, &slice, sizeof slice);
}

bool cua_timing_begin(const CuaCall *call, CuaRingWaits *waits, uint64_t subject)
{
    if (__builtin_expect(waits->since_ticks != 0, 0)) {
        /* A frame that is no longer above us was left by cancellation or an exception. */
        if ((uintptr_t)call < waits->frame || cua_spawn_in_vfork())
            return false;
        cua_timing_cut(waits, CUA_OUTCOME_INTERRUPTED, 0);
    }

    uint64_t now = cua_ticks();
    if (__builtin_expect(now - waits->slice_ticks > cua_waits.slice_ticks, 0)) {
        if (!now)
            return false;
        cua_timing_slice(waits);
        now = cua_ticks();
    }
    waits->frame = (uintptr_t)call;
    waits->subject = subject;
    waits->caller = (uintptr_t)call->return_address;
    waits->call = cua_call_id(call);
    __atomic_store_n(&waits->since_ticks, now, __ATOMIC_RELEASE);
    return true;
}

static void leave(CuaRingWaits *waits, uint64_t end_ticks)
{
    waits->left_ticks = end_ticks;
    __atomic_store_n(&waits->since_ticks, 0, __ATOMIC_RELEASE);
}

static void start_message(CuaWaitMessage *message, CuaRingWaits *waits, uint64_t end_ticks)
{
    memset(message, 0, offsetof(CuaWaitMessage, target.bytes));
    take_slice(waits, end_ticks, &message->slice);
    message->start_ticks = waits->since_ticks;
    message->call = waits->call;
}

static void send_message(const CuaWaitMessage *message)
{
    size_t size = offsetof(CuaWaitMessage, target.bytes) + message->target.size;
    cua_send_one(CUA_MESSAGE_WAIT, message, size);
}

static bool is_about_descriptor(CuaCallKind kind)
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

void cua_timing_cut(CuaRingWaits *waits, CuaOutcome outcome, int32_t child)
{
    uint64_t end_ticks = cua_ticks();
    CuaWaitMessage message;
    start_message(&message, waits, end_ticks);
    message.outcome = outcome;
    message.child = child;
    if (waits->call < CUA_CALL_COUNT && is_about_descriptor(cua_wrappers[waits->call].kind))
        cua_descriptor_describe((int)waits->subject, &message.target);
    send_message(&message);
    leave(waits, end_ticks);
}

static bool is_poll(CuaCallKind kind)
{
    return kind == CUA_KIND_POLL || kind == CUA_KIND_SELECT || kind == CUA_KIND_EPOLL;
}

/* Of the two descriptors of a copy, the one that is more likely to have blocked. */
static int copy_descriptor(const CuaCall *call, uint64_t now_ticks, bool *writing)
{
    int argument = cua_wrappers[cua_call_id(call)].argument;
    bool first_is_output = argument == 1;
    int first = (int)call->arguments[0];
    bool use_first = cua_descriptor_category(first, first_is_output, now_ticks) != CUA_FILE;
    *writing = use_first == first_is_output;
    return use_first ? first : (int)call->arguments[argument];
}

/* The descriptor whose type gives the call its category, or -1. */
static int deciding_descriptor(const CuaCall *call, int result, uint64_t now_ticks, bool *writing)
{
    CuaCallKind kind = cua_call_kind(call);
    *writing = kind == CUA_KIND_WRITE;
    if (kind == CUA_KIND_READ || kind == CUA_KIND_WRITE || kind == CUA_KIND_DESCRIPTOR)
        return (int)call->arguments[0];
    if (kind == CUA_KIND_COPY)
        return copy_descriptor(call, now_ticks, writing);
    return is_poll(kind) && result > 0 ? cua_polls_ready(call, writing) : -1;
}

static CuaOutcome outcome_of(const CuaCall *call, int result)
{
    CuaCallKind kind = cua_call_kind(call);
    if (is_poll(kind) && result <= 0)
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

static void describe_host(const CuaCall *call, CuaTarget *target)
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

static void describe_name(const CuaCall *call, const char *name, int result, CuaTarget *target)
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

static void describe(const CuaCall *call, int result, uint64_t subject, const CuaSelected *selected,
                     CuaWaitMessage *message)
{
    CuaTarget *target = &message->target;
    CuaCallKind kind = cua_call_kind(call);
    bool writing;
    int fd = deciding_descriptor(call, result, message->slice.ticks, &writing);
    if (is_poll(kind) && result == 0)
        fd = cua_polls_connection(call, selected);
    else if (is_about_descriptor(kind))
        fd = (int)subject;

    if (fd >= 0) {
        cua_descriptor_describe(fd, target);
        target->writing = writing;
        if (target->category == CUA_LOCK)
            message->thread = waker_of(EVENT_DESCRIPTORS);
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

static __attribute__((noinline)) void send_wait(const CuaCall *call, CuaRingWaits *waits,
                                                int result, uint64_t end_ticks,
                                                const CuaSelected *selected)
{
    CuaWaitMessage message;
    start_message(&message, waits, end_ticks);
    message.outcome = outcome_of(call, result);
    message.child = cua_polled_child;
    cua_polled_child = 0;
    if (end_ticks - message.start_ticks >= cua_waits.threshold_ticks) {
        describe(call, result, waits->subject, selected, &message);
        cua_place_send(call);
    }
    send_message(&message);
}

/* Waits for a child are sent however short, so that the analysis can follow them into it. */
static bool waited_for_child(const CuaCall *call, int result)
{
    CuaCallKind kind = cua_call_kind(call);
    if (cua_kind_category(kind) == CUA_CHILD)
        return true;
    return cua_polled_child && (kind == CUA_KIND_SIGNAL || (is_poll(kind) && result < 0));
}

static void add_to_sums(const CuaCall *call, CuaRingWaits *waits, int result, uint64_t end_ticks)
{
    CuaCallKind kind = cua_call_kind(call);
    CuaCategory category = cua_kind_category(kind);
    bool writing;
    int fd = deciding_descriptor(call, result, end_ticks, &writing);
    if (fd >= 0)
        category = cua_descriptor_category(fd, writing, end_ticks);
    else if (category == CUA_SLEEP && cua_polled_child > 0)
        category = CUA_CHILD;
    if (category == CUA_CPU)
        return;

    waits->sums.ticks[category] += end_ticks - waits->since_ticks;
    waits->sums.counts[category]++;
    if (cua_guest.flags & CUA_GUEST_CALLS) {
        CuaShortWaitMessage message = {waits->since_ticks, end_ticks, category};
        cua_send_one(CUA_MESSAGE_SHORT_WAIT, &message, sizeof message);
    }
}

static bool is_sign_of_work(const CuaCall *call)
{
    CuaCallKind kind = cua_call_kind(call);
    int fd = (int)call->arguments[0];
    return kind == CUA_KIND_ACCEPT || (kind == CUA_KIND_READ && fd == 0) ||
           (kind == CUA_KIND_WRITE && (fd == 1 || fd == 2));
}

/* A write of one word may be to an eventfd, by which a pool of threads wakes an event loop. */
static void note_write(const CuaCall *call)
{
    if (cua_call_id(call) == CUA_CALL_write && call->arguments[2] == sizeof(uint64_t))
        cua_timing_wake(EVENT_DESCRIPTORS);
}

static void count_bytes(CuaCallKind kind, long result)
{
    /* Only a short, single-threaded process needs these; threads would fight over the line. */
    if (cua_waits.threaded || result <= 0)
        return;
    if (kind == CUA_KIND_READ || kind == CUA_KIND_COPY)
        cua_waits.read_bytes += result;
    if (kind == CUA_KIND_WRITE || kind == CUA_KIND_COPY)
        cua_waits.written_bytes += result;
}

static uint64_t subject_of(const CuaCall *call)
{
    const CuaWrapper *row = &cua_wrappers[cua_call_id(call)];
    if (row->kind == CUA_KIND_JOIN)
        return tid_of_thread(call->arguments[0]);
    return call->arguments[row->kind == CUA_KIND_PATH ? row->argument : 0];
}

long cua_timing_call(const CuaCall *call, CuaRingWaits *waits)
{
    CuaCallKind kind = cua_call_kind(call);
    CuaSelected selected;
    if (cua_waits.before_work && is_sign_of_work(call))
        cua_life_work();
    if (kind == CUA_KIND_SELECT)
        cua_polls_save(call, &selected);
    if (kind == CUA_KIND_WRITE && cua_waits.threaded)
        note_write(call);
    if (!cua_timing_begin(call, waits, subject_of(call)))
        return cua_wrap_forward(call);

    long result = cua_wrap_forward(call);
    uint64_t end_ticks = cua_ticks();
    count_bytes(kind, result);

    /* A signal handler may have forked, or have ended the call for us. */
    if (cua_thread_waits() != waits || waits->frame != (uintptr_t)call || !waits->since_ticks)
        return result;
    int64_t ticks = (int64_t)(end_ticks - waits->since_ticks);
    if (ticks >= (int64_t)cua_waits.floor_ticks) {
        if (ticks >= (int64_t)cua_waits.threshold_ticks || waited_for_child(call, (int)result))
            send_wait(call, waits, (int)result, end_ticks, &selected);
        else
            add_to_sums(call, waits, (int)result, end_ticks);
    }
    leave(waits, end_ticks);
    return result;
}
