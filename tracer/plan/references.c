#include "tracer/plan/references.h"

#include "format/compare.h"

enum { LOCAL_REACH = 1024 };

struct CuaReferences {
    CuaCode *code;
    gboolean is_local;
    CuaMarks watched;
    GArray *fresh; /* of CuaRange: watched, but not yet scanned for */
    GArray *hits;
};

CuaReferences *cua_references_new(CuaCode *code, gboolean is_local)
{
    CuaReferences *references = g_new(CuaReferences, 1);
    references->code = code;
    references->is_local = is_local;
    references->watched = cua_marks_new(code->layout->span);
    references->fresh = g_array_new(FALSE, FALSE, sizeof(CuaRange));
    references->hits = g_array_new(FALSE, FALSE, sizeof(CuaScanHit));
    return references;
}

void cua_references_free(CuaReferences *references)
{
    cua_marks_clear(&references->watched);
    g_array_unref(references->fresh);
    g_array_unref(references->hits);
    g_free(references);
}

void cua_references_watch(CuaReferences *references, CuaRange range)
{
    for (guint64 address = range.start; address < range.end; address++) {
        CuaRange run = {address, address};
        while (run.end < range.end && !cua_marks_has(&references->watched, run.end))
            cua_marks_add(&references->watched, run.end++);
        if (run.end > run.start)
            g_array_append_val(references->fresh, run);
        address = run.end;
    }
}

static int compare_hits(const void *left, const void *right)
{
    const CuaScanHit *a = left, *b = right;
    if (a->to != b->to)
        return a->to < b->to ? -1 : 1;
    return CUA_COMPARE(a->field, b->field);
}

/* Assembly exports labels without calling them functions, and other modules may call them. */
static void scan_symbols(const CuaLayout *layout, const CuaMarks *watched, GArray *hits)
{
    gsize count;
    const Elf64_Sym *symbols = cua_elf_dynamic_entries(layout->elf, &count);
    for (gsize i = 0; i < count; i++)
        if (ELF64_ST_TYPE(symbols[i].st_info) != STT_TLS &&
            cua_marks_has(watched, symbols[i].st_value))
            g_array_append_vals(hits, &(CuaScanHit){symbols[i].st_value, 0}, 1);
}

static void scan_segment(CuaReferences *references, const CuaCodeSegment *segment,
                         const CuaMarks *fresh)
{
    if (!references->is_local)
        cua_scan_far(segment, fresh, references->hits);
    for (guint i = 0; i < references->fresh->len; i++) {
        CuaRange range = g_array_index(references->fresh, CuaRange, i);
        if (range.start >= segment->range.end || range.end <= segment->range.start)
            continue;
        cua_scan_near(segment, range, references->hits);
        if (!references->is_local)
            continue;
        guint64 start = MAX(range.start, segment->range.start + LOCAL_REACH) - LOCAL_REACH;
        guint64 end = MIN(range.end + LOCAL_REACH, segment->range.end);
        cua_scan_far(&(CuaCodeSegment){{start, end}, end, cua_segment_bytes(segment, start)}, fresh,
                     references->hits);
    }
}

void cua_references_scan(CuaReferences *references)
{
    if (!references->fresh->len)
        return;

    const CuaLayout *layout = references->code->layout;
    CuaMarks fresh = cua_marks_new(layout->span);
    for (guint i = 0; i < references->fresh->len; i++)
        cua_marks_add_range(&fresh, g_array_index(references->fresh, CuaRange, i));
    for (guint i = 0; i < layout->segments->len; i++)
        scan_segment(references, &g_array_index(layout->segments, CuaCodeSegment, i), &fresh);
    if (!references->is_local) {
        cua_scan_relocations(layout, &fresh, references->hits);
        scan_symbols(layout, &fresh, references->hits);
    }
    cua_marks_clear(&fresh);
    g_array_set_size(references->fresh, 0);
    g_array_sort(references->hits, compare_hits);
}

static gsize count_hits_below(const GArray *hits, guint64 address)
{
    gsize low = 0, high = hits->len;
    while (low < high) {
        gsize middle = (low + high) / 2;
        if (g_array_index(hits, CuaScanHit, middle).to < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const CuaScanHit *cua_references_hits(const CuaReferences *references, CuaRange range, gsize *count)
{
    gsize first = count_hits_below(references->hits, range.start);
    *count = count_hits_below(references->hits, MAX(range.start, range.end)) - first;
    return *count ? &g_array_index(references->hits, CuaScanHit, first) : NULL;
}

CuaHitKind cua_references_verify(CuaReferences *references, const CuaScanHit *hit,
                                 CuaInstruction *branch)
{
    if (!hit->field || !cua_code_instruction_over(references->code, hit->field, branch))
        return CUA_HIT_FIXED;
    if (!cua_instruction_has_target(branch) || branch->target != hit->to)
        return CUA_HIT_FALSE;
    gboolean is_branch = branch->form.flow == CUA_FLOW_BRANCH || branch->form.flow == CUA_FLOW_JUMP;
    return is_branch ? CUA_HIT_BRANCH : CUA_HIT_FIXED;
}

gboolean cua_references_none(CuaReferences *references, CuaRange range, CuaRange except)
{
    g_assert(!references->fresh->len);
    for (guint64 address = range.start; address < range.end; address++)
        if (!cua_marks_has(&references->watched, address))
            return FALSE;

    gsize count;
    const CuaScanHit *hits = cua_references_hits(references, range, &count);
    for (gsize i = 0; i < count; i++) {
        CuaInstruction branch;
        CuaHitKind kind = cua_references_verify(references, &hits[i], &branch);
        if (kind == CUA_HIT_FIXED ||
            (kind == CUA_HIT_BRANCH && !cua_range_has(except, branch.address)))
            return FALSE;
    }
    return TRUE;
}
