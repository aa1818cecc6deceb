#include "cli/units.h"

#include "cli/command.h"

typedef struct {
    const char *name;
    double factor;
} Unit;

static gboolean parse_scaled(const char *text, const Unit *units, guint64 *result)
{
    if (!g_ascii_isdigit(text[text[0] == '.']))
        return FALSE;
    char *rest;
    double number = g_ascii_strtod(text, &rest);
    while (*rest == ' ')
        rest++;
    for (const Unit *unit = units; unit->name; unit++) {
        gboolean fits = g_ascii_strcasecmp(rest, unit->name) == 0 || (!*rest && number == 0);
        if (fits && number * unit->factor < 0x1p63) {
            *result = (guint64)(number * unit->factor + 0.5);
            return TRUE;
        }
    }
    return FALSE;
}

gboolean cua_parse_duration(const char *text, guint64 *ns, GError **error)
{
    static const Unit units[] = {{"ns", 1},   {"us", 1e3},   {"µs", 1e3},   {"ms", 1e6}, {"s", 1e9},
                                 {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {NULL, 0}};
    if (parse_scaled(text, units, ns))
        return TRUE;
    g_set_error(error, CUA_CLI_ERROR, 0,
                "'%s' is not a duration; write a number with ns, us, ms, s, m or h, as in 100us, "
                "1ms or 2s",
                text);
    return FALSE;
}

gboolean cua_parse_size(const char *text, guint64 *bytes, GError **error)
{
    static const Unit units[] = {{"", 1},         {"B", 1},        {"K", 0x1p10},   {"KB", 0x1p10},
                                 {"KiB", 0x1p10}, {"M", 0x1p20},   {"MB", 0x1p20},  {"MiB", 0x1p20},
                                 {"G", 0x1p30},   {"GB", 0x1p30},  {"GiB", 0x1p30}, {"T", 0x1p40},
                                 {"TB", 0x1p40},  {"TiB", 0x1p40}, {NULL, 0}};
    if (parse_scaled(text, units, bytes))
        return TRUE;
    g_set_error(error, CUA_CLI_ERROR, 0,
                "'%s' is not a size; write bytes, or a number with K, M, G or T, as in 500M", text);
    return FALSE;
}

gboolean cua_parse_number(const char *text, guint64 *number, GError **error)
{
    if (g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT32, number, NULL))
        return TRUE;
    g_set_error(error, CUA_CLI_ERROR, 0, "'%s' is not a whole number from 0 to %d", text,
                G_MAXINT32);
    return FALSE;
}
