#include "tests/sweep/listing.h"

#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROUNDING_SIZE = 6,     /* of any AVX-512 instruction with a rounding mode */
    OUT_OF_STEP_SIZE = 32, /* after an instruction that Capstone does not know */
};

static gboolean is_branch_name(const char *mnemonic)
{
    return mnemonic[0] == 'j' || strstr(mnemonic, " j") || strstr(mnemonic, "call") ||
           g_str_has_prefix(mnemonic, "loop") || strcmp(mnemonic, "xbegin") == 0;
}

gboolean listing_decode(const Listing *listing, const guint8 *bytes, gsize size, guint64 address,
                        Line *line)
{
    cs_insn *insn = listing->scratch;
    line->address = line->end = address;
    if (!cs_disasm_iter(listing->capstone, &bytes, &size, &line->end, insn))
        return FALSE;
    if (strstr(insn->op_str, "-sae}"))
        line->end = address + ROUNDING_SIZE; /* Capstone 4 takes a byte too many */
    line->id = insn->id;
    line->target = line->operand = 0;

    char *rip = strstr(insn->op_str, "[rip");
    if (rip) {
        guint64 distance = rip[4] == ']' ? 0 : strtoull(rip + 7, NULL, 0);
        line->operand =
            rip[4] == ' ' && rip[5] == '-' ? line->end - distance : line->end + distance;
        memmove(rip + 4, strchr(rip, ']'), strlen(strchr(rip, ']')) + 1);
    } else if (g_ascii_isdigit(insn->op_str[0]) && is_branch_name(insn->mnemonic)) {
        line->target = strtoull(insn->op_str, NULL, 0);
        insn->op_str[0] = '\0';
    }
    g_strlcpy(line->text, insn->op_str, sizeof line->text);
    return TRUE;
}

gboolean line_ends_flow(const Line *line)
{
    return line->id == X86_INS_JMP || line->id == X86_INS_RET || line->id == X86_INS_UD2 ||
           line->id == X86_INS_UD2B || line->id == X86_INS_HLT;
}

static gboolean line_is_padding(const Line *line)
{
    return line->id == X86_INS_NOP || line->id == X86_INS_INT3;
}

static gboolean is_epilogue(const Line *line)
{
    return line->id == X86_INS_POP || line->id == X86_INS_LEAVE ||
           ((line->id == X86_INS_ADD || line->id == X86_INS_SUB) &&
            g_str_has_prefix(line->text, "rsp,"));
}

static gboolean has_frame(Dwarf_CFI *frames, guint64 address)
{
    Dwarf_Frame *frame = NULL;
    gboolean found = dwarf_cfi_addrframe(frames, address, &frame) == 0;
    free(frame);
    return found;
}

/* A linear decode that starts afresh at both ends of each symbol. */
static void list_range(Listing *listing, Dwarf_CFI *frames, guint64 start, guint64 end)
{
    gsize size, symbol_count, next = 0;
    const guint8 *bytes = cua_elf_bytes_at(listing->elf, start, &size);
    const CuaSymbol *symbols = cua_elf_functions(listing->elf, &symbol_count);
    end = bytes ? MIN(end, start + size) : start;
    guint64 dead_from = 0, in_step_from = 0, call_end = 0;
    gboolean follows_epilogue = FALSE;
    for (guint64 address = start; address < end;) {
        while (next < symbol_count && symbols[next].address <= address)
            next++;
        guint64 limit = next < symbol_count ? MIN(end, symbols[next].address) : end;
        guint64 symbol_end = next ? symbols[next - 1].address + symbols[next - 1].size : 0;
        if (address < symbol_end)
            limit = MIN(limit, symbol_end);
        Line line;
        if (!listing_decode(listing, bytes + (address - start), limit - address, address, &line))
            line = (Line){.end = address + 1};
        if (line.id == X86_INS_INVALID)
            in_step_from = MIN(limit, address + OUT_OF_STEP_SIZE);
        if (line.id == X86_INS_CALL)
            call_end = line.end;
        else if (address == call_end && line_is_padding(&line) && !has_frame(frames, address))
            dead_from = address;
        if (line.target && address >= in_step_from)
            g_array_append_vals(listing->edges, &(Edge){address, line.target}, 1);
        if (line.id == X86_INS_JMP && follows_epilogue)
            g_hash_table_add(listing->tail_jumps, GSIZE_TO_POINTER(address));
        follows_epilogue =
            is_epilogue(&line) || (follows_epilogue && !line.target && !line_ends_flow(&line));
        if (address < in_step_from) {
            dead_from = dead_from ? dead_from : address; /* for all that Capstone can tell */
        } else if (!line_is_padding(&line)) {
            if (dead_from && dead_from < address)
                g_array_append_vals(listing->dead, &(Edge){dead_from, address}, 1);
            dead_from = line_ends_flow(&line) ? line.end : 0;
        }
        address = line.end;
    }
    if (dead_from)
        g_array_append_vals(listing->dead, &(Edge){dead_from, end}, 1);
}

Listing *listing_new(CuaElf *elf)
{
    Listing *listing = g_new0(Listing, 1);
    listing->elf = elf;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &listing->capstone) != CS_ERR_OK)
        g_error("Capstone was built without x86-64");
    listing->scratch = cs_malloc(listing->capstone);
    listing->edges = g_array_new(FALSE, FALSE, sizeof(Edge));
    listing->tail_jumps = g_hash_table_new(NULL, NULL);
    listing->dead = g_array_new(FALSE, FALSE, sizeof(Edge));
    Dwarf_CFI *frames = dwarf_getcfi_elf(cua_elf_handle(elf));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(cua_elf_handle(elf), section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
            list_range(listing, frames, header.sh_addr, header.sh_addr + header.sh_size);
    }
    dwarf_cfi_end(frames);
    return listing;
}

void listing_free(Listing *listing)
{
    cs_free(listing->scratch, 1);
    cs_close(&listing->capstone);
    g_array_unref(listing->edges);
    g_array_unref(listing->dead);
    g_hash_table_unref(listing->tail_jumps);
    g_free(listing);
}
