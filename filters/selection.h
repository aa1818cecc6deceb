/* Which functions the user asked for: -E lists and ltrace's -e, -x and -l, taken together. */
#pragma once
#include "filters/elf.h"

typedef struct CuaSelection CuaSelection;

CuaSelection *cua_selection_new(void);
void cua_selection_free(CuaSelection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaSelection, cua_selection_free)

/* -E; "-" is stdin. */
gboolean cua_selection_add_list(CuaSelection *selection, const char *path, GError **error);
/* `option` is 'e', 'x' or 'l'. */
gboolean cua_selection_add_rule(CuaSelection *selection, char option, const char *pattern,
                                GError **error);
/* After the last option: fails if the lists, taken together, only exclude. */
gboolean cua_selection_check(const CuaSelection *selection, GError **error);
gboolean cua_selection_has_list(const CuaSelection *selection);

/* Tells of a module before anything is picked from those loaded with it: -l needs its exports, and
 * debug files are searched only for what no module's own tables have. Cheap to repeat. */
void cua_selection_notice(CuaSelection *selection, CuaElf *elf, gboolean is_main);
/* Changes whenever cua_selection_notice() learnt something that may change picks of imports. */
guint cua_selection_generation(const CuaSelection *selection);

/* The `const CuaSymbol *` to probe at their first instruction (-E, -x), sorted by address. Of
 * several names for one address, the one that the user listed first. */
GPtrArray *cua_selection_pick_functions(CuaSelection *selection, CuaElf *elf, gboolean is_main);
/* Puts a few of those into the order in which the user listed them. */
void cua_selection_sort_as_listed(CuaSelection *selection, CuaElf *elf, gboolean is_main,
                                  GPtrArray *symbols);
/* The `const CuaImport *` to probe where this module calls them (-e, -l). */
GPtrArray *cua_selection_pick_imports(CuaSelection *selection, CuaElf *elf, gboolean is_main);

/* Calls `each` for every line or rule that has matched no function in any module so far. `reason`
 * is one of a few fixed phrases. `hint` is a similar name from `modules` (CuaElf), or "". */
typedef void CuaUnmatchedFunc(const char *name, const char *reason, const char *hint, void *data);
void cua_selection_unmatched(CuaSelection *selection, GPtrArray *modules, CuaUnmatchedFunc *each,
                             void *data);
