#include "tracer/plan/scan.h"

#include <emmintrin.h>
#include <string.h>

#include "tracer/plan/x86_64/instruction.h"

enum { BLOCK_SIZE = 64, LEAD_SIZE = 2, FIELD_SIZE = 4 };

static inline __m128i equals(__m128i bytes, guint8 mask, guint8 value)
{
    return _mm_cmpeq_epi8(bytes & _mm_set1_epi8((char)mask), _mm_set1_epi8((char)value));
}

/* A bit for each of 16 places that the two bytes before it make a 32-bit distance. */
static inline guint64 find_fields(const guint8 *at)
{
    __m128i first = _mm_loadu_si128((const __m128i *)(at - 2));
    __m128i second = _mm_loadu_si128((const __m128i *)(at - 1));
    __m128i call_or_jump = equals(second, 0xfe, 0xe8);
    __m128i branch = equals(first, 0xff, 0x0f) & equals(second, 0xf0, 0x80);
    __m128i xbegin = equals(first, 0xff, 0xc7) & equals(second, 0xff, 0xf8);
    __m128i mov_lea_or_indirect =
        equals(first, 0xff, 0x8b) | equals(first, 0xff, 0x8d) | equals(first, 0xff, 0xff);
    __m128i rip_relative = mov_lea_or_indirect & equals(second, 0xc7, 0x05);
    return (guint)_mm_movemask_epi8(call_or_jump | branch | xbegin | rip_relative);
}

/* Reads from LEAD_SIZE bytes before the block to FIELD_SIZE bytes after it. Fields from `limit` on
 * do not count. */
static inline void scan_block(const guint8 *block, guint64 address, guint64 limit,
                              const CuaMarks *watched, GArray *hits)
{
    guint64 fields = find_fields(block) | find_fields(block + 16) << 16 |
                     find_fields(block + 32) << 32 | find_fields(block + 48) << 48;
    for (; fields; fields &= fields - 1) {
        guint offset = __builtin_ctzll(fields);
        gint32 distance;
        memcpy(&distance, block + offset, sizeof distance);
        guint64 to = address + offset + FIELD_SIZE + distance;
        if (G_UNLIKELY(cua_marks_has(watched, to)) && address + offset < limit)
            g_array_append_vals(hits, &(CuaScanHit){to, address + offset}, 1);
    }
}

void cua_scan_far(const CuaCodeSegment *segment, const CuaMarks *watched, GArray *hits)
{
    gsize size = segment->range.end - segment->range.start;
    if (size <= FIELD_SIZE)
        return;
    for (gsize at = 0; at < size; at += BLOCK_SIZE) {
        const guint8 *block = segment->bytes + at;
        guint8 edge[LEAD_SIZE + BLOCK_SIZE + FIELD_SIZE];
        if (G_UNLIKELY(at == 0 || size - at < BLOCK_SIZE + FIELD_SIZE)) {
            gsize lead = MIN(at, LEAD_SIZE);
            memset(edge, 0, sizeof edge);
            memcpy(edge + LEAD_SIZE - lead, block - lead,
                   lead + MIN(size - at, BLOCK_SIZE + FIELD_SIZE));
            block = edge + LEAD_SIZE;
        }
        scan_block(block, segment->range.start + at, segment->range.end - FIELD_SIZE + 1, watched,
                   hits);
    }
}

static gboolean is_short_branch(guint8 opcode)
{
    return (opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0 || opcode == 0xeb;
}

void cua_scan_near(const CuaCodeSegment *segment, CuaRange range, GArray *hits)
{
    guint64 first = MAX(range.start, segment->range.start + 1 + CUA_SHORT_REACH) - CUA_SHORT_REACH;
    guint64 end = MIN(range.end + CUA_SHORT_REACH, segment->range.end);
    const guint8 *byte = cua_segment_bytes(segment, first);
    for (guint64 field = first; field < end; field++, byte++) {
        guint64 to = field + 1 + (gint8)*byte;
        if (G_UNLIKELY(to - range.start < range.end - range.start) && is_short_branch(byte[-1]))
            g_array_append_vals(hits, &(CuaScanHit){to, field}, 1);
    }
}

void cua_scan_relocations(const CuaLayout *layout, const CuaMarks *watched, GArray *hits)
{
    gsize size;
    const guint8 *bytes = cua_elf_bytes_at(layout->elf, layout->relocations.start, &size);
    if (!bytes)
        return;
    size = MIN(size, layout->relocations.end - layout->relocations.start);
    for (gsize at = 0; at + sizeof(Elf64_Rela) <= size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela row;
        memcpy(&row, bytes + at, sizeof row);
        guint type = ELF64_R_TYPE(row.r_info);
        if ((type == R_X86_64_RELATIVE || type == R_X86_64_IRELATIVE) &&
            cua_marks_has(watched, row.r_addend))
            g_array_append_vals(hits, &(CuaScanHit){row.r_addend, 0}, 1);
    }
}
