#include "analyzer/diff/diff.h"

#include "analyzer/diff/changes.h"
#include "format/trace.h"

struct CuaDiff {
    double tolerance;
    GPtrArray *profiles; /* those of the base first */
    guint base_runs;
    CuaChanges *changes; /* made when first needed */
};

CuaDiff *cua_diff_new(double tolerance)
{
    CuaDiff *diff = g_new0(CuaDiff, 1);
    diff->tolerance = tolerance;
    diff->profiles = g_ptr_array_new_with_free_func((GDestroyNotify)cua_profile_free);
    return diff;
}

void cua_diff_free(CuaDiff *diff)
{
    if (!diff)
        return;
    g_clear_pointer(&diff->changes, cua_changes_free);
    g_ptr_array_unref(diff->profiles);
    g_free(diff);
}

static void add_profile(CuaDiff *diff, CuaDiffSide side, CuaProfile *profile)
{
    g_clear_pointer(&diff->changes, cua_changes_free);
    g_ptr_array_insert(diff->profiles, side == CUA_DIFF_BASE ? (int)diff->base_runs++ : -1,
                       profile);
}

void cua_diff_add(CuaDiff *diff, CuaDiffSide side, const CuaReport *report)
{
    add_profile(diff, side, cua_profile_new(report));
}

static gboolean add_file(CuaDiff *diff, CuaDiffSide side, const char *path, GError **error)
{
    CuaProfile *profile = cua_profile_read(path, error);
    if (profile)
        add_profile(diff, side, profile);
    return profile != NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static gboolean is_other_file(const char *path, const GError *failure)
{
    return !g_str_has_suffix(path, ".trace") &&
           (g_error_matches(failure, CUA_TRACE_ERROR, CUA_TRACE_ERROR_FOREIGN) ||
            g_error_matches(failure, CUA_TRACE_ERROR, CUA_TRACE_ERROR_EMPTY));
}

/* A folder may hold other files too, and the .old copies that recording leaves. */
static gboolean add_folder(CuaDiff *diff, CuaDiffSide side, const char *folder, GError **error)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, error);
    if (!dir)
        return FALSE;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (name[0] != '.' && !g_str_has_suffix(name, ".old") &&
            g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    g_ptr_array_sort(paths, by_name);

    guint runs_before = diff->profiles->len;
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(GError) failure = NULL;
        if (!add_file(diff, side, paths->pdata[i], &failure) &&
            !is_other_file(paths->pdata[i], failure)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
    }
    if (diff->profiles->len == runs_before)
        g_set_error(error, CUA_TIMELINE_ERROR, 0,
                    "the folder %s holds no trace; record repeats with: cua run -o %s/1.trace ...",
                    folder, folder);
    return diff->profiles->len > runs_before;
}

gboolean cua_diff_add_path(CuaDiff *diff, CuaDiffSide side, const char *path, GError **error)
{
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? add_folder(diff, side, path, error)
                                                 : add_file(diff, side, path, error);
}

static const CuaChanges *changes_of(CuaDiff *diff)
{
    if (!diff->changes)
        diff->changes = cua_changes_new(diff->profiles, diff->base_runs, diff->tolerance);
    return diff->changes;
}

gboolean cua_diff_regressed(CuaDiff *diff)
{
    return changes_of(diff)->regressions > 0;
}

json_t *cua_diff_json(CuaDiff *diff)
{
    return cua_changes_json(changes_of(diff));
}

void cua_diff_print(CuaDiff *diff, FILE *out)
{
    cua_changes_print(changes_of(diff), out);
}

void cua_diff_print_markdown(CuaDiff *diff, const char *report_url, FILE *out)
{
    cua_changes_print_markdown(changes_of(diff), report_url, out);
}
