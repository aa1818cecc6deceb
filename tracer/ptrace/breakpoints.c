#include "tracer/ptrace/breakpoints.h"

#include "tracer/plan/relocate.h"
#include "tracer/ptrace/machine.h"

enum {
    SCRATCH_BYTES = 4 << 20,
    /* Half of what an instruction reaches; the rest is for the data of the module. */
    SCRATCH_REACH = 1 << 30,
    MISSES_PER_CHECK = 64,
};

typedef struct {
    guint64 address;
    gsize used;
} Scratch;

typedef struct {
    guint64 start;
    guint64 end;
} Span;

struct CuaBreakpoints {
    CuaSpace *space;
    GHashTable *by_address;
    GHashTable *pending; /* CuaPendingCall by stack */
    GArray *scratches;
    GArray *code; /* Span: private, executable mappings of files, by address */
};

CuaBreakpoints *cua_breakpoints_new(CuaSpace *space)
{
    CuaBreakpoints *breakpoints = g_new(CuaBreakpoints, 1);
    *breakpoints = (CuaBreakpoints){
        .space = space,
        .by_address = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .pending = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .scratches = g_array_new(FALSE, FALSE, sizeof(Scratch)),
        .code = g_array_new(FALSE, FALSE, sizeof(Span)),
    };
    return breakpoints;
}

CuaBreakpoints *cua_breakpoints_fork(const CuaBreakpoints *breakpoints, CuaSpace *space)
{
    CuaBreakpoints *child = cua_breakpoints_new(space);
    g_array_append_vals(child->scratches, breakpoints->scratches->data,
                        breakpoints->scratches->len);
    g_array_append_vals(child->code, breakpoints->code->data, breakpoints->code->len);
    GHashTableIter each;
    g_hash_table_iter_init(&each, breakpoints->by_address);
    for (void *address, *value; g_hash_table_iter_next(&each, &address, &value);) {
        CuaBreakpoint *copy = g_memdup2(value, sizeof *copy);
        /* For other threads we may have written more after the fork, and before it was reported. */
        copy->ready = FALSE;
        copy->armed = TRUE;
        copy->open_calls = 0;
        g_hash_table_insert(child->by_address, address, copy);
    }
    return child;
}

void cua_breakpoints_free(CuaBreakpoints *breakpoints)
{
    g_hash_table_unref(breakpoints->by_address);
    g_hash_table_unref(breakpoints->pending);
    g_array_unref(breakpoints->scratches);
    g_array_unref(breakpoints->code);
    g_free(breakpoints);
}

void cua_breakpoints_rebind(CuaBreakpoints *breakpoints, CuaSpace *space)
{
    breakpoints->space = space;
}

static Scratch *scratch_near(const CuaBreakpoints *breakpoints, guint64 low, guint64 high)
{
    for (guint i = 0; i < breakpoints->scratches->len; i++) {
        Scratch *scratch = &g_array_index(breakpoints->scratches, Scratch, i);
        guint64 span = MAX(high, scratch->address + SCRATCH_BYTES) - MIN(low, scratch->address);
        if (span <= SCRATCH_REACH + SCRATCH_BYTES &&
            scratch->used + CUA_RELOCATED_MAX <= SCRATCH_BYTES)
            return scratch;
    }
    return NULL;
}

void cua_breakpoints_survey(CuaBreakpoints *breakpoints, CuaMaps *maps, CuaDriver *driver)
{
    g_array_set_size(breakpoints->code, 0);
    for (gsize i = 0; i < maps->count; i++) {
        const CuaMapping *mapping = &maps->items[i];
        if (mapping->executable && !mapping->shared && mapping->inode)
            g_array_append_val(breakpoints->code, ((Span){mapping->start, mapping->end}));
    }
    for (guint i = 0; i < breakpoints->code->len; i++) {
        Span span = g_array_index(breakpoints->code, Span, i);
        if (scratch_near(breakpoints, span.start, span.end))
            continue;
        Scratch scratch = {
            .address = cua_maps_take_gap(maps, span.start, span.end, SCRATCH_BYTES, SCRATCH_REACH)};
        if (scratch.address && driver->map(driver, scratch.address, SCRATCH_BYTES))
            g_array_append_val(breakpoints->scratches, scratch);
    }
}

static gboolean has_gone(void *address G_GNUC_UNUSED, void *value, void *space)
{
    const CuaBreakpoint *breakpoint = value;
    guint64 bias = 0;
    return cua_space_file_at(space, breakpoint->address, &bias) != breakpoint->file ||
           bias != breakpoint->bias;
}

static gboolean caller_has_gone(void *stack G_GNUC_UNUSED, void *call, void *space)
{
    return has_gone(NULL, ((CuaPendingCall *)call)->breakpoint, space);
}

void cua_breakpoints_forget_gone(CuaBreakpoints *breakpoints)
{
    g_hash_table_foreach_remove(breakpoints->pending, caller_has_gone, breakpoints->space);
    g_hash_table_foreach_remove(breakpoints->by_address, has_gone, breakpoints->space);
}

CuaBreakpoint *cua_breakpoints_find(const CuaBreakpoints *breakpoints, guint64 address)
{
    return g_hash_table_lookup(breakpoints->by_address, GSIZE_TO_POINTER(address));
}

/* NULL unless `address` is in a module. */
static CuaBreakpoint *add(CuaBreakpoints *breakpoints, guint64 address)
{
    CuaBreakpoint fresh = {.address = address};
    fresh.file = cua_space_file_at(breakpoints->space, address, &fresh.bias);
    if (!fresh.file || !cua_space_read(breakpoints->space, address, &fresh.original, 1))
        return NULL;
    CuaHit hit;
    fresh.is_probe = cua_space_hit(breakpoints->space, address, &hit);
    CuaBreakpoint *breakpoint = g_memdup2(&fresh, sizeof fresh);
    g_hash_table_insert(breakpoints->by_address, GSIZE_TO_POINTER(address), breakpoint);
    return breakpoint;
}

/* Leaves alone a byte that somebody else has changed. Returns whether it is `to` now. */
static gboolean swap_byte(CuaSpace *space, guint64 address, guint8 from, guint8 to)
{
    guint8 present;
    if (!cua_space_read(space, address, &present, 1))
        return FALSE;
    return present == to || (present == from && cua_space_write(space, address, &to, 1));
}

static void arm(CuaBreakpoints *breakpoints, CuaBreakpoint *breakpoint)
{
    breakpoint->armed =
        swap_byte(breakpoints->space, breakpoint->address, breakpoint->original, CUA_TRAP_BYTE);
}

static void disarm(CuaBreakpoints *breakpoints, CuaBreakpoint *breakpoint)
{
    CuaHit hit;
    if (breakpoint->armed && !cua_space_hit(breakpoints->space, breakpoint->address, &hit))
        swap_byte(breakpoints->space, breakpoint->address, CUA_TRAP_BYTE, breakpoint->original);
    breakpoint->armed = FALSE;
}

void cua_breakpoints_watch(CuaBreakpoints *breakpoints, guint64 address, guint32 syscall)
{
    CuaBreakpoint *breakpoint = cua_breakpoints_find(breakpoints, address);
    if (breakpoint || !(breakpoint = add(breakpoints, address)))
        return;
    /* A probe may have taken the place. */
    gsize size;
    const guint8 *in_file =
        cua_elf_bytes_at(breakpoint->file->elf, address - breakpoint->bias, &size);
    guint8 present[1 + sizeof syscall];
    if (!in_file || size < sizeof present ||
        !cua_space_read(breakpoints->space, address, present, sizeof present) ||
        memcmp(present, in_file, sizeof present) != 0)
        return;
    breakpoint->syscall = syscall;
    arm(breakpoints, breakpoint);
}

static int compare_span(const void *address, const void *item)
{
    const Span *span = item;
    return *(const guint64 *)address < span->start ? -1 : *(const guint64 *)address >= span->end;
}

static const Span *code_at(const CuaBreakpoints *breakpoints, guint64 address)
{
    const GArray *code = breakpoints->code;
    return code->len ? bsearch(&address, code->data, code->len, sizeof(Span), compare_span) : NULL;
}

/* What a function finds on top of its stack is no return address if it was entered by a jump. The
 * file's bytes are asked, since the call itself may be under an int3. */
static gboolean is_return_place(const CuaBreakpoint *breakpoint)
{
    gsize size;
    const guint8 *before = cua_elf_bytes_at(
        breakpoint->file->elf, breakpoint->address - breakpoint->bias - CUA_CALL_SIZE_MAX, &size);
    return before && size > CUA_CALL_SIZE_MAX &&
           cua_opcodes_is_return_place(before + CUA_CALL_SIZE_MAX, size - CUA_CALL_SIZE_MAX);
}

static gboolean displace(CuaBreakpoints *breakpoints, CuaBreakpoint *breakpoint)
{
    guint64 address = breakpoint->address;
    const Span *span = code_at(breakpoints, address);
    Scratch *scratch = scratch_near(breakpoints, address, address);
    if (!span || !scratch || !is_return_place(breakpoint))
        return FALSE;
    guint8 code[CUA_INSTRUCTION_MAX], moved[CUA_RELOCATED_MAX];
    gsize size = MIN(sizeof code, span->end - address);
    if (!cua_space_read(breakpoints->space, address, code, size))
        return FALSE;
    code[0] = breakpoint->original;

    guint64 resume = breakpoint->resume ? breakpoint->resume : scratch->address + scratch->used;
    gsize moved_size = cua_relocate_one(code, size, address, resume, moved);
    if (!moved_size || !cua_space_write(breakpoints->space, resume, moved, moved_size))
        return FALSE;
    if (!breakpoint->resume)
        scratch->used += moved_size;
    breakpoint->resume = resume;
    return TRUE;
}

static CuaBreakpoint *set_at_return(CuaBreakpoints *breakpoints, guint64 address)
{
    CuaBreakpoint *breakpoint = cua_breakpoints_find(breakpoints, address);
    if (!breakpoint && code_at(breakpoints, address))
        breakpoint = add(breakpoints, address);
    if (!breakpoint || breakpoint->refused)
        return NULL;
    if (breakpoint->is_probe || (breakpoint->ready && breakpoint->armed))
        return breakpoint;
    breakpoint->ready =
        breakpoint->ready || breakpoint->syscall || displace(breakpoints, breakpoint);
    if (breakpoint->ready)
        arm(breakpoints, breakpoint);
    breakpoint->refused = !breakpoint->ready || !breakpoint->armed;
    return breakpoint->refused ? NULL : breakpoint;
}

const CuaPendingCall *cua_breakpoints_pending(const CuaBreakpoints *breakpoints, guint64 stack)
{
    return g_hash_table_lookup(breakpoints->pending, GSIZE_TO_POINTER(stack));
}

gboolean cua_breakpoints_expect(CuaBreakpoints *breakpoints, guint64 stack, guint64 return_address,
                                const CuaProbe *probe)
{
    CuaBreakpoint *breakpoint = set_at_return(breakpoints, return_address);
    if (!breakpoint)
        return FALSE;
    const CuaPendingCall *earlier = cua_breakpoints_pending(breakpoints, stack);
    if (earlier)
        earlier->breakpoint->open_calls--;
    breakpoint->open_calls++;
    CuaPendingCall call = {stack, breakpoint, probe};
    g_hash_table_insert(breakpoints->pending, GSIZE_TO_POINTER(stack),
                        g_memdup2(&call, sizeof call));
    return TRUE;
}

/* A call that longjmp abandoned shows by its return address having been overwritten. */
static void drop_abandoned(CuaBreakpoints *breakpoints, CuaBreakpoint *breakpoint)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, breakpoints->pending);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const CuaPendingCall *call = value;
        guint64 stored = 0;
        if (call->breakpoint != breakpoint)
            continue;
        cua_space_read(breakpoints->space, call->stack, &stored, sizeof stored);
        if (stored != breakpoint->address) {
            breakpoint->open_calls--;
            g_hash_table_iter_remove(&each);
        }
    }
}

gboolean cua_breakpoints_returned(CuaBreakpoints *breakpoints, CuaBreakpoint *breakpoint,
                                  guint64 stack)
{
    const CuaPendingCall *call = cua_breakpoints_pending(breakpoints, stack);
    if (call && call->breakpoint == breakpoint) {
        breakpoint->open_calls--;
        breakpoint->misses = 0;
        g_hash_table_remove(breakpoints->pending, GSIZE_TO_POINTER(stack));
        return TRUE;
    }
    if (breakpoint->syscall)
        return FALSE;
    if (++breakpoint->misses % MISSES_PER_CHECK == 0)
        drop_abandoned(breakpoints, breakpoint);
    if (breakpoint->open_calls == 0)
        disarm(breakpoints, breakpoint);
    return FALSE;
}

void cua_breakpoints_restore(CuaBreakpoints *breakpoints)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, breakpoints->by_address);
    for (void *breakpoint; g_hash_table_iter_next(&each, NULL, &breakpoint);)
        disarm(breakpoints, breakpoint);
}

void cua_breakpoints_each_area(const CuaBreakpoints *breakpoints,
                               void (*each)(guint64 address, gsize size, void *data), void *data)
{
    for (guint i = 0; i < breakpoints->scratches->len; i++)
        each(g_array_index(breakpoints->scratches, Scratch, i).address, SCRATCH_BYTES, data);
}
