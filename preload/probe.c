/* The stub's slow paths: the first call from a site or a thread, a full ring, and the probes that
 * the tracer sets for its own purposes. */
#include <link.h>

#include "format/x86_64/gate.h"
#include "format/x86_64/jump.h"
#include "preload/ask.h"
#include "preload/clock.h"
#include "preload/image.h"
#include "preload/ring.h"
#include "preload/sites.h"
#include "preload/thread.h"

enum {
    /* The cost of a probe changes with the clock rate and with the load on the core's twin, so a
     * busy thread measures it anew after this many bytes of slots. That adds a thousandth. */
    CALIBRATION_PERIOD_BYTES = 1536 << 10,
    SLOTS_PER_CALL_WITH_DETAILS = 12,
    /* The first process shows what a probe costs before any is set. */
    FIRST_BURSTS = 7,
};

static __attribute__((noinline)) void calibrate(void)
{
    cua_ring_reserve(CUA_CALIBRATION_CALLS * SLOTS_PER_CALL_WITH_DETAILS);
    cua_thread.leased_bytes = 0;
    for (int i = 0; i < CUA_CALIBRATION_CALLS; i++)
        cua_probed_nothing();
}

static void calibrate_if_due(void)
{
    if (cua_thread.leased_bytes >= CALIBRATION_PERIOD_BYTES)
        calibrate();
}

void cua_probes_start(void)
{
    for (int i = 0; cua_image.image == 1 && i < FIRST_BURSTS; i++)
        calibrate();
    cua_ask(CUA_ASK_SYNC, (uintptr_t)cua_stub, true);
}

/* A function that reads its return address has been jumped to by one that we time. */
static bool must_unhook(const CuaGuestSite *site)
{
    return site->gate_word >> CUA_ROLE_SHIFT == CUA_ROLE_COUNTED &&
           cua_is_thunk(site->return_address);
}

static void announce(CuaGuestSite *site, uint32_t epoch)
{
    uint32_t role = site->gate_word >> CUA_ROLE_SHIFT;
    bool is_counted = cua_slot_kind(site->meta) == CUA_SLOT_COUNT;
    CuaSiteMessage message = {cua_slot_site(site->meta), site->gate_word, site->caller,
                              role == CUA_ROLE_TIMED && is_counted};
    cua_send(CUA_MESSAGE_SITE, &(CuaPart){&message, sizeof message}, 1);
    __atomic_store_n(&site->announced_epoch, epoch, __ATOMIC_RELEASE);
    /* The stub cannot tell apart the callers of a wrapper, read a jmp_buf or remove a thunk. */
    if (role != CUA_ROLE_MARK && !must_unhook(site) &&
        site->caller == cua_real_return(site->return_address))
        __atomic_store_n(&site->epoch, epoch, __ATOMIC_RELEASE);
}

/* A program that names _r_debug has a stale copy of it, so we go by DT_DEBUG. With dlmopen, each
 * namespace has one of its own, chained from version 2 on. */
static bool loader_is_consistent(void)
{
    const ElfW(Dyn) *entry = _r_debug.r_map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != DT_DEBUG)
        entry++;
    const struct r_debug_extended *debug = (const void *)entry->d_un.d_ptr;
    for (; debug; debug = debug->base.r_version >= 2 ? debug->r_next : NULL)
        if (debug->base.r_state != RT_CONSISTENT)
            return false;
    return true;
}

/* Resolvers have no side effects, so one more call does no harm. */
static void report_resolver(CuaGuestSite *site)
{
    if (!site->announced_epoch || site->announced_epoch != cua_wiped.epoch) {
        cua_ask(CUA_ASK_RESOLVED, site->gate_word, ((uint64_t(*)(void))site->body)());
        site->announced_epoch = cua_wiped.epoch;
    }
}

static void mark_jump(const char *jump_buffer)
{
    uint64_t target =
        cua_jump_stack(*(const uint64_t *)(jump_buffer + CUA_JUMP_STACK_OFFSET),
                       *(const uint64_t *)(cua_thread_pointer() + CUA_JUMP_GUARD_OFFSET));
    cua_ring_record(cua_slot_meta(CUA_SLOT_MARK, 0, target), cua_ticks(), NULL);
}

uintptr_t cua_probe_entered(uintptr_t *stack, uintptr_t body,
                            const uint64_t arguments[CUA_ARGUMENT_WORDS])
{
    if (!cua_guest.flags)
        return 0;
    uint64_t since_ticks = cua_ticks();
    if (!cua_thread_ring())
        return 0;
    uint32_t gate_word;
    __builtin_memcpy(&gate_word, (const char *)body - CUA_GATE_WORD_DISTANCE, sizeof gate_word);
    if (gate_word >> CUA_ROLE_SHIFT == CUA_ROLE_LOADER) {
        if (loader_is_consistent())
            cua_ask(CUA_ASK_SYNC, (uintptr_t)cua_stub, false);
        cua_ring_record(cua_slot_meta(CUA_SLOT_MARK, 0, 0), since_ticks, NULL);
        return 0;
    }
    CuaGuestSite *site = cua_site_for(*stack, body, gate_word);
    if (!site) {
        __atomic_add_fetch(&cua_guest.shm->lost_events, 1, __ATOMIC_RELAXED);
        return 0;
    }
    if (gate_word >> CUA_ROLE_SHIFT == CUA_ROLE_RESOLVER) {
        report_resolver(site);
        return 0;
    }

    calibrate_if_due();
    uint32_t epoch = __atomic_load_n(&cua_wiped.epoch, __ATOMIC_ACQUIRE);
    if (__atomic_load_n(&site->announced_epoch, __ATOMIC_ACQUIRE) != epoch)
        announce(site, epoch);
    cua_ring_record(site->meta | cua_slot_meta(0, 0, (uintptr_t)stack), since_ticks, arguments);
    if (gate_word >> CUA_ROLE_SHIFT == CUA_ROLE_MARK)
        mark_jump((const char *)arguments[0]);
    if (must_unhook(site)) {
        *stack = cua_real_return(*stack);
        cua_probe_returned(stack, 0);
    }
    return site->thunk;
}

void cua_probe_returned(uintptr_t *stack, uint64_t result)
{
    if (!cua_guest.flags)
        return;
    uint64_t since_ticks = cua_ticks();
    calibrate_if_due();
    cua_ring_record(cua_slot_meta(CUA_SLOT_RETURN, 0, (uintptr_t)stack), since_ticks, &result);
}
