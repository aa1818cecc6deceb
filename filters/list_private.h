/* The indexes of a CuaList, which list.c fills and list_match.c reads. */
#pragma once
#include "filters/list.h"

/* One way in which a line can match. Those under one key of an index form a chain. */
typedef struct CuaKey {
    struct CuaKey *next;
    CuaLine *line;
    const char *pattern; /* a glob, or the start of a name that readelf cut short */
} CuaKey;

enum { CUA_LIST_MAX_CLUES = 32 };

struct CuaList {
    GPtrArray *lines, *exclusions; /* CuaLine */
    GHashTable *seen[2];           /* their texts, by `excludes` */
    GStringChunk *strings;
    GPtrArray *keys;
    guint missing; /* lines that no module's own tables have matched */
    guint searches;

    GHashTable *names;         /* as written */
    GHashTable *spellings;     /* demangled names, squeezed */
    GHashTable *loose;         /* the same without "const" */
    GHashTable *globs;         /* by the text before their first wildcard */
    GHashTable *cut;           /* by address */
    GArray *glob_prefix_sizes; /* gsize, ascending */
    /* A bit for the first two bytes of each of `names`; most symbols need no look-up. */
    guint8 name_starts[(G_MAXUINT16 + 1) / 8];

    gboolean wants_bare, wants_parameters; /* which demangled forms some line may match */
    gboolean demangles_all;                /* else only symbols that hold one of `clues` */
    GPtrArray *clues;
};

/* `name` is not empty. */
static inline guint cua_name_start(const char *name)
{
    return (guchar)name[0] | (guint)(guchar)name[1] << 8;
}
