/* What changed between two recordings of a job, and whether that is a regression.
 *
 * Each side is one run or several repeats, whose spread is then the noise. A diff keeps only a
 * small profile of each run, so a report may be freed as soon as it has been added. */
#pragma once
#include "analyzer/report/report.h"

typedef struct CuaDiff CuaDiff;

typedef enum { CUA_DIFF_BASE, CUA_DIFF_NEW } CuaDiffSide;

#define CUA_DIFF_TOLERANCE 0.2

/* `tolerance` is the share by which a figure may grow. */
CuaDiff *cua_diff_new(double tolerance);
void cua_diff_free(CuaDiff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaDiff, cua_diff_free)

/* Adds a finished report as one run of a side. */
void cua_diff_add(CuaDiff *diff, CuaDiffSide side, const CuaReport *report);
/* Adds a trace, or every trace in a folder. */
gboolean cua_diff_add_path(CuaDiff *diff, CuaDiffSide side, const char *path, GError **error);

/* The following need a run on each side. */
gboolean cua_diff_regressed(CuaDiff *diff);
/* The document of `cua diff --json`; a new reference. */
json_t *cua_diff_json(CuaDiff *diff);
void cua_diff_print(CuaDiff *diff, FILE *out);
/* A pull-request comment. `report_url`, the address of the HTML report, may be NULL. */
void cua_diff_print_markdown(CuaDiff *diff, const char *report_url, FILE *out);
