/* A symbol list: the lines of every file given to -E.
 *
 * Lines are indexed as they are added, so matching a module is one pass over its symbols, however
 * long the list is. A symbol is demangled only if some line might match it that way. */
#pragma once
#include "filters/elf_private.h"
#include "filters/hints.h"
#include "filters/selection.h"

typedef struct CuaList CuaList;

/* What a line or a rule has met so far, from worst to best. */
typedef enum {
    CUA_FOUND_NOTHING,
    CUA_FOUND_DATA,
    CUA_FOUND_COLD_PART,
    CUA_FOUND_IN_DEBUG_FILE,
    CUA_FOUND_IN_MODULE,
} CuaFound;

typedef struct {
    const char *text;    /* the name and version, as shown to the user */
    const char *version; /* or NULL */
    guint rank;          /* its place among all lines */
    guint exact_in;      /* the last search in which it matched a symbol to the letter */
    CuaFound found;
    guint excludes : 1;
    guint is_glob : 1;
    guint optional : 1; /* it may well be data, so nobody is told if it matches nothing */
} CuaLine;

typedef struct {
    const CuaSymbol *symbol;
    guint rank; /* of the line that asks for it */
} CuaPick;

CuaList *cua_list_new(void);
void cua_list_free(CuaList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaList, cua_list_free)

/* Cuts `text` up in place. Fails if it names nothing; `name` is for messages. */
gboolean cua_list_add_text(CuaList *list, char *text, const char *name, GError **error);
/* The CuaLine * that select, in their order and without repeats. */
const GPtrArray *cua_list_lines(const CuaList *list);

/* These append a CuaPick for each pair of a line and a function that is not excluded. */
void cua_list_pick(CuaList *list, CuaElf *elf, GArray *picks);
/* Only for lines that no module has matched; if there are none, it opens no debug file. */
void cua_list_pick_debug(CuaList *list, CuaElf *elf, GArray *picks);

/* As cua_selection_unmatched(). */
void cua_list_unmatched(const CuaList *list, CuaHints *hints, CuaUnmatchedFunc *each, void *data);
