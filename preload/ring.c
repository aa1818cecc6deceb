#include "preload/ring.h"

#include "preload/bytes.h"
#include "preload/clock.h"
#include "preload/image.h"
#include "preload/thread.h"

enum {
    /* The stub comes back here this often, for fresh pages and a look at the tracer. */
    LEASE_BYTES = 64 << 10,
    /* A thread that takes longer over a lease has no need of a large buffer. */
    IDLE_LEASE_MS = 50,
    /* Shorter delays are part of the calibrated cost. */
    STALL_TICKS = 1500,
};

typedef struct {
    CuaRing *ring;
    uint64_t start;
    volatile uint64_t *next;
    bool intact;
} Attempt;

static Attempt attempt_at(CuaRing *ring, uint64_t head)
{
    return (Attempt){ring, head, (uint64_t *)((char *)cua_guest.shm + (uint32_t)head), true};
}

/* With `toggle` of 1, the word's lowest bit is made to differ from what was there. */
static inline void put(Attempt *attempt, uint64_t word, uint64_t toggle)
{
    uint64_t old = *attempt->next;
    attempt->intact = attempt->intact &&
                      __atomic_load_n(&attempt->ring->head, __ATOMIC_RELAXED) == attempt->start &&
                      cua_replace(attempt->next, old, word | (~old & toggle));
    attempt->next++;
}

static inline __attribute__((always_inline)) void put_slot(Attempt *attempt, uint64_t meta,
                                                           uint64_t value)
{
    put(attempt, meta, 1);
    put(attempt, value, 0);
}

/* The up to seven bytes at `at`, and maybe one more. */
static inline uint64_t word_at(const uint8_t *bytes, uint32_t size, uint32_t at)
{
    uint64_t word = 0;
    if (at + 8 <= size) {
        __builtin_memcpy(&word, bytes + at, 8);
    } else if (at < size && size >= 8) {
        __builtin_memcpy(&word, bytes + size - 8, 8);
        word >>= 8 * (at + 8 - size);
    } else {
        for (uint32_t i = at; i < size; i++)
            word |= (uint64_t)bytes[i] << 8 * (i - at);
    }
    return word;
}

static void put_piece(Attempt *attempt, uint32_t kind, uint32_t flags, const uint8_t *bytes,
                      uint32_t size)
{
    Attempt own = *attempt; /* stays in registers across the swaps */
    put_slot(&own, cua_slot_meta(CUA_SLOT_MESSAGE, kind, 0), size | flags);
    for (uint32_t at = 0; at < size; at += 14) {
        put(&own, word_at(bytes, size, at) << 8, 1);
        put(&own, word_at(bytes, size, at + 7) << 8, 1);
    }
    *attempt = own;
}

static inline bool commit_to(Attempt *attempt, uint64_t head)
{
    __atomic_thread_fence(__ATOMIC_RELEASE);
    return attempt->intact && cua_replace(&attempt->ring->head, attempt->start, head);
}

static inline bool commit(Attempt *attempt)
{
    uint64_t offset = (uint64_t)((volatile char *)attempt->next - (char *)cua_guest.shm);
    return commit_to(attempt, (attempt->start >> 32) << 32 | offset);
}

static bool wrap(CuaRing *ring, uint64_t head, CuaStretch to)
{
    Attempt attempt = attempt_at(ring, head);
    put_slot(&attempt, cua_slot_meta(CUA_SLOT_WRAP, 0, 0), cua_next_lap(head, to));
    return commit_to(&attempt, cua_next_lap(head, to));
}

static bool move_to_buffer(CuaRing *ring, uint64_t head)
{
    CuaShm *shm = cua_guest.shm;
    for (uint32_t i = 0; i < shm->buffer_count && i < CUA_BUFFER_COUNT; i++) {
        uint32_t owner = __atomic_load_n(&shm->buffer_owners[i], __ATOMIC_RELAXED);
        if (owner ||
            !__atomic_compare_exchange_n(&shm->buffer_owners[i], &owner, cua_ring_index(ring) + 1,
                                         false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        if (!wrap(ring, head, cua_buffer_stretch(i)))
            __atomic_store_n(&shm->buffer_owners[i], 0, __ATOMIC_RELEASE);
        return true;
    }
    return false;
}

static void wait_for_tracer(CuaRing *ring, uint64_t tail)
{
    __atomic_store_n(&ring->stalled, 1, __ATOMIC_SEQ_CST);
    if (!cua_may_sleep(ring)) {
        for (int i = 0; i < 50; i++)
            cua_pause();
    } else if (__atomic_load_n(&ring->tail, __ATOMIC_SEQ_CST) == tail) {
        cua_tracer_wake();
        cua_sleep_on(&ring->stalled, 1);
    }
}

static void grant_lease(uint64_t head, uint32_t bytes)
{
    /* Page faults are better taken here, where they count as a stall, than in the stub. */
    if (cua_guest.flags & CUA_GUEST_CALLS && bytes == LEASE_BYTES)
        for (uint32_t at = 0; at < bytes; at += 4096)
            (void)*((volatile char *)cua_guest.shm + (uint32_t)head + at);
    cua_thread.limit = head + bytes;
    cua_thread.leased_bytes += bytes;
}

/* One step towards `size` free bytes at the head. One slot always stays free, for a wrap. */
static void make_room(CuaRing *ring, uint64_t head, uint32_t size)
{
    uint64_t tail = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);
    CuaStretch stretch = cua_stretch_at(cua_ring_index(ring), head);
    bool tail_is_here = cua_stretch_holds(stretch, tail);
    bool same_lap = tail >> 32 == head >> 32;
    uint32_t end = tail_is_here && !same_lap ? (uint32_t)tail : stretch.end;
    uint32_t room = end - (uint32_t)head - CUA_SLOT_SIZE;

    if (stretch.buffer >= 0 && tail_is_here &&
        cua_ticks() - cua_thread.limit_ticks > IDLE_LEASE_MS * cua_guest.shm->ticks_per_ms)
        wrap(ring, head, cua_ring_stretch(cua_ring_index(ring)));
    else if (room >= size)
        grant_lease(head, room < LEASE_BYTES ? room : LEASE_BYTES);
    else if (same_lap && (uint32_t)tail > stretch.begin + size)
        wrap(ring, head, stretch);
    else if (stretch.buffer >= 0 || !move_to_buffer(ring, head))
        wait_for_tracer(ring, tail);
    cua_thread.limit_ticks = cua_ticks();
}

/* Returns false if there is no ring to write to. */
static bool begin(Attempt *attempt, uint32_t slots)
{
    uint32_t size = slots * CUA_SLOT_SIZE;
    for (CuaRing *ring; (ring = cua_thread_ring());) {
        uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_RELAXED);
        if (head + size <= cua_thread.limit) {
            *attempt = attempt_at(ring, head);
            return true;
        }
        if (cua_tracer_lives())
            make_room(ring, head, size);
    }
    return false;
}

void cua_ring_reserve(uint32_t slots)
{
    Attempt attempt;
    begin(&attempt, slots);
}

static inline __attribute__((always_inline)) void put_words(Attempt *attempt, uint32_t kind,
                                                            const uint64_t *words, uint32_t count)
{
    uint64_t lowest_bits = 0;
#pragma GCC unroll 6
    for (uint32_t i = 0; i < count; i++)
        lowest_bits |= (words[i] & 1) << i;
    __builtin_prefetch((const char *)attempt->next + 1024, 1);
    __builtin_prefetch((const char *)attempt->next + 1024 + 64, 1);
    put(attempt, cua_slot_meta(CUA_SLOT_MESSAGE, kind, lowest_bits), 1);
#pragma GCC unroll 6
    for (uint32_t i = 0; i < count; i++)
        put(attempt, words[i] & ~1UL, 1);
    attempt->next += 1 - count % 2;
}

static inline __attribute__((always_inline)) void put_registers(Attempt *attempt, bool of_return,
                                                                const uint64_t *registers)
{
    if (!(cua_guest.flags & CUA_GUEST_ARGUMENTS))
        return;
    if (of_return)
        put_words(attempt, CUA_MESSAGE_RESULT, registers, 1);
    else
        put_words(attempt, CUA_MESSAGE_ARGUMENTS, registers, CUA_ARGUMENT_WORDS);
}

/* The most that an entry or a return takes. */
static uint32_t record_slots(void)
{
    return 1 + cua_register_slots(CUA_ARGUMENT_WORDS);
}

void cua_ring_record(uint64_t meta, uint64_t since_ticks, const uint64_t *registers)
{
    uint32_t epoch = __atomic_load_n(&cua_wiped.epoch, __ATOMIC_ACQUIRE);
    Attempt attempt;
    do {
        if (!begin(&attempt, 1 + record_slots()))
            return;
        uint64_t now = cua_ticks();
        if (now > since_ticks + STALL_TICKS)
            put_slot(&attempt, cua_slot_meta(CUA_SLOT_STALL, 0, 0), now - since_ticks);
        if (registers)
            put_registers(&attempt, cua_slot_kind(meta) == CUA_SLOT_RETURN, registers);
        put_slot(&attempt, meta, now);
        since_ticks = now;
    } while (!commit(&attempt));

    if (epoch && cua_clock_is_counter && !(cua_guest.flags & CUA_GUEST_ARGUMENTS))
        cua_thread.epoch = epoch;
    else if (epoch)
        cua_thread.helped_epoch = epoch;
}

static inline __attribute__((always_inline)) bool
try_record(uint64_t meta, bool is_return, const uint64_t *registers, uint32_t epoch)
{
    if (cua_thread.helped_epoch != epoch)
        return false;
    CuaRing *ring = cua_thread.ring;
    uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_RELAXED);
    if (head + (uint64_t)record_slots() * CUA_SLOT_SIZE > cua_thread.limit)
        return false;
    Attempt attempt = attempt_at(ring, head);
    uint64_t now = cua_ticks();
    put_registers(&attempt, is_return, registers);
    put_slot(&attempt, meta, now);
    return commit(&attempt);
}

bool cua_ring_try_entry(uintptr_t stack, uint32_t meta, const uint64_t *arguments, uint32_t epoch)
{
    return try_record(meta | cua_slot_meta(0, 0, stack), false, arguments, epoch);
}

bool cua_ring_try_return(uintptr_t stack, uint64_t result)
{
    return try_record(cua_slot_meta(CUA_SLOT_RETURN, 0, stack), true, &result,
                      __atomic_load_n(&cua_wiped.epoch, __ATOMIC_ACQUIRE));
}

static void send_piece(CuaMessage *message, uint32_t last)
{
    Attempt attempt;
    while (begin(&attempt, cua_piece_slots(message->size))) {
        put_piece(&attempt, message->kind, message->flags | last, message->bytes, message->size);
        if (commit(&attempt))
            break;
    }
    message->flags = message->size = 0;
}

void cua_message_begin(CuaMessage *message, uint32_t kind)
{
    message->kind = kind;
    message->flags = CUA_PIECE_FIRST;
    message->size = 0;
}

void cua_message_add(CuaMessage *message, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (message->size == CUA_PIECE_BYTES)
            send_piece(message, 0);
        size_t part = CUA_PIECE_BYTES - message->size;
        if (part > size - done)
            part = size - done;
        memcpy(message->bytes + message->size, (const char *)bytes + done, part);
        message->size += part;
        done += part;
    }
}

void cua_message_end(CuaMessage *message)
{
    send_piece(message, CUA_PIECE_LAST);
}

void cua_send(uint32_t kind, const CuaPart *parts, size_t count)
{
    CuaMessage message;
    cua_message_begin(&message, kind);
    for (size_t i = 0; i < count; i++)
        cua_message_add(&message, parts[i].bytes, parts[i].size);
    cua_message_end(&message);
}
