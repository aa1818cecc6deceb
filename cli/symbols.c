/* cua symbols. */
#include <stdio.h>

#include "analyzer/text.h"
#include "cli/command.h"
#include "filters/listing.h"

static int demangle, all;

static const CuaOption options[] = {
    {'C', "demangle", CUA_OPTION_FLAG, NULL, "print C++ and Rust names as in their source",
     &demangle, NULL},
    {'a', "all", CUA_OPTION_FLAG, NULL,
     "also functions that are not exported, from .symtab and from a debug file", &all, NULL},
    {0},
};

static int run(char **operands, GError **error)
{
    if (!operands[0]) {
        g_set_error_literal(error, CUA_CLI_ERROR, 0, "no library given; see cua symbols --help");
        return 0;
    }
    g_autoptr(CuaElf) elf = cua_listing_open(operands[0], error);
    g_autoptr(GPtrArray) names =
        elf ? cua_listing_names(elf, operands + 1, all, demangle, error) : NULL;
    if (!names)
        return 0;
    if (!names->len)
        g_set_error(error, CUA_CLI_ERROR, 0, "%s has no function%s%s", cua_elf_path(elf),
                    operands[1] ? " that matches" : " with a name",
                    all ? "" : "; if it has a debug file, try --all");
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *safe = cua_text_safe(names->pdata[i]);
        puts(safe);
    }
    return 0;
}

const CuaCommand cua_command_symbols = {
    .name = "cua symbols",
    .operands = "LIBRARY [PATTERN...]",
    .summary = "list a library's functions, ready for -E",
    .description =
        "Prints the functions that LIBRARY exports, weak and indirect ones included, one "
        "a line; if it exports none that match, its other functions. LIBRARY is a path, "
        "or a name such as libz.so.1. Each PATTERN is a line of a list: a name, a glob, "
        "or an exclusion that starts with !.",
    .options = (const CuaOption *const[]){options, NULL},
    .error_status = CUA_STATUS_ERROR,
    .run = run,
};
