#include "tracer/maps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "tracer/proc.h"

enum { LOWEST_ADDRESS = 1 << 16 };

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE   PATH" */
static gboolean parse_line(char *line, CuaMapping *mapping)
{
    char *rest;
    mapping->start = strtoull(line, &rest, 16);
    if (*rest != '-')
        return FALSE;
    mapping->end = strtoull(rest + 1, &rest, 16);
    if (strnlen(rest, 6) < 6)
        return FALSE;
    mapping->executable = rest[3] == 'x';
    mapping->shared = rest[4] == 's';
    mapping->offset = strtoull(rest + 5, &rest, 16);
    guint major = (guint)strtoul(rest, &rest, 16);
    mapping->device = makedev(major, (guint)strtoul(rest + (*rest == ':'), &rest, 16));
    mapping->inode = strtoull(rest, &rest, 10);
    rest += strspn(rest, " ");
    mapping->deleted = g_str_has_suffix(rest, " (deleted)");
    if (mapping->deleted)
        rest[strlen(rest) - strlen(" (deleted)")] = '\0';
    mapping->path = rest;
    return TRUE;
}

CuaMaps *cua_maps_read(pid_t pid)
{
    g_autofree char *text = cua_proc_read(pid, "maps", NULL);
    if (!text || !*text)
        return NULL;
    GArray *items = g_array_new(FALSE, FALSE, sizeof(CuaMapping));
    CuaMapping previous = {0}, mapping;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (!parse_line(line, &mapping))
            continue;
        gboolean goes_on = mapping.inode && mapping.inode == previous.inode &&
                           mapping.device == previous.device &&
                           (mapping.offset || !previous.offset);
        mapping.file_start = goes_on ? previous.file_start : mapping.start;
        g_array_append_val(items, mapping);
        previous = mapping;
    }
    CuaMaps *maps = g_new0(CuaMaps, 1);
    maps->count = items->len;
    maps->items = (CuaMapping *)g_array_free(items, FALSE);
    maps->text = g_steal_pointer(&text);
    return maps;
}

void cua_maps_free(CuaMaps *maps)
{
    g_free(maps->items);
    g_free(maps->text);
    g_free(maps);
}

gsize cua_maps_first_above(const CuaMaps *maps, guint64 address)
{
    gsize low = 0, high = maps->count;
    while (low < high) {
        gsize middle = (low + high) / 2;
        if (maps->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const CuaMapping *cua_maps_find(const CuaMaps *maps, guint64 address)
{
    gsize index = cua_maps_first_above(maps, address);
    return index < maps->count && maps->items[index].start <= address ? &maps->items[index] : NULL;
}

static guint64 take(CuaMaps *maps, gsize index, guint64 start, gsize size)
{
    maps->items = g_renew(CuaMapping, maps->items, maps->count + 1);
    memmove(&maps->items[index + 1], &maps->items[index],
            (maps->count++ - index) * sizeof(CuaMapping));
    maps->items[index] = (CuaMapping){.start = start, .end = start + size, .path = ""};
    return start;
}

/* The heap grows up into the gap above it, so the top of a gap is taken; only the stack grows
 * down. Gaps below the module come first, since the heap lies above a program. */
guint64 cua_maps_take_gap(CuaMaps *maps, guint64 low, guint64 high, gsize size, guint64 reach)
{
    const guint64 page_mask = ~(guint64)(CUA_MAP_PAGE_BYTES - 1);
    size = (size + CUA_MAP_PAGE_BYTES - 1) & page_mask;
    guint64 floor =
        (MAX(high, reach + LOWEST_ADDRESS) - reach + CUA_MAP_PAGE_BYTES - 1) & page_mask;
    guint64 ceiling = (low + reach) & page_mask;
    gsize first = cua_maps_first_above(maps, low);
    for (gsize step = 0; step < maps->count && first < maps->count; step++) {
        gsize index = step <= first ? first - step : step; /* of the mapping above the gap */
        guint64 bottom = MAX(index ? maps->items[index - 1].end : 0, floor);
        guint64 top = MIN(maps->items[index].start, ceiling);
        if (top < bottom + size)
            continue;
        if (!g_str_equal(maps->items[index].path, "[stack]"))
            return take(maps, index, top - size, size);
        if (maps->items[index].start - bottom > size + (64 << 20))
            return take(maps, index, bottom, size);
    }
    return 0;
}
