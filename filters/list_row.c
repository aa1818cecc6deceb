#include "filters/list_row.h"

#include <string.h>

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define NM_TYPES "AaBbCcDdGgIiNnpRrSsTtUuVvWw?"
#define NM_FUNCTION_TYPES "TtWi"
#define NM_UNDEFINED_TYPES "Uvw"

enum { ADDRESS_DIGITS = 8 }; /* at least */

/* A run of characters between blanks; empty at either end of the line. */
typedef struct {
    char *text;
    gsize size;
} Word;

static Word word_at(char *text)
{
    text += strspn(text, BLANKS);
    return (Word){text, strcspn(text, BLANKS)};
}

static Word word_after(Word word)
{
    return word_at(word.text + word.size);
}

static Word word_before(const char *line, char *end)
{
    while (end > line && g_ascii_isspace(end[-1]))
        end--;
    char *start = end;
    while (start > line && !g_ascii_isspace(start[-1]))
        start--;
    return (Word){start, end - start};
}

static gboolean is(Word word, const char *text)
{
    return word.size == strlen(text) && memcmp(word.text, text, word.size) == 0;
}

static gboolean is_hex(Word word, gsize min_digits)
{
    return word.size >= min_digits && strspn(word.text, HEX_DIGITS) == word.size;
}

static gboolean is_letter(Word word, const char *letters)
{
    return word.size == 1 && strchr(letters, word.text[0]);
}

static CuaRow nm_row(Word type, char *name)
{
    return (CuaRow){is_letter(type, NM_FUNCTION_TYPES) ? CUA_ROW_FUNCTION : CUA_ROW_IGNORED, name,
                    NULL, 0};
}

static gboolean is_heading(const char *line)
{
    return g_str_has_suffix(line, ":") || strstr(line, " file format ") ||
           g_str_has_prefix(line, "Num:") || g_str_has_prefix(line, "File: ") ||
           g_str_has_suffix(line, "no symbols") ||
           (g_str_has_prefix(line, "Name ") && g_str_has_suffix(line, " Section"));
}

/*     24: 0000000000003b20     7 FUNC    GLOBAL DEFAULT   13 crc32@@ZLIB_1.2.0 (2) */
static gboolean parse_readelf(char *line, CuaRow *row)
{
    Word number = word_at(line);
    Word address = word_after(number);
    if (number.size != strspn(line, "0123456789") + 1 || line[number.size - 1] != ':' ||
        !is_hex(address, ADDRESS_DIGITS))
        return FALSE;
    Word type = word_after(word_after(address));
    Word visibility = type;
    while (visibility.size && !is(visibility, "DEFAULT") && !is(visibility, "PROTECTED") &&
           !is(visibility, "HIDDEN") && !is(visibility, "INTERNAL"))
        visibility = word_after(visibility);
    if (!visibility.size)
        return FALSE;

    Word section = word_after(visibility);
    row->name = word_after(section).text;
    row->address = g_ascii_strtoull(address.text, NULL, 16);
    char *version = strchr(row->name, '@');
    if (version)
        version[strcspn(version, BLANKS)] = '\0';
    /* An IFUNC is "<OS specific>: 10" in a file that does not declare the GNU ABI. */
    gboolean is_function = is(type, "FUNC") || is(type, "IFUNC") || is(type, "GNU_IFUNC") ||
                           g_str_has_prefix(type.text, "<OS specific>: 10");
    if (!g_ascii_isdigit(*section.text) || !(is_function || is(type, "NOTYPE")))
        row->kind = CUA_ROW_IGNORED;
    else
        row->kind = is_function ? CUA_ROW_FUNCTION : CUA_ROW_UNTYPED;
    return TRUE;
}

/* The column is absent from a file without versions, and a demangled name has words too. */
static gboolean is_objdump_version(Word size, Word word)
{
    Word next = word_after(word);
    if (!next.size || word.text[0] == '.')
        return FALSE;
    if (word.text[0] == '(')
        return word.text[word.size - 1] == ')';
    gboolean in_column = word.text == size.text + size.size + 2;
    gboolean before_symbol = !strpbrk(word.text, "(<");
    return in_column || before_symbol || is(word, "Base");
}

/* 0000000000003b20 g    DF .text  0000000000000007  ZLIB_1.2.0  crc32 */
static gboolean parse_objdump(char *line, CuaRow *row)
{
    Word address = word_at(line);
    if (!is_hex(address, ADDRESS_DIGITS))
        return FALSE;
    Word section = word_after(address);
    gboolean is_function = FALSE, is_other = FALSE;
    for (; section.size && strspn(section.text, "lgu!wCWIiDdFfO") == section.size;
         section = word_after(section)) {
        is_function |= strcspn(section.text, "Fi") < section.size;
        is_other |= strcspn(section.text, "Odf") < section.size;
    }
    Word size = word_after(section);
    if (section.size < 2 || !is_hex(size, ADDRESS_DIGITS))
        return FALSE;

    Word name = word_after(size);
    if (is_objdump_version(size, name)) {
        Word version = name;
        name = word_after(version);
        gboolean is_hidden = version.text[0] == '(';
        version.text[version.size - is_hidden] = '\0';
        row->version = version.text + is_hidden;
    }
    if (is(name, ".hidden") || is(name, ".protected") || is(name, ".internal"))
        name = word_after(name);
    row->name = name.text;
    gboolean is_code = is_function || (!is_other && g_str_has_prefix(section.text, ".text"));
    row->kind = is_code && section.text[0] != '*' ? CUA_ROW_FUNCTION : CUA_ROW_IGNORED;
    return TRUE;
}

/* Hardly a name: nm pads addresses with zeros. */
static gboolean is_full_address(Word word)
{
    return is_hex(word, 2 * ADDRESS_DIGITS) || g_ascii_isdigit(*word.text);
}

/* T ADDRESS [SIZE], and no more */
static gboolean is_posix_tail(Word type)
{
    Word address = word_after(type), size = word_after(address);
    return is_letter(type, NM_TYPES) && is_hex(address, 1) && is_hex(size, 0) &&
           !word_after(size).size;
}

/* [ADDRESS [SIZE]] T crc32 */
static gboolean parse_nm_bsd(char *line, CuaRow *row)
{
    Word type = word_at(line);
    while (is_hex(type, ADDRESS_DIGITS))
        type = word_after(type);
    char *name = word_after(type).text;
    if (!is_letter(type, NM_TYPES) || !*name)
        return FALSE;
    /* Without an address the letter may start a name: "A :: f ( )", "B make<B>()". */
    if (type.text == line) {
        gboolean is_usual = is_letter(type, NM_FUNCTION_TYPES NM_UNDEFINED_TYPES);
        if (strchr(is_usual ? ":<" : ":<*&", *name) || (!is_usual && strchr(name, '(')) ||
            (*name == '(' && !g_str_has_prefix(name, "(anonymous")))
            return FALSE;
    }
    /* The name in a row of nm -P may pass for a type or an address: "g T 1139 b". */
    Word first = word_at(line);
    if (!is_full_address(first) && is_posix_tail(word_after(first)))
        return FALSE;
    name[strcspn(name, "\t")] = '\0';
    *row = nm_row(type, name);
    return TRUE;
}

/* crc32 T ADDRESS [SIZE], or free U */
static gboolean parse_nm_posix(char *line, CuaRow *row)
{
    Word last = word_before(line, line + strlen(line));
    Word second = word_before(line, last.text);
    Word third = word_before(line, second.text);
    Word type;
    if (is_hex(last, 1) && is_hex(second, 1) && is_letter(third, NM_TYPES) && third.text != line)
        type = third;
    else if (is_hex(last, 1) && is_letter(second, NM_TYPES))
        type = second;
    else if (is_letter(last, NM_UNDEFINED_TYPES))
        type = last;
    else
        return FALSE;
    if (type.text == line)
        return FALSE;
    type.text[-1] = '\0';
    *row = nm_row(type, line);
    return TRUE;
}

/* crc32 |ADDRESS| T | FUNC|SIZE| |.text, read from the end because of operator| */
static gboolean parse_nm_sysv(char *line, CuaRow *row)
{
    enum { BARS = 6 };
    char *bars[BARS];
    char *end = line + strlen(line);
    for (int i = BARS - 1; i >= 0; i--)
        if (!(end = bars[i] = memrchr(line, '|', end - line)))
            return FALSE;
    Word type = word_at(bars[1] + 1);
    if (!is_letter(type, NM_TYPES))
        return FALSE;
    *bars[0] = '\0';
    *row = nm_row(type, line);
    return TRUE;
}

/* nm -A and grep put "FILE:" or "ARCHIVE:MEMBER:" in front. Names hold colons only in pairs and in
 * [abi:tags], however they are spaced. */
static char *skip_file_name(char *line)
{
    char *start = line;
    for (char *colon = line; (colon = strchr(colon, ':')); colon++) {
        if (colon[1] == ':' || (colon - line >= 4 && memcmp(colon - 4, "[abi", 4) == 0))
            break;
        start = colon + 1;
        if (g_ascii_isspace(*start) || is_hex(word_at(start), ADDRESS_DIGITS))
            break;
    }
    return word_at(start).text;
}

/* nm -l ends a row of any format with a tab and FILE:LINE. */
static void drop_source_line(char *line)
{
    char *tab = strrchr(line, '\t');
    const char *colon = tab ? strrchr(tab, ':') : NULL;
    if (colon && colon[1] && colon[1 + strspn(colon + 1, "0123456789")] == '\0') {
        *tab = '\0';
        g_strchomp(line);
    }
}

CuaRow cua_row_parse(char *line)
{
    CuaRow row = {CUA_ROW_NONE, NULL, NULL, 0};
    if (is_heading(line))
        return (CuaRow){CUA_ROW_IGNORED, NULL, NULL, 0};
    drop_source_line(line);
    if (!strpbrk(line, BLANKS) || parse_readelf(line, &row))
        return row;
    char *start = skip_file_name(line);
    if (parse_nm_sysv(start, &row) || parse_objdump(start, &row) || parse_nm_bsd(start, &row) ||
        parse_nm_posix(start, &row))
        g_strchomp(row.name);
    return row;
}
