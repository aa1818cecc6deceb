/* The call stack and the site of a wait, from the guest's snapshot or from a blocked thread. */
#include "tracer/waits/state.h"

#include <string.h>

#include "tracer/collector.h"
#include "tracer/proc.h"
#include "tracer/unwind.h"

enum { DEPTH = 32, OUTSIDE_STACK_BYTES = 32 << 10 };
/* How long the maps of a process are trusted to be complete. */
#define MAPS_NS (100 * CUA_MS)

typedef struct {
    CuaStackSource source;
    CuaProcessState *owner;
    guint64 start;
    const guint8 *bytes;
    gsize size;
    const CuaStackRepair *repairs;
    gsize repair_count;
} Snapshot;

static gboolean read_word(CuaStackSource *source, guint64 address, guint64 *word)
{
    const Snapshot *snapshot = (const Snapshot *)source;
    guint64 offset = address - snapshot->start;
    if (offset >= snapshot->size || snapshot->size - offset < sizeof *word)
        return FALSE;
    memcpy(word, snapshot->bytes + offset, sizeof *word);
    for (gsize i = 0; i < snapshot->repair_count; i++)
        if (snapshot->repairs[i].offset == offset)
            *word = snapshot->repairs[i].word;
    return TRUE;
}

static guint64 bias_of(CuaFile *file, const CuaMapping *mapping)
{
    gsize count;
    const Elf64_Phdr *segments = cua_elf_segments(file->elf, &count);
    for (gsize i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD)
            return mapping->file_start - (segments[i].p_vaddr - segments[i].p_offset);
    return mapping->file_start;
}

static CuaFile *mapped_file_at(CuaProcessState *owner, guint64 address, guint64 *bias)
{
    const CuaMapping *mapping = owner->maps ? cua_maps_find(owner->maps, address) : NULL;
    guint64 now_ns = cua_now_ns();
    if (!mapping && (!owner->maps || now_ns - owner->maps_ns > MAPS_NS)) {
        g_clear_pointer(&owner->maps, cua_maps_free);
        owner->maps = cua_maps_read(owner->process->pid);
        owner->maps_ns = now_ns;
        mapping = owner->maps ? cua_maps_find(owner->maps, address) : NULL;
    }
    if (!mapping || !mapping->executable || *mapping->path != '/')
        return NULL;
    CuaFile *file =
        cua_catalog_file_mapped(owner->waits->session->catalog, owner->process->pid, mapping);
    if (file)
        *bias = bias_of(file, mapping);
    return file;
}

static CuaFile *file_at(CuaStackSource *source, guint64 address, guint64 *bias)
{
    CuaProcessState *owner = ((const Snapshot *)source)->owner;
    return owner->libraries ? cua_libraries_file_at(owner, address, bias)
                            : mapped_file_at(owner, address, bias);
}

static void set_stack(const CuaThreadState *state, guint32 stack, CuaWaitDraft *draft)
{
    draft->stack = stack;
    g_free(draft->site);
    draft->site = g_strdup(cua_unwinder_site(state->waits->session->unwinder, stack));
}

static guint32 unwind(const CuaThreadState *state, Snapshot *snapshot)
{
    snapshot->source.read = read_word;
    snapshot->source.file_at = file_at;
    snapshot->owner = cua_process_state(state->thread->process);
    return cua_unwind(state->waits->session->unwinder, &snapshot->source,
                      snapshot->size ? DEPTH : 1);
}

static guint32 unwind_caller(const CuaThreadState *state, guint64 return_address)
{
    Snapshot snapshot = {.source.after_call = TRUE};
    cua_stack_source_start(&snapshot.source, 0, return_address);
    return unwind(state, &snapshot);
}

void cua_stack_forget(CuaThreadState *state)
{
    g_clear_pointer(&state->snapshot, g_bytes_unref);
    g_clear_pointer(&state->script_line, g_free);
}

static gboolean is_nameless(CuaProcessState *owner, guint64 address)
{
    guint64 bias;
    CuaFile *file = cua_libraries_file_at(owner, address, &bias);
    return file && file == cua_libraries_program(owner) && cua_elf_is_stripped(file->elf) &&
           !cua_unwinder_has_lines(owner->waits->session->unwinder, file);
}

/* A compiler driver starts and awaits its children from the depths of a stripped program. Copying
 * and unwinding that stack would be most of what it costs us, and give only addresses. */
guint32 cua_stack_nameless(CuaThreadState *state)
{
    const CuaStackMessage *message = g_bytes_get_data(state->snapshot, NULL);
    GHashTable *places = state->waits->nameless_places;
    guint32 stack = GPOINTER_TO_UINT(g_hash_table_lookup(places, GSIZE_TO_POINTER(message->place)));
    if (stack || !message->place)
        return stack;
    CuaStackSource source = {0};
    memcpy(source.registers, message->registers, sizeof message->registers);
    guint64 pc = cua_stack_source_pc(&source);
    if (!is_nameless(cua_process_state(state->thread->process), pc))
        return 0;
    stack = unwind_caller(state, pc);
    g_hash_table_insert(places, GSIZE_TO_POINTER(message->place), GUINT_TO_POINTER(stack));
    cua_collector_publish(state->waits->session->collector, message->place);
    return stack;
}

void cua_stack_from_guest(CuaThreadState *state, CuaWaitDraft *draft)
{
    if (!state->snapshot) {
        g_free(draft->site);
        draft->site = g_strdup(state->script_line);
        return;
    }
    gsize size;
    const CuaStackMessage *message = g_bytes_get_data(state->snapshot, &size);
    size -= sizeof *message;
    if (message->repair_count > size / sizeof(CuaStackRepair))
        return;

    const CuaStackRepair *repairs = (const CuaStackRepair *)(message + 1);
    Snapshot snapshot = {
        .source.after_call = TRUE,
        .start = message->stack_pointer,
        .bytes = (const guint8 *)(repairs + message->repair_count),
        .size = size - message->repair_count * sizeof *repairs,
        .repairs = repairs,
        .repair_count = message->repair_count,
    };
    memcpy(snapshot.source.registers, message->registers, sizeof message->registers);
    set_stack(state, cua_stack_nameless(state) ?: unwind(state, &snapshot), draft);
}

void cua_stack_from_caller(CuaThreadState *state, guint64 return_address, CuaWaitDraft *draft)
{
    set_stack(state, unwind_caller(state, return_address), draft);
}

void cua_stack_from_outside(CuaThreadState *state, guint64 stack_pointer, guint64 pc,
                            CuaWaitDraft *draft)
{
    guint8 bytes[OUTSIDE_STACK_BYTES];
    Snapshot snapshot = {
        .start = stack_pointer,
        .bytes = bytes,
        .size = cua_proc_peek(state->thread->process->pid, stack_pointer, bytes, sizeof bytes),
    };
    cua_stack_source_start(&snapshot.source, stack_pointer, pc);
    set_stack(state, unwind(state, &snapshot), draft);
}
