/* Any bytes as a list and as an ltrace pattern, matched against the symbols of libstdc++. */
#include <stdint.h>
#include <string.h>

#include "filters/list.h"
#include "filters/list_file.h"
#include "filters/listing.h"
#include "filters/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore(const char *name, const char *reason, const char *hint, void *data)
{
    (void)name, (void)reason, (void)hint, (void)data;
}

static void try_list(char *text, CuaElf *elf)
{
    g_autoptr(CuaList) list = cua_list_new();
    if (!cua_list_add_text(list, text, "list", NULL))
        return;
    g_autoptr(GArray) picks = g_array_new(FALSE, FALSE, sizeof(CuaPick));
    cua_list_pick(list, elf, picks);
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    g_ptr_array_add(modules, elf);
    CuaHints *hints = cua_hints_new(modules);
    cua_list_unmatched(list, hints, ignore, NULL);
    cua_hints_free(hints);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static CuaElf *elf;
    if (!elf)
        elf = cua_listing_open("libstdc++.so.6", NULL);
    g_autofree char *text = cua_list_file_decode((const char *)data, size, "list", NULL);
    if (!text)
        return 0;
    /* glibc's regcomp takes exponential time over nested repeats, which only their author suffers.
     */
    G_GNUC_UNUSED g_autoptr(GPtrArray) chain =
        strpbrk(text, "{") || size > 60 ? NULL : cua_chain_parse(text, NULL);
    try_list(text, elf);
    return 0;
}
