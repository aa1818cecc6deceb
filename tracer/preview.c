#include "tracer/preview.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tracer/locate.h"
#include "tracer/probes.h"

typedef struct {
    CuaSink sink;
    CuaPreviewFunc *each;
    void *data;
} Preview;

static void put(CuaSink *sink, const CuaEvent *event)
{
    Preview *preview = (Preview *)sink;
    if (event->kind != CUA_EVENT_UNPROBED || *event->unprobed.library)
        return;
    const CuaUnprobed *name = &event->unprobed;
    g_autofree char *reason =
        *name->hint ? g_strdup_printf("%s; did you mean %s?", name->reason, name->hint)
                    : g_strdup(name->reason);
    preview->each(NULL, name->symbol, "unprobed", reason, preview->data);
}

static CuaFile *open_program(CuaSession *session, const char *path)
{
    CuaProgramHead head = {{0}};
    g_autofree char *name = g_strdup(path);
    for (int depth = 0; depth < 5; depth++) {
        CuaFile *file = cua_catalog_file_named(session->catalog, getpid(), name);
        g_autoptr(GMappedFile) script = file ? NULL : g_mapped_file_new(name, FALSE, NULL);
        if (!script || g_mapped_file_get_length(script) < 3)
            return file;
        memcpy(&head, g_mapped_file_get_contents(script),
               MIN(g_mapped_file_get_length(script), sizeof head));
        if (head.text[0] != '#' || head.text[1] != '!')
            return NULL;
        g_free(name);
        name = g_strdup(cua_script_interpreter(&head));
    }
    return NULL;
}

/* The loader knows its own search rules best. It prints "NAME => PATH (ADDRESS)" or, for a library
 * named by its path, "PATH (ADDRESS)", and runs none of the program's code. */
static gboolean add_libraries(CuaSession *session, CuaFile *program, GPtrArray *files,
                              GError **error)
{
    const char *loader = cua_elf_interpreter(program->elf);
    if (!loader)
        return TRUE;
    g_autofree char *real_path = realpath(cua_elf_path(program->elf), NULL);
    const char *argv[] = {loader, "--list", real_path, NULL};
    g_autofree char *listing = NULL, *complaint = NULL;
    if (!g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, &listing, &complaint, NULL, error))
        return FALSE;
    if (!*listing && *complaint) {
        g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_CANNOT_RUN, "%s", g_strchomp(complaint));
        return FALSE;
    }
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => "), *end = g_strrstr(line, " (0x");
        if (!end || (arrow && arrow + 4 > end))
            continue;
        *end = '\0';
        CuaFile *file =
            cua_catalog_file_named(session->catalog, getpid(), arrow ? arrow + 4 : g_strchug(line));
        if (file && !g_ptr_array_find(files, file, NULL))
            g_ptr_array_add(files, file);
    }
    return TRUE;
}

static void show_probe(const Preview *preview, const CuaProbe *probe, const CuaPlanProbe *planned)
{
    static const char *const ways[] = {
        [CUA_WAY_UNPROBED] = "unprobed", [CUA_WAY_JUMP] = "jump",     [CUA_WAY_SHORT_JUMP] = "jump",
        [CUA_WAY_TRAP] = "breakpoint",   [CUA_WAY_IMPORT] = "import",
    };
    const char *how = ways[planned->way], *reason = planned->reason;
    if (!probe->selected || (planned->way == CUA_WAY_UNPROBED && !reason))
        return;
    if (probe->role == CUA_PROBE_RESOLVER) {
        how = "indirect";
        reason = "the function that it picks at run time is probed";
    } else if (probe->role == CUA_PROBE_COUNTED && probe->kind != CUA_PROBE_BREAKPOINT && !reason) {
        reason = "only counted, as it reads its return address";
    }
    preview->each(cua_elf_name(probe->file->elf), probe->symbol, how, reason, preview->data);
}

gboolean cua_preview(const CuaRecordOptions *options, const char *command, CuaPreviewFunc *each,
                     void *data, GError **error)
{
    Preview preview = {{put, NULL}, each, data};
    g_autoptr(CuaSession) session = cua_session_new(options, &preview.sink);
    g_autofree char *path = cua_locate_command(command, error);
    if (!path)
        return FALSE;
    CuaFile *program = open_program(session, path);
    if (!program) {
        g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_CANNOT_RUN,
                    "%s is neither a program for this machine nor a script for one", path);
        return FALSE;
    }
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    g_ptr_array_add(files, program);
    if (!add_libraries(session, program, files, error))
        return FALSE;

    gboolean jumps = !options->breakpoints && cua_command_kind(path) == CUA_EXEC_WITH_GUEST;
    CuaPlanStyle style = jumps ? CUA_PLAN_JUMPS : CUA_PLAN_TRAPS;
    g_autoptr(GPtrArray) beside = g_ptr_array_new();
    for (guint i = 0; i < files->len; i++)
        cua_selection_notice(options->selection, ((CuaFile *)files->pdata[i])->elf, i == 0);
    for (guint i = 0; i < files->len; i++) {
        const GArray *wants = cua_probes_wanted(session, files->pdata[i], i == 0, style);
        const CuaProbeSet *set =
            wants->len ? cua_probe_set(session, files->pdata[i], style, wants, beside) : NULL;
        for (gsize j = 0; set && j < set->count; j++)
            show_probe(&preview, &set->probes[j], &cua_plan_probes(set->plan)[j]);
    }
    cua_catalog_report_unmatched(session->catalog);
    return TRUE;
}
