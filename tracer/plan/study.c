#include "tracer/plan/study.h"

#include <string.h>

static const char NOT_CODE[] = "not in executable code";
static const char DATA[] = "data, not code";
static const char NOT_ENTRY[] = "not entered by an ordinary call";
static const char TEXT_RELOCATIONS[] = "the file has text relocations";
static const char GO_CODE[] = "Go code, which needs --probe breakpoint";
static const char TABLE_LOOP[] = "a jump table loops to its first instruction";

/* Each thread has to teach a decoder of its own, which only so many functions repay. */
enum { TARGETS_PER_THREAD = 4096, THREADS_MAX = 4, BATCH_SIZE = 256 };

typedef struct {
    const CuaDraft *draft;
    const CuaPlanTarget *targets;
    gsize count;
    CuaEntry *entries;
    CuaPlanProbe *probes;
    gsize next; /* the first target that no thread has taken; atomic */
} Work;

/* These are jumped or returned to, or they rearrange their caller's stack. */
static gboolean is_no_function(const char *name)
{
    if (name[0] != '_' || name[1] != '_')
        return FALSE;
    return strcmp(name, "__restore_rt") == 0 || strcmp(name, "__start_context") == 0 ||
           strcmp(name, "__morestack") == 0 || strcmp(name, "__morestack_non_split") == 0 ||
           strcmp(name, "__morestack_large_model") == 0 ||
           g_str_has_prefix(name, "__x86_return_") ||
           g_str_has_prefix(name, "__x86_indirect_thunk") ||
           g_str_has_prefix(name, "__llvm_retpoline_");
}

static gboolean is_start_name(const char *name)
{
    return g_str_has_prefix(name, "_start") || g_str_has_prefix(name, "_dlstart") ||
           g_str_has_prefix(name, "_rt0_");
}

static gboolean is_entered_by_call(const CuaCode *code, const CuaUnit *unit, guint64 address)
{
    const CuaSymbol *symbol = unit->range.start == address ? unit->symbol : NULL;
    if (cua_code_is_named(code, symbol, is_no_function) ||
        cua_code_is_named(code, symbol, cua_is_cold_part))
        return FALSE;
    /* A library's entry point may be any function that happens to come first. */
    if (address == code->layout->entry_point &&
        (!symbol || cua_code_is_named(code, symbol, is_start_name)))
        return FALSE;
    return !unit->has_frame || cua_frames_is_entry(code->layout->frames, &unit->frame, address);
}

/* Returns why the function cannot be probed, or NULL. */
static const char *study(CuaCode *code, CuaPlanStyle style, CuaEntry *entry, guint64 size)
{
    CuaUnit unit;
    if (!cua_code_unit(code, entry->address, &unit))
        return NOT_CODE;
    if (code->layout->has_text_relocations)
        return TEXT_RELOCATIONS;
    if (!is_entered_by_call(code, &unit, entry->address))
        return NOT_ENTRY;
    /* Go moves its small stacks by the return addresses on them, so no stub may run there. */
    if (code->layout->has_go_code && !unit.has_frame && style == CUA_PLAN_JUMPS)
        return GO_CODE;

    CuaInstruction first;
    cua_walk_function(code, entry->address, size, &entry->walk);
    if ((entry->walk.is_data && !unit.has_frame) || !cua_code_decode(code, entry->address, &first))
        return DATA;

    entry->limit = cua_code_next_start(code, entry->address);
    entry->first =
        first.form.op == CUA_OP_MARKER && first.end < entry->limit ? first.end : entry->address;
    entry->has_landing_pads = unit.has_frame && unit.frame.has_landing_pads;
    guint first_bits = 1 | 1 << (entry->first - entry->address);
    return entry->walk.table_targets & first_bits ? TABLE_LOOP : NULL;
}

static void study_batches(Work *work, CuaCode *code)
{
    gsize first;
    while ((first = g_atomic_pointer_add(&work->next, BATCH_SIZE)) < work->count)
        for (gsize i = first; i < MIN(first + BATCH_SIZE, work->count); i++)
            if (!work->targets[i].import)
                work->probes[i].reason =
                    study(code, work->draft->style, &work->entries[i], work->targets[i].size);
}

static gpointer help(gpointer data)
{
    Work *work = data;
    g_autoptr(CuaCode) code = cua_code_new(work->draft->code->layout, TRUE);
    study_batches(work, code);
    return NULL;
}

void cua_study_targets(const CuaDraft *draft, const CuaPlanTarget *targets, gsize count,
                       CuaEntry *entries, CuaPlanProbe *probes)
{
    Work work = {draft, targets, count, entries, probes, 0};
    GThread *threads[THREADS_MAX] = {NULL};
    gsize wanted = MIN(count / TARGETS_PER_THREAD, THREADS_MAX);
    for (gsize i = 1; i < wanted && i < g_get_num_processors(); i++)
        threads[i] = g_thread_try_new("plan", help, &work, NULL);
    study_batches(&work, draft->code);
    for (gsize i = 1; i < wanted; i++)
        if (threads[i])
            g_thread_join(threads[i]);
}
