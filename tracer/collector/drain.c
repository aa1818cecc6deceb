/* Reading a ring: slots to calls, and pieces to messages. */
#include "tracer/collector/private.h"

#include <string.h>

enum {
    /* Room goes back to the writer in portions of this many slots. */
    PORTION_SLOTS = 8192,
    MAX_PARTIALS = 8,
    /* See patience_ns(). */
    HANDOVER_NS = 20000,
    QUICK_HANDOVER_NS = 500,
    FEW_THREADS = 8,
};

typedef enum { TAKEN, LATER, UNKNOWN_SITE, NONSENSE } Outcome;

typedef struct {
    guint64 until_ns;   /* later calls stay in the ring */
    guint64 greeted_ns; /* so do later messages that may name a child */
    guint64 latest_ns;  /* no true time can be later */
} Bounds;

static Outcome run(CuaFeed *feed, guint64 until_ns, guint64 greeted_ns);

static const CuaSlot *slot_at(const CuaFeed *feed, guint64 position)
{
    return (const CuaSlot *)((const char *)feed->collector->shm + (guint32)position);
}

/* Rings are drained one after another, but a coroutine may have gone to another thread and back,
 * and then this return is another call's at the same address. So before we close a call that has
 * been open for this long, the other threads catch up. That costs a look at each of them. */
static guint64 patience_ns(const CuaGuestImage *image)
{
    if (image->switches_stacks)
        return QUICK_HANDOVER_NS;
    return image->feeds->len > 1 && image->feeds->len <= FEW_THREADS ? HANDOVER_NS : G_MAXUINT64;
}

/* Returns whether any of them moved. */
static gboolean drain_siblings(CuaFeed *feed, guint64 until_ns)
{
    gboolean moved = cua_collector_accept(feed->collector, feed->image);
    for (guint i = 0; i < feed->image->feeds->len; i++) {
        CuaFeed *sibling = feed->image->feeds->pdata[i];
        guint64 before = sibling->tail;
        if (cua_feed_is_behind(sibling))
            run(sibling, until_ns, G_MAXUINT64);
        moved |= sibling->tail != before;
    }
    return moved;
}

static void take_return(CuaFeed *feed, guint64 stack, guint64 ns, const guint64 *result)
{
    if (cua_burst_returned(feed, stack, ns))
        return;
    const CuaOpenCall *call = cua_calls_open_at(feed->thread, stack);
    if (!call || ns - call->start_ns > patience_ns(feed->image))
        drain_siblings(feed, ns);
    feed->image->switches_stacks |=
        !cua_calls_is_open(feed->thread, stack) && feed->image->feeds->len > 1;
    cua_calls_return(feed->thread, stack, ns, result);
}

/* Its caller is the function that jumped, and not the one that it will return to. */
static guint32 tail_site(CuaFeed *feed, guint32 index, guint64 stack)
{
    CuaSiteEntry *entry = &g_array_index(feed->image->entries, CuaSiteEntry, index);
    const CuaOpenCall *jumper = cua_calls_open_at(feed->thread, stack);
    if (!jumper || !jumper->site || !entry->probe)
        return g_array_index(feed->image->sites, guint32, index);
    entry->jumper = jumper->site;
    entry->site =
        cua_catalog_tail_site(feed->collector->session->catalog, entry->probe, jumper->site);
    return entry->site;
}

static Outcome take_call(CuaFeed *feed, CuaSlot slot, const guint64 *details, Bounds bounds)
{
    CuaCollector *collector = feed->collector;
    guint32 kind = cua_slot_kind(slot.meta), index = cua_slot_site(slot.meta);
    guint64 stack = slot.meta >> CUA_SLOT_STACK_SHIFT;
    guint64 ns = cua_clock_ns(&collector->session->clock, slot.value);
    if (ns > bounds.latest_ns || !slot.value) /* the guest has no clock, or a wild one */
        ns = feed->thread->calls.last_ns;
    if (ns > bounds.until_ns)
        return LATER;
    const GArray *entries = feed->image->entries;

    if (kind == CUA_SLOT_RETURN)
        take_return(feed, stack, ns, details);
    else if (kind == CUA_SLOT_MARK)
        cua_calls_mark(feed->thread, stack, ns);
    else if (index >= entries->len || !g_array_index(entries, CuaSiteEntry, index).known)
        return UNKNOWN_SITE;
    else if (!g_array_index(entries, CuaSiteEntry, index).probe)
        cua_burst_entered(feed, stack, ns);
    else if (kind == CUA_SLOT_TAIL)
        cua_calls_enter(feed->thread, tail_site(feed, index, stack), stack, TRUE, ns, details);
    else if (kind == CUA_SLOT_ENTER)
        cua_calls_enter(feed->thread, g_array_index(feed->image->sites, guint32, index), stack,
                        FALSE, ns, details);
    else
        cua_calls_count(feed->thread, g_array_index(feed->image->sites, guint32, index), ns,
                        details);
    return TAKEN;
}

/* A piece of a longer message. */
static void gather(CuaFeed *feed, guint32 kind, guint64 flags, const guint8 *bytes, guint32 size)
{
    GArray *partials = feed->partials;
    if (flags & CUA_PIECE_FIRST) {
        if (partials->len == MAX_PARTIALS) /* handlers jumped out of those below */
            g_array_remove_index(partials, 0);
        g_array_append_vals(partials, &(CuaPartial){kind, g_byte_array_new()}, 1);
    }
    CuaPartial *top =
        partials->len ? &g_array_index(partials, CuaPartial, partials->len - 1) : NULL;
    if (!top || top->kind != kind)
        return;
    if (top->bytes->len < CUA_MESSAGE_MAX_BYTES)
        g_byte_array_append(top->bytes, bytes, size);
    if (!(flags & CUA_PIECE_LAST))
        return;
    g_autoptr(GByteArray) whole = g_steal_pointer(&top->bytes);
    g_array_set_size(partials, partials->len - 1);
    g_byte_array_append(whole, (const guint8 *)"", 1);
    cua_feed_message(feed, kind, whole->data, whole->len - 1);
}

/* Whether a message with this first piece could tell of a child whose own ring is still unknown. */
static gboolean is_premature(const CuaFeed *feed, guint32 kind, const guint8 *bytes, guint32 size,
                             Bounds bounds)
{
    G_STATIC_ASSERT(!offsetof(CuaWaitMessage, slice.ticks) && !offsetof(CuaReapedMessage, ticks));
    guint64 ticks;
    if ((kind != CUA_MESSAGE_WAIT && kind != CUA_MESSAGE_REAPED) || size < sizeof ticks)
        return FALSE;
    memcpy(&ticks, bytes, sizeof ticks);
    guint64 ns = cua_clock_ns(&feed->collector->session->clock, ticks);
    return ticks && ns > bounds.greeted_ns && ns <= bounds.latest_ns;
}

static Outcome take_piece(CuaFeed *feed, CuaSlot first, const CuaSlot *slots, gsize count,
                          Bounds bounds)
{
    guint32 size = first.value & CUA_PIECE_SIZE_MASK;
    if (size > CUA_PIECE_BYTES || cua_piece_slots(size) > count)
        return NONSENSE;
    _Alignas(16) guint8 bytes[CUA_PIECE_BYTES + sizeof(guint64)];
    const guint64 *words = (const guint64 *)(slots + 1);
    for (guint32 at = 0; at < size; at += 7) {
        guint64 word = *words++ >> 8;
        memcpy(bytes + at, &word, sizeof word);
    }
    bytes[size] = '\0';
    if ((first.value & CUA_PIECE_FIRST) &&
        is_premature(feed, cua_slot_site(first.meta), bytes, size, bounds))
        return LATER;
    feed->tail += (guint64)cua_piece_slots(size) * CUA_SLOT_SIZE;
    if ((first.value & CUA_PIECE_FIRST) && (first.value & CUA_PIECE_LAST))
        cua_feed_message(feed, cua_slot_site(first.meta), bytes, size);
    else
        gather(feed, cua_slot_site(first.meta), first.value, bytes, size);
    return TAKEN;
}

/* Arguments or a result, with the call that follows them. */
static Outcome take_details(CuaFeed *feed, guint32 words, const CuaSlot *slots, gsize count,
                            Bounds bounds)
{
    guint32 length = cua_register_slots(words);
    if (length >= count)
        return NONSENSE;
    guint64 details[CUA_ARGUMENT_COUNT] = {0};
    cua_slot_registers(slots, words, details);
    CuaSlot call = *(const volatile CuaSlot *)(slots + length);
    if (cua_slot_kind(call.meta) > CUA_SLOT_COUNT)
        return NONSENSE;
    Outcome outcome = take_call(feed, call, details, bounds);
    feed->tail += outcome == TAKEN ? (length + 1) * CUA_SLOT_SIZE : 0;
    return outcome;
}

static Outcome take_wrap(CuaFeed *feed, guint64 to)
{
    CuaStretch from = cua_stretch_at(feed->index, feed->tail);
    CuaStretch next = cua_stretch_at(feed->index, to);
    if (next.buffer >= (int)feed->collector->buffer_count || to != cua_next_lap(feed->tail, next))
        return NONSENSE;
    feed->tail = to;
    if (from.buffer >= 0 && from.buffer != next.buffer) {
        /* The tail must have left the buffer before its last owner can claim it anew. */
        __atomic_store_n(&feed->ring->tail, to, __ATOMIC_RELEASE);
        __atomic_store_n(&feed->collector->shm->buffer_owners[from.buffer], 0, __ATOMIC_RELEASE);
    }
    return TAKEN;
}

/* Takes one slot of any kind, with those that belong to it. */
static Outcome take_any(CuaFeed *feed, const CuaSlot *slots, gsize count, Bounds bounds)
{
    CuaSlot slot = *(const volatile CuaSlot *)slots;
    if (cua_slot_kind(slot.meta) == CUA_SLOT_WRAP)
        return take_wrap(feed, slot.value);
    if (cua_slot_register_count(slot.meta))
        return take_details(feed, cua_slot_register_count(slot.meta), slots, count, bounds);
    if (cua_slot_kind(slot.meta) == CUA_SLOT_MESSAGE)
        return take_piece(feed, slot, slots, count, bounds);
    Outcome outcome = TAKEN;
    if (cua_slot_kind(slot.meta) == CUA_SLOT_STALL) {
        guint64 stall_ns = cua_clock_span_ns(&feed->collector->session->clock, slot.value);
        cua_calls_stall(feed->thread, MIN(stall_ns, bounds.latest_ns - feed->thread->start_ns));
    } else {
        outcome = take_call(feed, slot, NULL, bounds);
    }
    feed->tail += outcome == TAKEN ? CUA_SLOT_SIZE : 0;
    return outcome;
}

/* How many slots lie between the tail and `head` or the end of the stretch. */
static gsize slots_ahead(const CuaFeed *feed, guint64 head)
{
    guint32 end = cua_stretch_at(feed->index, feed->tail).end;
    if (head >> 32 == feed->tail >> 32)
        end = MIN(end, (guint32)head);
    return end > (guint32)feed->tail ? (end - (guint32)feed->tail) / CUA_SLOT_SIZE : 0;
}

/* Drains as far as the head stands now, or to the first site that has not been announced. */
static Outcome run(CuaFeed *feed, guint64 until_ns, guint64 greeted_ns)
{
    if (feed->broken || feed->draining)
        return TAKEN;
    guint64 head = __atomic_load_n(&feed->ring->head, __ATOMIC_ACQUIRE), published = feed->tail;
    Bounds bounds = {until_ns, greeted_ns, cua_now_ns() + 1000000};
    /* The writer is never more than a few stretches ahead. */
    Outcome outcome = (head >> 32) - (feed->tail >> 32) > CUA_BUFFER_COUNT ? NONSENSE : TAKEN;
    feed->draining = TRUE;
    while (feed->tail != head && outcome == TAKEN) {
        const CuaSlot *slots = slot_at(feed, feed->tail);
        gsize count = slots_ahead(feed, head);
        cua_variety_sample(feed, slots, count);
        gsize taken = count
                          ? cua_feed_take_plain(feed, slots, count, MIN(bounds.latest_ns, until_ns),
                                                patience_ns(feed->image))
                          : 0;
        feed->tail += taken * CUA_SLOT_SIZE;
        if (!taken)
            outcome = count ? take_any(feed, slots, count, bounds) : NONSENSE;
        feed->collector->drained_slots += MAX(taken, 1);
        feed->image->variety.slots_since_sample += taken;
        if (feed->tail - published >= (guint64)PORTION_SLOTS * CUA_SLOT_SIZE)
            __atomic_store_n(&feed->ring->tail, published = feed->tail, __ATOMIC_RELEASE);
    }
    feed->draining = FALSE;
    __atomic_store_n(&feed->ring->tail, feed->tail, __ATOMIC_SEQ_CST);
    return outcome;
}

/* The program has written over its ring. Taking the ticket away makes the thread claim another. */
static void abandon(CuaFeed *feed)
{
    CuaSession *session = feed->collector->session;
    feed->broken = TRUE;
    feed->ring->ticket = 0;
    session->end.lost_events++;
    cua_session_note(
        session, CUA_NOTE_MISSING, feed->thread->process->id,
        "The program wrote over cua's shared memory, so some of its events were lost.");
}

void cua_feed_drain_greeted(CuaFeed *feed, guint64 greeted_ns)
{
    for (; feed; feed = feed->older) {
        Outcome outcome;
        /* A site is announced before its first use, but by whichever thread came to it first.
         * Siblings that only go on making calls must not keep us here. */
        guint tries = 0;
        guint64 blocked_at = 0;
        while ((outcome = run(feed, G_MAXUINT64, greeted_ns)) == UNKNOWN_SITE) {
            tries = feed->tail == blocked_at ? tries + 1 : 0;
            blocked_at = feed->tail;
            if (!drain_siblings(feed, G_MAXUINT64) || tries > 1000) {
                outcome = NONSENSE;
                break;
            }
        }
        if (outcome == NONSENSE)
            abandon(feed);
    }
}

void cua_feed_drain(CuaFeed *feed)
{
    cua_feed_drain_greeted(feed, G_MAXUINT64);
}

gboolean cua_feed_is_behind(const CuaFeed *feed)
{
    return !feed->broken && __atomic_load_n(&feed->ring->head, __ATOMIC_RELAXED) != feed->tail;
}
