#include "preload/sites.h"

#include <elf.h>

#include "preload/image.h"
#include "preload/ring.h"
#include "preload/thread.h"
#include "preload/x86_64/stub_layout.h"

_Static_assert(offsetof(CuaGuestSite, return_address) == CUA_SITE_RETURN_ADDRESS, "see the stub");
_Static_assert(offsetof(CuaGuestSite, body) == CUA_SITE_BODY, "see the stub");
_Static_assert(offsetof(CuaGuestSite, next) == CUA_SITE_NEXT, "see the stub");
_Static_assert(offsetof(CuaGuestSite, thunk) == CUA_SITE_THUNK, "see the stub");
_Static_assert(offsetof(CuaGuestSite, meta) == CUA_SITE_META, "see the stub");
_Static_assert(offsetof(CuaGuestSite, epoch) == CUA_SITE_EPOCH, "see the stub");
_Static_assert(offsetof(CuaGuestThread, ring) == CUA_THREAD_RING, "see the stub");
_Static_assert(offsetof(CuaGuestThread, limit) == CUA_THREAD_LIMIT, "see the stub");
_Static_assert(offsetof(CuaGuestThread, epoch) == CUA_THREAD_EPOCH, "see the stub");
_Static_assert(offsetof(CuaRing, head) == 0, "see the stub");
_Static_assert(offsetof(CuaGuest, shm) == 0, "see the stub");
_Static_assert(offsetof(CuaWiped, epoch) == 0, "see the stub");

#define HIDDEN __attribute__((visibility("hidden")))
extern HIDDEN const char cua_thunks[CUA_MAX_THUNKS][CUA_THUNK_BYTES];
/* The linker's names for the bounds of our own code. */
extern HIDDEN const char __ehdr_start[], _etext[]; // NOLINT(bugprone-reserved-identifier)

CUA_SPARSE uintptr_t cua_thunk_returns[CUA_MAX_THUNKS];
CUA_SPARSE CuaGuestSite *cua_site_buckets[CUA_SITE_BUCKETS];

CUA_SPARSE CuaGuestSite cua_sites[CUA_MAX_SITES];
static uint32_t site_count, thunk_count;

bool cua_is_thunk(uintptr_t address)
{
    return address - (uintptr_t)cua_thunks < sizeof cua_thunks;
}

uintptr_t cua_real_return(uintptr_t address)
{
    if (!cua_is_thunk(address))
        return address;
    return cua_thunk_returns[(address - (uintptr_t)cua_thunks) / CUA_THUNK_BYTES];
}

static bool take_index(uint32_t *count, uint32_t limit, uint32_t *index)
{
    if (__atomic_load_n(count, __ATOMIC_RELAXED) >= limit)
        return false;
    *index = __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
    return *index < limit;
}

static uintptr_t caller_behind(uintptr_t return_address)
{
    uintptr_t caller = cua_real_return(return_address);
    bool is_ours = caller >= (uintptr_t)__ehdr_start && caller < (uintptr_t)_etext;
    return is_ours && cua_wrapper_caller ? cua_real_return((uintptr_t)cua_wrapper_caller) : caller;
}

static uint32_t choose_kind(CuaGuestSite *site)
{
    uint32_t role = site->gate_word >> CUA_ROLE_SHIFT, thunk;
    if (role != CUA_ROLE_TIMED)
        return CUA_SLOT_COUNT;
    if (cua_is_thunk(site->return_address))
        return CUA_SLOT_TAIL;
    if (!take_index(&thunk_count, CUA_MAX_THUNKS, &thunk))
        return CUA_SLOT_COUNT;
    cua_thunk_returns[thunk] = site->return_address;
    site->thunk = (uintptr_t)cua_thunks[thunk];
    return CUA_SLOT_ENTER;
}

CuaGuestSite *cua_site_for(uintptr_t return_address, uintptr_t body, uint32_t gate_word)
{
    uint32_t hash = (uint32_t)(body + 8 * return_address) >> CUA_SITE_HASH_SHIFT, index;
    CuaGuestSite **bucket = &cua_site_buckets[hash % CUA_SITE_BUCKETS];
    uintptr_t caller = caller_behind(return_address);
    CuaGuestSite *site = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    for (; site; site = site->next)
        if (site->return_address == return_address && site->body == body &&
            site->gate_word == gate_word && site->caller == caller)
            return site;

    /* Two threads may both add the site; the copies then count under the same name. */
    if (!take_index(&site_count, CUA_MAX_SITES, &index))
        return NULL;
    site = &cua_sites[index];
    *site = (CuaGuestSite){.return_address = return_address,
                           .body = body,
                           .epoch = CUA_NO_EPOCH,
                           .gate_word = gate_word,
                           .caller = caller,
                           .next = *bucket};
    site->meta = (uint32_t)cua_slot_meta(choose_kind(site), index, 0);
    while (!__atomic_compare_exchange_n(bucket, &site->next, site, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
        ;
    return site;
}
