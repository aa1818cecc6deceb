#include "tests/sweep/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sweep/listing.h"

#define AREA G_GUINT64_CONSTANT(0x7f000000)
#define KEY GSIZE_TO_POINTER
enum { FETCH_SIZE = 16, HOPS_MAX = 64 };

typedef struct {
    const Listing *listing;
    const CuaPlanTarget *targets;
    guint32 gate_size;
    guint8 *area;
    gsize area_size;
    GHashTable *patched;        /* each patched byte → its CuaPatch */
    GHashTable *gates;          /* address → CuaPlanTarget */
    GHashTable *entries;        /* the first instruction of a probed function → CuaPlanTarget */
    GHashTable *traps;          /* address → where the thread goes on */
    GHashTable *moved;          /* bytes of the instructions that were found again in the area */
    GHashTable *compared_jumps; /* original jumps that a comparison has passed */
    GHashTable *seen;           /* places in the patched code that have been compared */
    guint faults;
} Check;

/* One place in both versions of the code. */
typedef struct {
    guint64 original;
    guint64 patched;
    guint64 from; /* the original branch that led here, or 0 */
} Pair;

/* The way to the next instruction that is no mere jump. */
typedef struct {
    guint64 address;
    guint64 gates; /* a hash of the functions that count as entered on the way */
    gboolean is_decoded;
    Line line;
} Passage;

static void fault(Check *check, guint64 address, const char *what)
{
    printf("%s: %#" G_GINT64_MODIFIER "x: %s\n", cua_elf_path(check->listing->elf), address, what);
    check->faults++;
}

static gboolean fetch_original(const Check *check, guint64 address, Line *line)
{
    gsize size;
    const guint8 *bytes = cua_elf_bytes_at(check->listing->elf, address, &size);
    return bytes && listing_decode(check->listing, bytes, size, address, line);
}

static gboolean fetch_patched(const Check *check, guint64 address, Line *line)
{
    if (address >= AREA)
        return address - AREA < check->area_size &&
               listing_decode(check->listing, check->area + (address - AREA),
                              check->area_size - (address - AREA), address, line);
    gsize size;
    const guint8 *file = cua_elf_bytes_at(check->listing->elf, address, &size);
    if (!file)
        return FALSE;
    guint8 bytes[FETCH_SIZE];
    size = MIN(size, sizeof bytes);
    for (gsize i = 0; i < size; i++) {
        const CuaPatch *patch = g_hash_table_lookup(check->patched, KEY(address + i));
        bytes[i] = patch ? patch->after[address + i - patch->address] : file[i];
    }
    return listing_decode(check->listing, bytes, size, address, line);
}

static gboolean is_touched(const Check *check, guint64 address)
{
    return g_hash_table_contains(check->patched, KEY(address)) ||
           g_hash_table_contains(check->moved, KEY(address));
}

static gboolean is_silent(const Line *line)
{
    return (line->id == X86_INS_JMP && line->target) || line->id == X86_INS_ENDBR64;
}

static gboolean is_loop(const Check *check, const CuaPlanTarget *target, guint64 from)
{
    return from >= target->address && from < target->address + target->size &&
           !g_hash_table_contains(check->listing->tail_jumps, KEY(from));
}

static void note_gate(Passage *passage, const CuaPlanTarget *target)
{
    passage->gates = passage->gates * 31 + target->address + 1;
}

/* Runs the original up to its next instruction that does something. */
static Passage pass_original(Check *check, Pair pair)
{
    Passage passage = {.address = pair.original};
    for (guint hops = 0; hops < HOPS_MAX; hops++) {
        const CuaPlanTarget *target = g_hash_table_lookup(check->entries, KEY(passage.address));
        if (target && !is_loop(check, target, pair.from))
            note_gate(&passage, target);
        passage.is_decoded = fetch_original(check, passage.address, &passage.line);
        if (!passage.is_decoded || !is_silent(&passage.line))
            return passage;
        if (passage.line.target) {
            pair.from = passage.address;
            g_hash_table_add(check->compared_jumps, KEY(passage.address));
        }
        passage.address = passage.line.target ? passage.line.target : passage.line.end;
    }
    passage.is_decoded = FALSE; /* an endless loop of jumps */
    return passage;
}

/* The same for the patched code, through traps and gates. */
static Passage pass_patched(Check *check, guint64 address)
{
    Passage passage = {.address = address};
    for (guint hops = 0; hops < 4 * HOPS_MAX; hops++) {
        gpointer key = KEY(passage.address);
        const CuaPatch *patch = g_hash_table_lookup(check->patched, key);
        const CuaPlanTarget *target = g_hash_table_lookup(check->gates, key);
        if (patch && patch->address != passage.address)
            break;
        if (target) {
            if (!target->import)
                note_gate(&passage, target);
            passage.address += check->gate_size;
        } else if (g_hash_table_contains(check->traps, key)) {
            passage.address = GPOINTER_TO_SIZE(g_hash_table_lookup(check->traps, key));
        } else if (!fetch_patched(check, passage.address, &passage.line)) {
            break;
        } else if (is_silent(&passage.line)) {
            passage.address = passage.line.target ? passage.line.target : passage.line.end;
        } else {
            passage.is_decoded = TRUE;
            break;
        }
    }
    return passage;
}

static gboolean is_gate_of_slot(const Check *check, guint64 address, guint64 slot)
{
    const CuaPlanTarget *target = g_hash_table_lookup(check->gates, KEY(address));
    return target && target->import && target->import->slot == slot;
}

static gboolean goes_where_call_does(const Check *check, const Line *call, const Line *other)
{
    if (call->operand && is_gate_of_slot(check, other->target, call->operand))
        return TRUE;
    /* The push has moved an operand on the stack; the unit tests run that case. */
    return other->target == call->target && other->operand == call->operand &&
           (strstr(call->text, "rsp") || strcmp(call->text, other->text) == 0);
}

static gboolean is_same_call(const Check *check, const Line *call, const Line *copy)
{
    if (copy->id == X86_INS_CALL)
        return copy->end == call->end && goes_where_call_does(check, call, copy);

    guint64 return_address;
    Line jump;
    if (copy->id != X86_INS_PUSH || copy->operand - AREA > check->area_size - sizeof(guint64))
        return FALSE;
    memcpy(&return_address, check->area + (copy->operand - AREA), sizeof return_address);
    return return_address == call->end && fetch_patched(check, copy->end, &jump) &&
           jump.id == X86_INS_JMP && goes_where_call_does(check, call, &jump);
}

static gboolean is_same(const Check *check, const Line *original, const Line *copy)
{
    if (original->id == X86_INS_CALL)
        return is_same_call(check, original, copy);
    if (original->id == X86_INS_MOV && copy->id == X86_INS_LEA)
        return is_gate_of_slot(check, copy->operand, original->operand) &&
               strncmp(original->text, copy->text, 3) == 0;
    return original->id == copy->id && original->operand == copy->operand &&
           strcmp(original->text, copy->text) == 0;
}

static void note_moved(Check *check, guint64 start, guint64 end)
{
    for (guint64 byte = start; byte < end; byte++)
        g_hash_table_add(check->moved, KEY(byte));
}

/* Compares one instruction, and adds what follows it to `pairs`. */
static void compare(Check *check, Pair pair, GArray *pairs)
{
    Passage before = pass_original(check, pair);
    if (!before.is_decoded) {
        /* Capstone lacks some vector instructions, and nothing can be said about those. */
        note_moved(check, before.address, before.address + FETCH_SIZE);
        return;
    }
    Passage after = pass_patched(check, pair.patched);
    const Line *original = &before.line, *copy = &after.line;
    if (!after.is_decoded || !is_same(check, original, copy)) {
        fault(check, pair.from ? pair.from : pair.original,
              "leads to another instruction than before");
        return;
    }
    if (before.gates != after.gates)
        fault(check, pair.from ? pair.from : pair.original, "passes the wrong gates");

    if (after.address >= AREA)
        note_moved(check, original->address, original->end);
    if (original->id == X86_INS_CALL || line_ends_flow(original) ||
        !g_hash_table_add(check->seen, KEY(after.address)))
        return;
    if (original->target)
        g_array_append_vals(pairs, &(Pair){original->target, copy->target, original->address}, 1);
    g_array_append_vals(pairs, &(Pair){original->end, copy->end, 0}, 1);
}

/* Follows both versions from `address` until they meet again in untouched code. */
static void follow(Check *check, guint64 address)
{
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
    compare(check, (Pair){address, address, 0}, pairs);
    for (guint i = 0; i < pairs->len; i++) {
        Pair pair = g_array_index(pairs, Pair, i);
        if (pair.original != pair.patched || is_touched(check, pair.patched))
            compare(check, pair, pairs);
    }
}

static int compare_with_range(const void *key, const void *element)
{
    guint64 address = *(const guint64 *)key;
    const Edge *range = element;
    return (address >= range->to) - (address < range->from);
}

static void check_patch(Check *check, const CuaPatch *patch)
{
    gsize size;
    const guint8 *bytes = cua_elf_bytes_at(check->listing->elf, patch->address, &size);
    if (!bytes || size < patch->size || memcmp(bytes, patch->before, patch->size) != 0)
        fault(check, patch->address, "a patch expects other bytes than the file has");
    if (g_hash_table_contains(check->moved, KEY(patch->address)) ||
        g_hash_table_contains(check->entries, KEY(patch->address)))
        return;

    const GArray *dead = check->listing->dead;
    const Edge *padding =
        bsearch(&patch->address, dead->data, dead->len, sizeof(Edge), compare_with_range);
    if (!padding || patch->address + patch->size > padding->to)
        follow(check, patch->address);
}

static void check_edge(Check *check, Edge edge)
{
    const CuaPatch *patch = g_hash_table_lookup(check->patched, KEY(edge.to));
    Line line;
    if (!is_touched(check, edge.to) || g_hash_table_contains(check->moved, KEY(edge.from)) ||
        g_hash_table_contains(check->compared_jumps, KEY(edge.from)) ||
        !fetch_original(check, edge.from, &line))
        return;
    if (line.id != X86_INS_CALL)
        follow(check, edge.from);
    else if (patch && patch->address != edge.to)
        fault(check, edge.from, "calls into the middle of a patch");
}

static void index_plan(Check *check, const CuaPlan *plan, gsize count, const GArray *patches)
{
    const CuaPlanProbe *probes = cua_plan_probes(plan);
    for (gsize i = 0; i < count; i++) {
        const CuaPlanTarget *target = &check->targets[i];
        Line first;
        if (probes[i].way == CUA_WAY_UNPROBED)
            continue;
        g_hash_table_insert(check->gates, KEY(AREA + probes[i].gate), (gpointer)target);
        if (!target->import && fetch_original(check, target->address, &first))
            g_hash_table_insert(check->entries,
                                KEY(first.id == X86_INS_ENDBR64 ? first.end : first.address),
                                (gpointer)target);
    }

    gsize trap_count;
    const CuaTrap *traps = cua_plan_traps(plan, &trap_count);
    for (gsize i = 0; i < trap_count; i++)
        g_hash_table_insert(check->traps, KEY(traps[i].address), KEY(AREA + traps[i].resume));

    for (guint i = 0; i < patches->len; i++) {
        CuaPatch *patch = &g_array_index(patches, CuaPatch, i);
        if (i && patch[-1].address + patch[-1].size > patch->address)
            fault(check, patch->address, "patches overlap");
        for (guint j = 0; j < patch->size; j++)
            g_hash_table_insert(check->patched, KEY(patch->address + j), patch);
    }
}

guint check_plan(const Listing *listing, const CuaPlan *plan, const CuaPlanTarget *targets,
                 gsize count, guint32 gate_size)
{
    g_autofree guint8 *area = g_malloc(cua_plan_area_size(plan));
    g_autoptr(GArray) patches = cua_plan_link(plan, 0, AREA, area);
    g_autoptr(GPtrArray) tables =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    Check check = {
        .listing = listing,
        .targets = targets,
        .gate_size = gate_size,
        .area = area,
        .area_size = cua_plan_area_size(plan),
    };
    GHashTable **fields[] = {&check.patched, &check.gates,          &check.entries, &check.traps,
                             &check.moved,   &check.compared_jumps, &check.seen};
    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++)
        g_ptr_array_add(tables, *fields[i] = g_hash_table_new(NULL, NULL));
    index_plan(&check, plan, count, patches);

    for (gsize i = 0; i < count; i++)
        if (!targets[i].import && cua_plan_probes(plan)[i].way != CUA_WAY_UNPROBED)
            follow(&check, targets[i].address);
    for (guint i = 0; i < patches->len; i++)
        check_patch(&check, &g_array_index(patches, CuaPatch, i));
    for (guint i = 0; i < listing->edges->len; i++)
        check_edge(&check, g_array_index(listing->edges, Edge, i));

    gsize symbol_count;
    const CuaSymbol *symbols = cua_elf_functions(listing->elf, &symbol_count);
    for (gsize i = 0; i < symbol_count; i++) {
        const CuaPatch *patch = g_hash_table_lookup(check.patched, KEY(symbols[i].address));
        if (patch && patch->address != symbols[i].address)
            fault(&check, symbols[i].address, "a function begins in the middle of a patch");
    }
    return check.faults;
}
