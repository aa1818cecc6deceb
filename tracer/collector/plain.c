/* The fast loops of draining: entries and returns that pair up, which is nearly all there is. */
#include "tracer/collector/private.h"

#include "tracer/cursor.h"

#define STACK_KEY_MASK (G_MAXUINT64 << CUA_SLOT_STACK_SHIFT)
G_STATIC_ASSERT(CUA_SLOT_STACK_SHIFT == CUA_STACK_KEY_SHIFT);

/* What the loops keep in registers. */
typedef struct {
    CuaCursor cursor;
    CuaClock clock;
    const guint32 *sites;
    const CuaSiteEntry *entries;
    guint32 site_count;
    guint64 patience_ns;
    guint64 latest_ns;
} Taker;

G_ALWAYS_INLINE static inline gboolean take_plain_return(Taker *taker, guint64 meta, guint64 ticks,
                                                         const guint64 *result)
{
    guint64 ns = cua_clock_ns(&taker->clock, ticks);
    return G_LIKELY(ns <= taker->latest_ns &&
                    ns - taker->cursor.top->start_ns <= taker->patience_ns) &&
           cua_cursor_return(&taker->cursor, meta & STACK_KEY_MASK, ns, result);
}

G_ALWAYS_INLINE static inline gboolean take_plain_entry(Taker *taker, guint64 meta, guint64 ticks)
{
    CuaCursor *cursor = &taker->cursor;
    guint64 ns = cua_clock_ns(&taker->clock, ticks), key = meta & STACK_KEY_MASK;
    guint32 kind = cua_slot_kind(meta), index = cua_slot_site(meta);
    if (G_UNLIKELY(ns > taker->latest_ns || index >= taker->site_count))
        return FALSE;
    if (G_LIKELY(kind == CUA_SLOT_ENTER))
        return cua_cursor_enter(cursor, taker->sites[index], key, ns);
    return kind == CUA_SLOT_TAIL && cursor->top->site &&
           taker->entries[index].jumper == cursor->top->site &&
           cua_cursor_enter_tail(cursor, taker->entries[index].site, key, ns);
}

G_ALWAYS_INLINE static inline const CuaSlot *take_bare(Taker *taker, const CuaSlot *slot,
                                                       const CuaSlot *end)
{
    for (; slot < end; slot++) {
        __builtin_prefetch(slot + 64);
        guint64 meta = __atomic_load_n(&slot->meta, __ATOMIC_RELAXED);
        if (!(cua_slot_kind(meta) == CUA_SLOT_RETURN
                  ? take_plain_return(taker, meta, slot->value, NULL)
                  : take_plain_entry(taker, meta, slot->value)))
            break;
    }
    return slot;
}

G_ALWAYS_INLINE static inline const CuaSlot *take_with_registers(Taker *taker, const CuaSlot *slot,
                                                                 const CuaSlot *end)
{
    while (slot < end) {
        __builtin_prefetch(slot + 64);
        __builtin_prefetch(slot + 68);
        guint32 count = cua_slot_register_count(__atomic_load_n(&slot->meta, __ATOMIC_RELAXED));
        const CuaSlot *call = slot + cua_register_slots(count);
        if (!count || call >= end)
            break;
        guint64 meta = __atomic_load_n(&call->meta, __ATOMIC_RELAXED),
                registers[CUA_ARGUMENT_COUNT];
        if (count == 1) {
            cua_slot_registers(slot, 1, registers);
            if (cua_slot_kind(meta) != CUA_SLOT_RETURN ||
                !take_plain_return(taker, meta, call->value, registers))
                break;
        } else {
            if (!take_plain_entry(taker, meta, call->value))
                break;
            cua_slot_registers(slot, CUA_ARGUMENT_COUNT, registers);
            cua_cursor_add_arguments(&taker->cursor, registers);
        }
        slot = call + 1;
    }
    return slot;
}

gsize cua_feed_take_plain(CuaFeed *feed, const CuaSlot *slots, gsize count, guint64 latest_ns,
                          guint64 patience_ns)
{
    gboolean has_registers = cua_slot_register_count(slots->meta) > 0;
    if (!has_registers && cua_slot_kind(slots->meta) > CUA_SLOT_TAIL)
        return 0;
    gsize room;
    Taker taker = {cua_cursor_open(feed->thread, &room),
                   feed->collector->session->clock,
                   (const guint32 *)feed->image->sites->data,
                   (const CuaSiteEntry *)feed->image->entries->data,
                   feed->image->sites->len,
                   patience_ns,
                   latest_ns};
    const CuaSlot *end = slots + MIN(count, room);
    end = has_registers ? take_with_registers(&taker, slots, end) : take_bare(&taker, slots, end);
    cua_cursor_close(feed->thread, taker.cursor);
    return (gsize)(end - slots);
}
