/* /proc/PID/maps. */
#pragma once
#include <glib.h>
#include <sys/types.h>

/* Mappings begin and end at multiples of this. */
enum { CUA_MAP_PAGE_BYTES = 4096 };

typedef struct {
    guint64 start;
    guint64 end;
    guint64 offset;
    guint64 device;
    guint64 inode;
    guint64 file_start; /* where the run of mappings of this file begins */
    gboolean executable;
    gboolean shared;
    gboolean deleted;
    const char *path; /* "" if anonymous */
} CuaMapping;

typedef struct {
    CuaMapping *items; /* by address */
    gsize count;
    char *text;
} CuaMaps;

/* NULL if the process has gone or may not be read. */
CuaMaps *cua_maps_read(pid_t pid);
void cua_maps_free(CuaMaps *maps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaMaps, cua_maps_free)

const CuaMapping *cua_maps_find(const CuaMaps *maps, guint64 address);
/* The index of the first mapping that ends above `address`. */
gsize cua_maps_first_above(const CuaMaps *maps, guint64 address);
/* A free, page-aligned place for `size` bytes, all within `reach` of all of [low, high), and out of
 * the way of the heap and the stack. It counts as taken from then on. 0 if there is none. */
guint64 cua_maps_take_gap(CuaMaps *maps, guint64 low, guint64 high, gsize size, guint64 reach);
