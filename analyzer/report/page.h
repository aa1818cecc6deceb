/* The sections of the terminal report that come from findings.
 *
 * Each appends an empty line, a heading and up to `rows` rows, or nothing if it has nothing to add
 * to the others. */
#pragma once
#include "analyzer/text.h"
#include "analyzer/timeline/findings.h"

typedef struct {
    GString *out;
    const CuaStyle *style;
    const CuaFindings *findings;
    guint rows;

} CuaPage;

void cua_page_breakdown(const CuaPage *page);
void cua_page_phases(const CuaPage *page);
void cua_page_hotspots(const CuaPage *page);
void cua_page_commands(const CuaPage *page);
void cua_page_tree(const CuaPage *page);
void cua_page_threads(const CuaPage *page);

/* For the sections' own use, and the diff's. */
CuaInk cua_category_ink(CuaCategory category);
void cua_page_verdict(const CuaPage *page, const char *verdict);
void cua_page_heading(const CuaPage *page, const char *title, const char *remark);
/* Ends the present line with users' text, cut to the columns that are left after `used`. */
void cua_page_end_line(const CuaPage *page, guint used, const char *text);
