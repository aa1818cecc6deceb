/* Times a call that may block. A long one becomes a message; a short one is added to the sums. */
#include "preload/waits/wrap.h"

#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "preload/thread.h"

__thread int32_t cua_polled_child;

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

static inline __attribute__((always_inline)) bool begin(const CuaWrappedCall *call,
                                                        CuaRingWaits *waits, uint64_t subject)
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
    /* First, so that a signal handler cannot leave its own frame behind under our start. */
    waits->since_ticks = now;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    waits->frame = (uintptr_t)call;
    waits->subject = subject;
    waits->caller = (uintptr_t)call->return_address;
    waits->call = cua_call_id(call);
    return true;
}

bool cua_timing_begin(const CuaWrappedCall *call, CuaRingWaits *waits)
{
    return begin(call, waits, 0);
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

void cua_timing_cut(CuaRingWaits *waits, CuaOutcome outcome, int32_t child)
{
    uint64_t end_ticks = cua_ticks();
    CuaWaitMessage message;
    start_message(&message, waits, end_ticks);
    message.outcome = outcome;
    message.child = child;
    if (waits->call < CUA_CALL_COUNT && cua_kind_has_descriptor(cua_wrappers[waits->call].kind))
        cua_descriptor_describe((int)waits->subject, &message.target);
    send_message(&message);
    leave(waits, end_ticks);
}

static __attribute__((noinline, cold)) void send_wait(const CuaWrappedCall *call,
                                                      CuaRingWaits *waits, int result,
                                                      uint64_t end_ticks,
                                                      const CuaSelected *selected)
{
    CuaWaitMessage message;
    start_message(&message, waits, end_ticks);
    message.outcome = cua_outcome_of(call, result);
    message.child = cua_polled_child;
    cua_polled_child = 0;
    if (end_ticks - message.start_ticks >= cua_waits.threshold_ticks) {
        cua_outcome_describe(call, result, waits->subject, selected, &message);
        cua_place_send(call);
    }
    send_message(&message);
}

/* Waits for a child are sent however short, so that the analysis can follow them into it. */
static bool waited_for_child(const CuaWrappedCall *call, int result)
{
    CuaCallKind kind = cua_call_kind(call);
    if (cua_wrappers[cua_call_id(call)].category == CUA_CHILD)
        return true;
    return cua_polled_child && (kind == CUA_KIND_SIGNAL || (cua_kind_is_poll(kind) && result < 0));
}

static void add_to_sums(const CuaWrappedCall *call, CuaRingWaits *waits, int result, uint64_t ticks,
                        uint64_t end_ticks)
{
    CuaCallKind kind = cua_call_kind(call);
    enum { PROMPT_FLOORS = 50 };
    CuaCategory category = cua_wrappers[cua_call_id(call)].category;
    /* copy_file_range takes only files, so asking would be two system calls wasted. */
    bool asks = cua_kind_is_in(kind, CUA_KINDS_BY_DESCRIPTOR) &
                (cua_call_id(call) != CUA_CALL_copy_file_range);
    bool writing;
    int fd = asks ? cua_outcome_descriptor(call, result, end_ticks, &writing) : -1;
    if (fd >= 0 && ticks < PROMPT_FLOORS * cua_waits.floor_ticks && cua_descriptor_take_credit(fd))
        category = CUA_FILE;
    else if (fd >= 0)
        category = cua_descriptor_category(fd, writing, end_ticks);
    else if (cua_polled_child > 0 && category == CUA_SLEEP)
        category = CUA_CHILD;

    waits->sums.ticks[category] += ticks;
    waits->sums.counts[category]++;
    if (cua_guest.flags & CUA_GUEST_CALLS) {
        CuaShortWaitMessage message = {end_ticks - ticks, end_ticks, category};
        cua_send_one(CUA_MESSAGE_SHORT_WAIT, &message, sizeof message);
    }
}

static bool is_sign_of_work(const CuaWrappedCall *call)
{
    CuaCallKind kind = cua_call_kind(call);
    int fd = (int)call->arguments[0];
    return kind == CUA_KIND_ACCEPT || (kind == CUA_KIND_READ && fd == 0) ||
           (kind == CUA_KIND_WRITE && (fd == 1 || fd == 2));
}

static void count_bytes(CuaCallKind kind, long result)
{
    /* Only a short, single-threaded process needs these; threads would fight over the line. */
    if (cua_waits.threaded)
        return;
    uint64_t bytes = result > 0 ? result : 0;
    cua_waits.read_bytes += bytes * cua_kind_is_in(kind, CUA_KIND_BIT(READ) | CUA_KIND_BIT(COPY));
    cua_waits.written_bytes +=
        bytes * cua_kind_is_in(kind, CUA_KIND_BIT(WRITE) | CUA_KIND_BIT(COPY));
}

static uint64_t subject_of(const CuaWrappedCall *call)
{
    const CuaWrapper *row = &cua_wrappers[cua_call_id(call)];
    if (__builtin_expect(row->kind == CUA_KIND_JOIN, 0))
        return tid_of_thread(call->arguments[0]);
    return call->arguments[(size_t)(row->kind == CUA_KIND_PATH) * (uint8_t)row->argument];
}

static void prepare(const CuaWrappedCall *call, CuaSelected *selected)
{
    CuaCallKind kind = cua_call_kind(call);
    if (kind == CUA_KIND_CLOSE && !cua_spawn_in_vfork())
        cua_descriptor_forget((int)call->arguments[0]);
    if (cua_waits.before_work && is_sign_of_work(call))
        cua_life_work();
    if (kind == CUA_KIND_SELECT)
        cua_polls_save(call, selected);
    if (cua_waits.threaded && (kind == CUA_KIND_WRITE || kind == CUA_KIND_SOCKET))
        cua_outcome_note_write(call);
}

/* A system call empties the processor's return predictor, so each frame between the stub and the
 * real function costs a misprediction. This is the only one. */
CuaAction cua_timing_call(const CuaWrappedCall *call, CuaRingWaits *waits)
{
    CuaCallKind kind = cua_call_kind(call);
    CuaSelected selected;
    const uint64_t prepared = CUA_KIND_BIT(ACCEPT) | CUA_KIND_BIT(READ) | CUA_KIND_BIT(WRITE) |
                              CUA_KIND_BIT(SOCKET) | CUA_KIND_BIT(SELECT) | CUA_KIND_BIT(CLOSE);
    if (__builtin_expect(cua_kind_is_in(kind, prepared), 0))
        prepare(call, &selected);
    if (__builtin_expect(!begin(call, waits, subject_of(call)), 0))
        return (CuaAction){.result = cua_wrap_forward(call)};

    long result = cua_wrap_forward(call);
    uint64_t end_ticks = cua_ticks();
    count_bytes(kind, result);
    if (kind == CUA_KIND_PATH && (int)result > 0)
        cua_descriptor_opened((int)result);
    else if (kind == CUA_KIND_ACCEPT || kind == CUA_KIND_CONNECT)
        cua_polls_connected((int)(kind == CUA_KIND_ACCEPT ? result : call->arguments[0]));

    /* A signal handler may have forked, or have ended the call for us. */
    if (__builtin_expect(&cua_thread.ring->waits != waits || waits->frame != (uintptr_t)call ||
                             !waits->since_ticks,
                         0))
        return (CuaAction){.result = result};
    int64_t ticks = (int64_t)(end_ticks - waits->since_ticks);
    if (ticks >= (int64_t)cua_waits.floor_ticks) {
        if (ticks >= (int64_t)cua_waits.threshold_ticks || waited_for_child(call, (int)result))
            send_wait(call, waits, (int)result, end_ticks, &selected);
        else
            add_to_sums(call, waits, (int)result, ticks, end_ticks);
    }
    leave(waits, end_ticks);
    return (CuaAction){.result = result};
}
