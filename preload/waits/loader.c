/* Tells the tracer of each library, and times its constructors.
 *
 * The dynamic loader finds a library's constructors through a table of pointers in its link_map.
 * Pointing those at entries of our own needs no mprotect, and no wrapper around dlopen. What tells
 * us of a dlopen is __gmon_start__, which the _init of every library calls if someone defines it:
 * by then all the new libraries are mapped and relocated, and none has been constructed. */
#include "preload/waits/wrap.h"

#include <link.h>
#include <string.h>

#include "preload/exec.h"

/* glibc's own link_map begins like this. It is private, so it is checked before use. */
typedef struct {
    struct link_map public;
    struct link_map *real;
    Lmid_t name_space;
    void *names;
    const ElfW(Dyn) * info[DT_INIT_ARRAYSZ + 1];
} Map;

typedef void (*Constructor)(int, char **, char **);

/* A library whose constructors have yet to run, with its own entries and our stand-ins. */
typedef struct {
    Map *map; /* NULL while the slot is free */
    const ElfW(Dyn) * init;
    const ElfW(Dyn) * array;
    const ElfW(Dyn) * array_size;
    ElfW(Dyn) own_init;
    ElfW(Dyn) own_array;
    uintptr_t array_thunk;
    bool started;
} Slot;

/* Each has two thunks: one stands for DT_INIT, the next for the whole array of constructors. */
enum { SLOT_COUNT = CUA_INIT_THUNK_COUNT / 2 };

extern const char cua_init_thunks[];
void cua_loader_construct(int argc, char **argv, char **envp, unsigned thunk);
CUA_EXPORT void __gmon_start__(void); /* NOLINT(bugprone-reserved-identifier) */

/* The loader's lock is held wherever these are used. */
CUA_SPARSE Slot cua_init_slots[SLOT_COUNT];
static unsigned first_free_slot;
static unsigned unconstructed; /* libraries whose constructors have not finished */
static Map *program;
static bool inside_init;

/* A map that points at one of these has been seen. */
static const ElfW(Dyn) one_constructor = {DT_INIT_ARRAYSZ, {sizeof(Constructor)}};
static const ElfW(Dyn) no_constructor = {DT_INIT_ARRAYSZ, {0}};

/* A program with few libraries then touches no page of the large array. */
static Slot *slot_at(unsigned index)
{
    static Slot first_slots[16];
    return index < sizeof first_slots / sizeof *first_slots ? &first_slots[index]
                                                            : &cua_init_slots[index];
}

static bool is_seen(const Map *map)
{
    const ElfW(Dyn) *size = map->info[DT_INIT_ARRAYSZ];
    return map == program || size == &one_constructor || size == &no_constructor;
}

static bool has_known_layout(const Map *map)
{
    const ElfW(Dyn) *entry = map->public.l_ld;
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != DT_STRTAB)
        entry++;
    return entry && map->real == &map->public && map->info[DT_STRTAB] == entry;
}

static void send_library(const struct link_map *map)
{
    size_t table_bytes = 0;
    size_t relative = 0;
    size_t packed = 0;
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        enum { RELR_SIZE = 35, RELOCATIONS_PER_RELR_BYTE = 4 };
        if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
            table_bytes += entry->d_un.d_val;
        else if (entry->d_tag == DT_RELACOUNT)
            relative = entry->d_un.d_val;
        else if (entry->d_tag == RELR_SIZE)
            packed = entry->d_un.d_val * RELOCATIONS_PER_RELR_BYTE;
    }
    size_t all = table_bytes / sizeof(ElfW(Rela));
    CuaLibraryMessage message = {map->l_addr, relative + packed,
                                 all > relative ? all - relative : 0};
    CuaPart parts[] = {{&message, sizeof message}, {map->l_name, strlen(map->l_name)}};
    cua_send(CUA_MESSAGE_LIBRARY, parts, 2);
}

static void send_constructors(const Map *map, bool done)
{
    CuaConstructorsMessage message = {cua_ticks(), map->public.l_addr, done};
    cua_send_one(CUA_MESSAGE_CONSTRUCTORS, &message, sizeof message);
}

/* `in_init`: its DT_INIT is running already. */
static void redirect(Map *map, bool in_init)
{
    if (!map->info[DT_INIT_ARRAY] && !map->info[DT_INIT]) {
        map->info[DT_INIT_ARRAYSZ] = &no_constructor;
        return;
    }
    while (first_free_slot < SLOT_COUNT && slot_at(first_free_slot)->map)
        first_free_slot++;
    if (first_free_slot == SLOT_COUNT)
        return;

    Slot *slot = slot_at(first_free_slot);
    uintptr_t thunk =
        (uintptr_t)cua_init_thunks + (size_t)first_free_slot * 2 * CUA_INIT_THUNK_BYTES;
    *slot = (Slot){
        .map = map,
        .init = map->info[DT_INIT],
        .array = map->info[DT_INIT_ARRAY],
        .array_size = map->info[DT_INIT_ARRAYSZ],
        .own_init = {DT_INIT, {thunk - map->public.l_addr}},
        .own_array = {DT_INIT_ARRAY, {(uintptr_t)&slot->array_thunk - map->public.l_addr}},
        .array_thunk = thunk + CUA_INIT_THUNK_BYTES,
        .started = in_init,
    };
    map->info[DT_INIT_ARRAY] = &slot->own_array;
    map->info[DT_INIT_ARRAYSZ] = &one_constructor;
    unconstructed++;
    if (in_init)
        send_constructors(map, false);
    else
        map->info[DT_INIT] = &slot->own_init;
}

void cua_loader_construct(int argc, char **argv, char **envp, unsigned thunk)
{
    unsigned index = thunk / 2;
    Slot slot = *slot_at(index);
    Map *map = slot.map;
    uintptr_t bias = map->public.l_addr;
    map->info[DT_INIT] = slot.init;
    slot_at(index)->started = true;
    if (!slot.started)
        send_constructors(map, false);
    if (thunk % 2 == 0) {
        inside_init = true;
        if (slot.init)
            ((Constructor)(bias + slot.init->d_un.d_ptr))(argc, argv, envp);
        inside_init = false;
        return;
    }

    map->info[DT_INIT_ARRAY] = slot.array;
    map->info[DT_INIT_ARRAYSZ] = &no_constructor;
    slot_at(index)->map = NULL;
    if (index < first_free_slot)
        first_free_slot = index;
    size_t count = slot.array ? slot.array_size->d_un.d_val / sizeof(Constructor) : 0;
    for (size_t i = 0; i < count; i++)
        ((Constructor *)(bias + slot.array->d_un.d_ptr))[i](argc, argv, envp);
    send_constructors(map, true);
    /* A program with an entry point of its own, as Go's are, never calls __libc_start_main. */
    if (--unconstructed == 0)
        cua_life_loaded();
}

static void send_mapped(uint64_t ticks, uint64_t busy_ticks, bool late)
{
    CuaMappedMessage message = {ticks, busy_ticks, late};
    cua_send_one(CUA_MESSAGE_MAPPED, &message, sizeof message);
}

void cua_loader_start(uint64_t start_ticks, bool late)
{
    bool known = has_known_layout((Map *)_r_debug.r_map);
    program = known ? (Map *)_r_debug.r_map : NULL;
    for (struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        send_library(map);
        if (!known || map == _r_debug.r_map)
            continue;
        /* The loader is in the middle of our own array. */
        if (map->l_ld == _DYNAMIC)
            ((Map *)map)->info[DT_INIT_ARRAYSZ] = &no_constructor;
        else
            redirect((Map *)map, false);
    }
    send_mapped(start_ticks, 0, late || !known);
}

/* The library that holds `address`: its dynamic section is the nearest one above. */
static Map *map_at(uintptr_t address, Map **last)
{
    Map *found = NULL;
    for (Map *map = program; map; map = (Map *)map->public.l_next) {
        uintptr_t dynamic = (uintptr_t)map->public.l_ld;
        if (map->public.l_addr <= address && dynamic > address &&
            (!found || dynamic < (uintptr_t)found->public.l_ld))
            found = map;
        *last = map;
    }
    return found;
}

void __gmon_start__(void) /* NOLINT(bugprone-reserved-identifier) */
{
    if (!program || inside_init)
        return;
    uint64_t now = cua_ticks();
    Map *first = NULL;
    Map *caller = map_at(cua_real_return((uintptr_t)__builtin_return_address(0)), &first);
    CuaRingWaits *waits = cua_thread_waits();
    if (!waits || !caller || is_seen(caller))
        return;

    /* libc opens some by itself, such as the modules of its name service. */
    cua_exec_hook();
    /* New libraries are at the end of the list. */
    while (!is_seen((Map *)first->public.l_prev))
        first = (Map *)first->public.l_prev;
    for (struct link_map *map = &first->public; map; map = map->l_next)
        send_library(map);
    send_mapped(now,
                waits->left_ticks > waits->slice_ticks ? waits->left_ticks : waits->slice_ticks,
                false);
    for (Map *map = first; map; map = (Map *)map->public.l_next)
        if (!is_seen(map))
            redirect(map, map == caller);
}
