#include "tracer/plan/frames.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "format/compare.h"
#include "tracer/plan/layout.h"
#include "tracer/plan/machine.h"

/* As in .eh_frame_hdr: distances from `base`. */
typedef struct {
    gint32 start;
    gint32 record;
} Row;

struct CuaFrames {
    CuaElf *elf;
    guint64 base;
    const guint8 *rows; /* perhaps unaligned */
    gsize count;
    GArray *own_rows; /* for a file without the table */
};

/* Reads past the end give zeros and set `failed`. */
typedef struct {
    const guint8 *bytes;
    gsize left;
    guint64 address;
    gboolean failed;
} Reader;

typedef struct {
    guint64 code_factor;
    gint64 data_factor;
    guint64 return_column;
    guint8 address_encoding;
    guint8 pads_encoding;
    gboolean has_augmentation;
    gboolean is_signal_frame;
    Reader program;
} Cie;

static Reader reader_at(const CuaElf *elf, guint64 address)
{
    Reader reader = {.address = address};
    reader.bytes = cua_elf_bytes_at(elf, address, &reader.left);
    if (!reader.bytes)
        reader = (Reader){.bytes = (const guint8 *)"", .failed = TRUE};
    return reader;
}

/* Splits off the next `size` bytes. */
static Reader take(Reader *reader, guint64 size)
{
    if (size > reader->left) {
        reader->failed = TRUE;
        reader->left = size = 0;
    }
    Reader part = {reader->bytes, size, reader->address, reader->failed};
    reader->bytes += size;
    reader->address += size;
    reader->left -= size;
    return part;
}

static inline guint64 read_unsigned(Reader *reader, gsize size)
{
    guint64 value = 0;
    Reader part = take(reader, size);
    if (part.left)
        memcpy(&value, part.bytes, size);
    return value;
}

static guint64 read_leb(Reader *reader, gboolean is_signed)
{
    guint64 value = 0;
    for (guint shift = 0; shift < 64; shift += 7) {
        guint64 byte = read_unsigned(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= G_MAXUINT64 << (shift + 7);
        break;
    }
    return value;
}

static guint64 read_number(Reader *reader, guint8 encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128:
        return read_leb(reader, FALSE);
    case DW_EH_PE_sleb128:
        return read_leb(reader, TRUE);
    case DW_EH_PE_udata2:
        return read_unsigned(reader, 2);
    case DW_EH_PE_sdata2:
        return (gint16)read_unsigned(reader, 2);
    case DW_EH_PE_udata4:
        return read_unsigned(reader, 4);
    case DW_EH_PE_sdata4:
        return (gint32)read_unsigned(reader, 4);
    default:
        return read_unsigned(reader, 8);
    }
}

static guint64 read_address(Reader *reader, guint8 encoding)
{
    guint64 base = (encoding & 0x70) == DW_EH_PE_pcrel ? reader->address : 0;
    return base + read_number(reader, encoding);
}

static Reader take_record(Reader *reader)
{
    return take(reader, read_unsigned(reader, 4));
}

static void read_augmentation(Reader data, const char *letters, Cie *cie)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            cie->address_encoding = read_unsigned(&data, 1);
        else if (*letters == 'L')
            cie->pads_encoding = read_unsigned(&data, 1);
        else if (*letters == 'P')
            read_number(&data, read_unsigned(&data, 1));
        else if (*letters == 'S')
            cie->is_signal_frame = TRUE;
    }
}

static gboolean read_cie(const CuaElf *elf, guint64 address, Cie *cie)
{
    Reader file = reader_at(elf, address);
    Reader reader = take_record(&file);
    if (read_unsigned(&reader, 4) != 0)
        return FALSE;
    guint version = read_unsigned(&reader, 1);
    const char *letters = (const char *)reader.bytes;
    take(&reader, strnlen(letters, reader.left) + 1);
    if (reader.failed)
        return FALSE;

    *cie = (Cie){.pads_encoding = DW_EH_PE_omit, .has_augmentation = letters[0] == 'z'};
    cie->code_factor = read_leb(&reader, FALSE);
    cie->data_factor = (gint64)read_leb(&reader, TRUE);
    cie->return_column = version == 1 ? read_unsigned(&reader, 1) : read_leb(&reader, FALSE);
    if (cie->has_augmentation)
        read_augmentation(take(&reader, read_leb(&reader, FALSE)), letters, cie);
    cie->program = reader;
    return !reader.failed;
}

static gboolean read_fde(const CuaElf *elf, guint64 address, CuaFde *frame, Cie *cie,
                         Reader *program)
{
    Reader file = reader_at(elf, address);
    Reader reader = take_record(&file);
    guint64 cie_distance = read_unsigned(&reader, 4);
    if (!cie_distance || !read_cie(elf, address + 4 - cie_distance, cie))
        return FALSE;

    *frame = (CuaFde){.record = address};
    frame->start = read_address(&reader, cie->address_encoding);
    frame->end = frame->start + read_number(&reader, cie->address_encoding);
    if (cie->has_augmentation) {
        Reader data = take(&reader, read_leb(&reader, FALSE));
        frame->has_landing_pads =
            cie->pads_encoding != DW_EH_PE_omit && read_number(&data, cie->pads_encoding) != 0;
    }
    *program = reader;
    return !reader.failed && frame->start <= frame->end;
}

static gboolean use_header(CuaFrames *frames, guint64 header)
{
    Reader reader = reader_at(frames->elf, header);
    guint version = read_unsigned(&reader, 1);
    guint8 pointer_encoding = read_unsigned(&reader, 1);
    guint8 count_encoding = read_unsigned(&reader, 1);
    guint8 row_encoding = read_unsigned(&reader, 1);
    read_number(&reader, pointer_encoding);
    guint64 count = read_number(&reader, count_encoding);
    if (reader.failed || version != 1 || row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        count > reader.left / sizeof(Row))
        return FALSE;

    frames->base = header;
    frames->rows = reader.bytes;
    frames->count = count;
    return TRUE;
}

static int compare_rows(const void *left, const void *right)
{
    const Row *a = left, *b = right;
    return CUA_COMPARE(a->start, b->start);
}

/* Static programs are linked without the table. */
static void index_section(CuaFrames *frames)
{
    CuaRange section = cua_layout_find_section(frames->elf, ".eh_frame");
    Reader reader = reader_at(frames->elf, section.start);
    reader.left = MIN(reader.left, section.end - section.start);
    frames->base = section.start;
    frames->own_rows = g_array_new(FALSE, FALSE, sizeof(Row));
    for (; reader.left; take_record(&reader)) {
        CuaFde frame;
        Cie cie;
        Reader program;
        if (!read_fde(frames->elf, reader.address, &frame, &cie, &program))
            continue;
        Row row = {(gint32)(frame.start - frames->base), (gint32)(frame.record - frames->base)};
        g_array_append_val(frames->own_rows, row);
    }
    g_array_sort(frames->own_rows, compare_rows);
    frames->rows = (const guint8 *)frames->own_rows->data;
    frames->count = frames->own_rows->len;
}

CuaFrames *cua_frames_new(CuaElf *elf, guint64 header)
{
    CuaFrames *frames = g_new0(CuaFrames, 1);
    frames->elf = elf;
    if (!header || !use_header(frames, header))
        index_section(frames);
    return frames;
}

void cua_frames_free(CuaFrames *frames)
{
    g_clear_pointer(&frames->own_rows, g_array_unref);
    g_free(frames);
}

static Row row_at(const CuaFrames *frames, gsize index)
{
    Row row;
    memcpy(&row, frames->rows + index * sizeof row, sizeof row);
    return row;
}

static gsize count_up_to(const CuaFrames *frames, guint64 address)
{
    gsize low = 0, high = frames->count;
    while (low < high) {
        gsize middle = (low + high) / 2;
        if (frames->base + row_at(frames, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

gboolean cua_frames_before(const CuaFrames *frames, guint64 address, CuaFde *frame)
{
    gsize count = count_up_to(frames, address);
    if (!count)
        return FALSE;
    Cie cie;
    Reader program;
    guint64 record = frames->base + row_at(frames, count - 1).record;
    return read_fde(frames->elf, record, frame, &cie, &program) && frame->start <= address;
}

guint64 cua_frames_next_start(const CuaFrames *frames, guint64 address)
{
    gsize count = count_up_to(frames, address);
    return count < frames->count ? frames->base + row_at(frames, count).start : G_MAXUINT64;
}

typedef struct {
    guint64 reg; /* G_MAXUINT64 for an expression */
    guint64 offset;
    gboolean has_no_caller;
} Rule;

typedef struct {
    const Cie *cie;
    guint64 address;
    Rule rule;
    Rule saved[8];
    guint saved_count;
} Machine;

/* Steps over the operands of an instruction that says where a register is saved. */
static void skip_operands(Reader *program, guint8 opcode)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
    case DW_CFA_GNU_negative_offset_extended:
        read_leb(program, FALSE);
        G_GNUC_FALLTHROUGH;
    case DW_CFA_offset:
    case DW_CFA_restore_extended:
    case DW_CFA_same_value:
    case DW_CFA_GNU_args_size:
        read_leb(program, FALSE);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        read_leb(program, FALSE);
        take(program, read_leb(program, FALSE));
        break;
    default:
        break;
    }
}

static void step(Machine *machine, Reader *program)
{
    const Cie *cie = machine->cie;
    Rule *rule = &machine->rule;
    guint8 byte = read_unsigned(program, 1);
    guint8 opcode = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (opcode) {
    case DW_CFA_advance_loc:
        machine->address += (byte & 0x3f) * cie->code_factor;
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->address +=
            read_unsigned(program, 1u << (opcode - DW_CFA_advance_loc1)) * cie->code_factor;
        break;
    case DW_CFA_set_loc:
        machine->address = read_address(program, cie->address_encoding);
        break;
    case DW_CFA_def_cfa:
        rule->reg = read_leb(program, FALSE);
        G_GNUC_FALLTHROUGH;
    case DW_CFA_def_cfa_offset:
        rule->offset = read_leb(program, FALSE);
        break;
    case DW_CFA_def_cfa_sf:
        rule->reg = read_leb(program, FALSE);
        G_GNUC_FALLTHROUGH;
    case DW_CFA_def_cfa_offset_sf:
        rule->offset = read_leb(program, TRUE) * (guint64)cie->data_factor;
        break;
    case DW_CFA_def_cfa_register:
        rule->reg = read_leb(program, FALSE);
        break;
    case DW_CFA_def_cfa_expression:
        rule->reg = G_MAXUINT64;
        take(program, read_leb(program, FALSE));
        break;
    case DW_CFA_undefined:
        rule->has_no_caller |= read_leb(program, FALSE) == cie->return_column;
        break;
    case DW_CFA_remember_state:
        if (machine->saved_count < G_N_ELEMENTS(machine->saved))
            machine->saved[machine->saved_count++] = *rule;
        break;
    case DW_CFA_restore_state:
        if (machine->saved_count)
            *rule = machine->saved[--machine->saved_count];
        break;
    default:
        skip_operands(program, opcode);
    }
}

gboolean cua_frames_is_entry(const CuaFrames *frames, const CuaFde *frame, guint64 address)
{
    CuaFde again;
    Cie cie;
    Reader program;
    if (!read_fde(frames->elf, frame->record, &again, &cie, &program) || cie.is_signal_frame)
        return FALSE;

    Machine machine = {.cie = &cie, .address = frame->start};
    while (cie.program.left)
        step(&machine, &cie.program);
    while (program.left && machine.address <= address)
        step(&machine, &program);
    return machine.rule.reg == CUA_DWARF_STACK_POINTER &&
           machine.rule.offset == CUA_ENTRY_FRAME_SIZE && !machine.rule.has_no_caller;
}
