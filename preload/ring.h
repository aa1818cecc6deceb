/* Appending to the thread's ring, with no lock, although a signal handler may do so too at any
 * instruction and may never return.
 *
 * A writer reads the head, then replaces each word by compare-and-swap, having checked after
 * reading its old value that the head has not moved, and at last moves the head likewise. A word
 * never gets the value that it had, so whatever a handler wrote makes the next swap fail, and the
 * interrupted writer starts again. The stub does the same for a single slot. */
#pragma once
#include "preload/guest.h"

static inline uint64_t cua_slot_meta(uint32_t kind, uint32_t site, uintptr_t stack)
{
    return kind << CUA_SLOT_KIND_SHIFT | site << CUA_SLOT_SITE_SHIFT |
           (uint64_t)stack << CUA_SLOT_STACK_SHIFT;
}

/* Waits until this many slots can be written without waiting. */
void cua_ring_reserve(uint32_t slots);

/* Appends a slot with the time. `registers` are an entry's arguments or a return's result, or NULL;
 * they go before it if the tracer wants them. The time since `since_ticks`, if long, is recorded as
 * a stall. Lets the stub write by itself, or through the next two, from then on. */
void cua_ring_record(uint64_t meta, uint64_t since_ticks, const uint64_t *registers);

/* For a stub that cannot write by itself: it has registers to add, or no counter to read. These
 * return false, with nothing recorded, wherever the stub would take its slow path. */
bool cua_ring_try_entry(uintptr_t stack, uint32_t meta, const uint64_t *arguments, uint32_t epoch);
bool cua_ring_try_return(uintptr_t stack, uint64_t result);

/* A message, sent piece by piece as it is put together. */
typedef struct {
    uint32_t kind;
    uint32_t flags;
    uint32_t size;
    uint8_t bytes[CUA_PIECE_BYTES];
} CuaMessage;

void cua_message_begin(CuaMessage *message, uint32_t kind);
void cua_message_add(CuaMessage *message, const void *bytes, size_t size);
void cua_message_end(CuaMessage *message);
