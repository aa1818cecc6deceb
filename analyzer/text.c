#include "analyzer/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_COLUMNS = 120, MIN_COLUMNS = 40, MAX_COLUMNS = 10000 };

CuaFigure cua_text_duration(guint64 ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)ns;
    guint unit = 0;
    for (; unit + 1 < G_N_ELEMENTS(units) && value >= 999.5; unit++)
        value /= 1000;
    int decimals = (value < 99.95) + (value < 9.995);
    CuaFigure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit ? decimals : 0, value, units[unit]);
    return figure;
}

CuaFigure cua_text_count(guint64 count)
{
    char digits[21];
    int length = snprintf(digits, sizeof digits, "%" G_GUINT64_FORMAT, count);
    CuaFigure figure = {{0}};
    char *out = figure.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}

CuaFigure cua_text_percent(guint64 part, guint64 whole)
{
    if (!part || !whole)
        return (CuaFigure){"0%"};
    double percent = 100.0 * (double)part / (double)whole;
    if (percent < 0.1)
        return (CuaFigure){"<0.1%"};
    CuaFigure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f%%", percent < 9.95, percent);
    return figure;
}

const char *cua_text_plural(guint64 count)
{
    return count == 1 ? "" : "s";
}

/* Besides control characters, those that reorder or break the line around them. */
static gboolean is_harmful(gunichar c)
{
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *cua_text_safe(const char *text)
{
    GString *safe = g_string_sized_new(strlen(text));
    while (*text) {
        if (g_ascii_isprint(*text)) {
            g_string_append_c(safe, *text++);
            continue;
        }
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(c) && !is_harmful(c)) {
            g_string_append_unichar(safe, c);
            text = g_utf8_next_char(text);
            continue;
        }
        if (*text == '\n' || *text == '\t')
            g_string_append(safe, *text == '\n' ? "\\n" : "\\t");
        else
            g_string_append_printf(safe, "\\x%02x", (guchar)*text);
        text++;
    }
    return g_string_free(safe, FALSE);
}

json_t *cua_text_json(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

char *cua_text_cut(const char *text, gsize size_bytes)
{
    if (strnlen(text, size_bytes + 1) <= size_bytes)
        return g_strdup(text);
    while (size_bytes && (text[size_bytes] & 0xc0) == 0x80) /* inside a character */
        size_bytes--;
    return g_strdup_printf("%.*s...", (int)size_bytes, text);
}

static guint columns_of(const char *character)
{
    if ((guchar)*character < 0x80)
        return 1;
    gunichar c = g_utf8_get_char(character);
    return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

guint cua_text_columns(const char *safe)
{
    guint columns = 0;
    for (; *safe; safe = g_utf8_next_char(safe))
        columns += columns_of(safe);
    return columns;
}

char *cua_text_fit(const char *text, guint columns)
{
    g_autofree char *safe = cua_text_safe(text);
    if (cua_text_columns(safe) <= columns)
        return g_steal_pointer(&safe);
    if (columns <= 3)
        return g_strndup("...", columns);

    guint room = columns - 3;
    const char *head = safe;
    for (guint tail_room = room / 2; columns_of(head) + tail_room <= room;) {
        room -= columns_of(head);
        head = g_utf8_next_char(head);
    }
    const char *tail = head + strlen(head);
    while (columns_of(g_utf8_prev_char(tail)) <= room) {
        tail = g_utf8_prev_char(tail);
        room -= columns_of(tail);
    }
    return g_strdup_printf("%.*s...%s", (int)(head - safe), safe, tail);
}

void cua_text_pad(GString *out, const char *safe, guint columns)
{
    g_string_append(out, safe);
    for (guint used = cua_text_columns(safe); used < columns; used++)
        g_string_append_c(out, ' ');
}

CuaStyle cua_style_for(int fd)
{
    struct winsize window = {0};
    gboolean terminal = ioctl(fd, TIOCGWINSZ, &window) == 0;
    guint64 columns = window.ws_col;
    if (!columns && g_getenv("COLUMNS"))
        columns = g_ascii_strtoull(g_getenv("COLUMNS"), NULL, 10);
    const char *no_colour = g_getenv("NO_COLOR");
    return (CuaStyle){
        .columns = columns ? CLAMP(columns, MIN_COLUMNS, MAX_COLUMNS) : DEFAULT_COLUMNS,
        .bounded = terminal || columns,
        .colour = terminal && !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb"),
        .unicode = g_get_charset(NULL),
    };
}

const char *cua_style_ink(const CuaStyle *style, CuaInk ink)
{
    static const char *const sequences[] = {"\033[0m",  "\033[1m",  "\033[2m",
                                            "\033[31m", "\033[32m", "\033[33m",
                                            "\033[34m", "\033[35m", "\033[36m"};
    return style->colour ? sequences[ink] : "";
}

void cua_style_append(const CuaStyle *style, GString *out, CuaInk ink, const char *format, ...)
{
    if (ink != CUA_INK_PLAIN)
        g_string_append(out, cua_style_ink(style, ink));
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(out, format, arguments);
    va_end(arguments);
    if (ink != CUA_INK_PLAIN)
        g_string_append(out, cua_style_ink(style, CUA_INK_PLAIN));
}

void cua_style_paragraph(const CuaStyle *style, GString *out, const char *lead, const char *text)
{
    g_autofree char *safe = cua_text_safe(text);
    g_auto(GStrv) words = g_strsplit(safe, " ", -1);
    guint indent = cua_text_columns(lead);
    guint column = indent;
    g_string_append(out, lead);
    for (char **word = words; *word; word++) {
        guint columns = cua_text_columns(*word);
        if (word != words && style->bounded && column + 1 + columns > style->columns) {
            g_string_append_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (word != words) {
            g_string_append_c(out, ' ');
            column++;
        }
        g_string_append(out, *word);
        column += columns;
    }
    g_string_append_c(out, '\n');
}
