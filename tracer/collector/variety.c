/* Switches a process's gates to their straight form while it calls from more places in turn than
 * the processor's branch predictor holds, and back; see format/x86_64/gate.h. */
#include "tracer/collector/private.h"

enum {
    SAMPLE_SLOTS = 1024,
    SLOTS_BETWEEN_SAMPLES = 1 << 16,
    /* Of the 512 entries in a sample. Near this many sites in turn, both forms cost alike. */
    MANY_SITES = 384,
    /* A switch rewrites every gate, so this many samples in a row must ask for it. */
    STREAK = 4,
    SEEN_BITS = 4096,
};

static guint count_sites(const CuaSlot *slots)
{
    guint64 seen[SEEN_BITS / 64] = {0};
    for (guint i = 0; i < SAMPLE_SLOTS; i++) {
        guint64 meta = __atomic_load_n(&slots[i].meta, __ATOMIC_RELAXED);
        guint32 bit = cua_slot_site(meta) % SEEN_BITS;
        seen[bit / 64] |= (guint64)(cua_slot_kind(meta) == CUA_SLOT_ENTER) << bit % 64;
    }
    guint count = 0;
    for (guint i = 0; i < G_N_ELEMENTS(seen); i++)
        count += __builtin_popcountll(seen[i]);
    return count;
}

void cua_variety_sample(CuaFeed *feed, const CuaSlot *slots, gsize count)
{
    CuaGuestImage *image = feed->image;
    CuaVariety *variety = &image->variety;
    /* Registers would pass for sites, and cost more than a misprediction anyway. */
    if (count < SAMPLE_SLOTS || variety->slots_since_sample < SLOTS_BETWEEN_SAMPLES ||
        feed->collector->session->options.arguments || !image->process->space ||
        image->process->image != image)
        return;
    gboolean is_wide = count_sites(slots) >= MANY_SITES;
    *variety = (CuaVariety){0, is_wide, is_wide == variety->is_wide ? variety->streak + 1 : 1};
    if (variety->streak == STREAK)
        cua_space_switch_gates(image->process->space, is_wide);
}
