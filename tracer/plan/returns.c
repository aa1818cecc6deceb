#include "tracer/plan/returns.h"

#include <string.h>

struct CuaReturns {
    CuaCode *code;
    gboolean has_ocaml;
    GHashTable *imports;  /* slot → CuaImport; made on first use */
    GHashTable *harmless; /* places from which no tail call leads to a reader */
};

static const char *const readers[] = {
    /* The loader picks a namespace and a search path by the caller. */
    "dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr", "__libc_dlopen_mode", "_dl_sym",
    "_dl_vsym",
    /* Profilers. */
    "mcount", "_mcount", "__fentry__", "_dl_mcount_wrapper", "_dl_mcount_wrapper_check",
    /* These start from their own frame, and would show or leave through the wrong one. */
    "backtrace", "_Unwind_Backtrace", "_Unwind_RaiseException", "_Unwind_Resume",
    "_Unwind_Resume_or_Rethrow", "_Unwind_ForcedUnwind", "unw_getcontext", "__unw_getcontext",
    "_Ux86_64_getcontext", "unw_backtrace", NULL};

/* These read the address only to return there later, which a stand-in serves as well. */
static const char *const savers[] = {"setjmp",  "_setjmp",    "sigsetjmp",   "__sigsetjmp", "vfork",
                                     "__vfork", "getcontext", "swapcontext", NULL};

static gboolean is_listed(const char *const *names, const char *name)
{
    for (; *names; names++)
        if (**names == *name && strcmp(*names, name) == 0)
            return TRUE;
    return FALSE;
}

gboolean cua_returns_needed_by_name(const char *name)
{
    return is_listed(readers, name);
}

static gboolean is_saver(const char *name)
{
    return is_listed(savers, name);
}

/* OCaml's collector finds the roots in each frame by its return address. */
static gboolean is_ocaml_name(const char *name)
{
    return g_str_has_prefix(name, "caml") && g_ascii_isupper(name[strlen("caml")]);
}

CuaReturns *cua_returns_new(CuaCode *code)
{
    CuaReturns *returns = g_new0(CuaReturns, 1);
    returns->code = code;
    returns->has_ocaml = cua_elf_find(code->layout->elf, "caml_frametable") != NULL;
    returns->harmless = g_hash_table_new(NULL, NULL);
    return returns;
}

void cua_returns_free(CuaReturns *returns)
{
    g_clear_pointer(&returns->imports, g_hash_table_unref);
    g_hash_table_unref(returns->harmless);
    g_free(returns);
}

static const CuaImport *import_at(CuaReturns *returns, guint64 slot)
{
    if (!returns->imports) {
        gsize count;
        const CuaImport *imports = cua_elf_imports(returns->code->layout->elf, &count);
        returns->imports = g_hash_table_new(NULL, NULL);
        for (gsize i = 0; i < count; i++)
            g_hash_table_insert(returns->imports, GSIZE_TO_POINTER(imports[i].slot),
                                (gpointer)&imports[i]);
    }
    return g_hash_table_lookup(returns->imports, GSIZE_TO_POINTER(slot));
}

/* Judges one function by itself, and adds where it may jump to `places`. */
static gboolean judge(CuaReturns *returns, guint64 address, const CuaWalk *walk, GArray *places)
{
    const CuaSymbol *symbol = cua_code_symbol(returns->code, address);
    if (cua_code_is_named(returns->code, symbol, cua_returns_needed_by_name) ||
        (returns->has_ocaml && cua_code_is_named(returns->code, symbol, is_ocaml_name)))
        return TRUE;
    if (walk->reads_return)
        return !cua_code_is_named(returns->code, symbol, is_saver);
    if (walk->tail_calls)
        g_array_append_vals(places, walk->tail_calls->data, walk->tail_calls->len);
    return FALSE;
}

static gboolean judge_place(CuaReturns *returns, guint64 place, GArray *places)
{
    const CuaLayout *layout = returns->code->layout;
    if (cua_layout_segment(layout, place)) {
        g_auto(CuaWalk) walk;
        cua_walk_function(returns->code, place, 0, &walk);
        return judge(returns, place, &walk, places);
    }

    const CuaImport *import = import_at(returns, place);
    if (!import)
        return FALSE;
    const CuaSymbol *own = cua_elf_find_export(layout->elf, import->name);
    if (own && !own->indirect)
        g_array_append_val(places, own->address);
    return cua_returns_needed_by_name(import->name);
}

gboolean cua_returns_needed(CuaReturns *returns, guint64 address, const CuaWalk *walk)
{
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(guint64));
    if (judge(returns, address, walk, places))
        return TRUE;

    /* A place counts as harmless from its first visit, which ends cycles; if a reader turns up,
     * that is taken back for all that this search visited. */
    guint visited = 0;
    for (guint i = 0; i < places->len; i++) {
        guint64 place = g_array_index(places, guint64, i);
        if (!g_hash_table_add(returns->harmless, GSIZE_TO_POINTER(place)))
            continue;
        g_array_index(places, guint64, visited++) = place;
        if (!judge_place(returns, place, places))
            continue;
        while (visited--)
            g_hash_table_remove(returns->harmless,
                                GSIZE_TO_POINTER(g_array_index(places, guint64, visited)));
        return TRUE;
    }
    return FALSE;
}
