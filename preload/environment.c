#include "preload/environment.h"

#include <link.h>

#include "preload/bytes.h"
#include "preload/image.h"

#define PRELOAD "LD_PRELOAD="
#define SESSION CUA_SESSION_VARIABLE "="

static size_t count_of(char *const *envp)
{
    size_t count = 0;
    while (envp && envp[count])
        count++;
    return count;
}

static char *const *find_entry(char *const *envp, const char *prefix)
{
    for (size_t i = count_of(envp); i-- > 0;)
        if (*envp[i] == *prefix && cua_after_prefix(envp[i], prefix))
            return &envp[i];
    return NULL;
}

const char *cua_environment_find(char *const *envp, const char *prefix)
{
    char *const *entry = find_entry(envp, prefix);
    return entry ? cua_after_prefix(*entry, prefix) : NULL;
}

size_t cua_environment_size(char *const *envp)
{
    /* A cua inside this one has set its own; and ldd would list us. */
    if (find_entry(envp, SESSION) || find_entry(envp, "LD_TRACE_LOADED_OBJECTS="))
        return 0;
    const char *preload = cua_environment_find(envp, PRELOAD);
    return (count_of(envp) + 3) * sizeof *envp + CUA_VARIABLE_BYTES + sizeof PRELOAD +
           (preload ? strlen(preload) + 1 : 0) + strlen(cua_guest.shm->guest_path);
}

static char *append(char *to, const char *text)
{
    size_t length = strlen(text);
    memcpy(to, text, length + 1);
    return to + length;
}

char **cua_environment_extend(char *const *envp, void *space, uint32_t ring)
{
    size_t count = count_of(envp);
    char **copy = space;
    for (size_t i = 0; i < count; i++)
        copy[i] = envp[i];
    copy[count] = (char *)&copy[count + 3];
    copy[count + 1] = copy[count] + CUA_VARIABLE_BYTES;
    copy[count + 2] = NULL;

    cua_image_write_variable(copy[count], ring);
    const char *preload = cua_environment_find(envp, PRELOAD);
    char *end = append(copy[count + 1], PRELOAD);
    if (preload)
        end = append(append(end, preload), ":");
    append(end, cua_guest.shm->guest_path);
    return copy;
}

void cua_environment_hide(char **envp)
{
    char *const *session = find_entry(envp, SESSION);
    char *const *preload = find_entry(envp, PRELOAD);
    if (!session || !preload)
        return;
    char **to = envp;
    for (char **from = envp; *from; from++)
        if (from != session && from != preload)
            *to++ = *from;
    /* Some runtimes walk from the environment's end into the auxiliary vector. To them the two
     * words that fell free are an entry to skip. */
    to[0] = NULL;
    to[1] = (char *)AT_IGNORE;
    to[2] = NULL;
}

CUA_SPARSE char cua_shielded_preload[4096];

void cua_environment_shield(char **envp)
{
    /* Only glibc's loader expands this, to a way back to the root. musl's finds no such file and
     * goes on, where it would fail the program over the guest's symbols. */
    static const char detour[] = "/$LIB/../../../..";
    char **entry = (char **)find_entry(envp, PRELOAD);
    if (!entry || strlen(*entry) + sizeof detour > sizeof cua_shielded_preload)
        return;
    const char *ours = *entry + strlen(PRELOAD);
    for (const char *letter = ours; *letter; letter++)
        ours = *letter == ':' ? letter + 1 : ours;
    if (strcmp(ours, cua_guest.shm->guest_path) != 0)
        return;
    append(cua_shielded_preload, *entry);
    append(append(cua_shielded_preload + (ours - *entry), detour), ours);
    *entry = cua_shielded_preload;
}

uintptr_t cua_auxiliary_value(char **envp, uintptr_t type)
{
    const ElfW(auxv_t) *entry = (const void *)(envp + count_of(envp) + 1);
    while (entry->a_type != AT_NULL && entry->a_type != type)
        entry++;
    return entry->a_un.a_val;
}

static bool has_go_note(const char *notes, size_t size)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) + 4 <= size;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        if (note->n_namesz > 2 && strcmp((const char *)(note + 1), "Go") == 0)
            return true;
        at += sizeof *note + ((note->n_namesz + 3UL) & -4UL) + ((note->n_descsz + 3UL) & -4UL);
    }
    return false;
}

bool cua_is_go_program(char **envp)
{
    const ElfW(Phdr) *segments = (const void *)cua_auxiliary_value(envp, AT_PHDR);
    size_t count = cua_auxiliary_value(envp, AT_PHNUM);
    for (size_t i = 0; segments && i < count; i++)
        if (segments[i].p_type == PT_NOTE &&
            has_go_note((const char *)(_r_debug.r_map->l_addr + segments[i].p_vaddr),
                        segments[i].p_memsz))
            return true;
    return false;
}
