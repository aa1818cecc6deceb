#include "analyzer/calls/table.h"

enum {
    GAP = 2,
    WANTED_NAME_COLUMNS = 42, /* figures give way until names have this much */
    MIN_NAME_COLUMNS = 16,
};

struct CuaTable {
    const CuaColumn *columns;
    guint count;
    const char *name_title;
    GArray *rows;
    GStringChunk *strings;
};

CuaTable *cua_table_new(const CuaColumn *columns, guint count, const char *name_title)
{
    CuaTable *table = g_new(CuaTable, 1);
    *table = (CuaTable){columns, count, name_title, g_array_new(FALSE, FALSE, sizeof(CuaTableRow)),
                        g_string_chunk_new(4096)};
    return table;
}

void cua_table_free(CuaTable *table)
{
    g_array_unref(table->rows);
    g_string_chunk_free(table->strings);
    g_free(table);
}

/* A copy of `text` that lives as long as the table. */
static const char *keep(CuaTable *table, const char *text)
{
    return text && *text ? g_string_chunk_insert(table->strings, text) : "";
}

void cua_table_add(CuaTable *table, const CuaTableRow *row)
{
    g_autofree char *name = cua_text_safe(row->name);
    CuaTableRow copy = {.indent = keep(table, row->indent),
                        .name = keep(table, name),
                        .remark = keep(table, row->remark),
                        .bold = row->bold};
    for (guint i = 0; i < table->count; i++)
        copy.cells[i] = keep(table, row->cells[i]);
    g_array_append_val(table->rows, copy);
}

static guint columns_beside_name(const CuaTableRow *row)
{
    return cua_text_columns(row->indent) + (*row->remark ? GAP + cua_text_columns(row->remark) : 0);
}

static guint figure_columns(const CuaTable *table, const guint *widths)
{
    guint columns = GAP;
    for (guint i = 0; i < table->count; i++)
        columns += widths[i] ? widths[i] + GAP : 0;
    return columns;
}

static gboolean drop_column(const CuaTable *table, guint *widths)
{
    guint *least = NULL;
    guint importance = CUA_COLUMN_ESSENTIAL;
    for (guint i = 0; i < table->count; i++) {
        if (widths[i] && table->columns[i].importance < importance) {
            least = &widths[i];
            importance = table->columns[i].importance;
        }
    }
    if (least)
        *least = 0;
    return least != NULL;
}

/* A hidden column gets a width of 0. */
static void lay_out(const CuaTable *table, const CuaStyle *style, guint *widths)
{
    guint name_columns = 0;
    for (guint i = 0; i < table->count; i++)
        widths[i] = table->columns[i].title ? cua_text_columns(table->columns[i].title) : 0;
    for (guint r = 0; r < table->rows->len; r++) {
        const CuaTableRow *row = &g_array_index(table->rows, CuaTableRow, r);
        for (guint i = 0; i < table->count; i++)
            widths[i] = widths[i] ? MAX(widths[i], cua_text_columns(row->cells[i])) : 0;
        name_columns = MAX(name_columns, columns_beside_name(row) + cua_text_columns(row->name));
    }
    name_columns = MIN(name_columns, MIN(WANTED_NAME_COLUMNS, style->columns * 3 / 8));
    while (style->bounded && figure_columns(table, widths) + name_columns > style->columns)
        if (!drop_column(table, widths))
            break;
}

static void append_cell(GString *out, const CuaStyle *style, const CuaColumn *column, CuaInk ink,
                        const char *text, guint width)
{
    if (!width)
        return;
    int padding = (int)(width - cua_text_columns(text));
    cua_style_append(style, out, ink, "%*s%s%*s", GAP + (column->left_aligned ? 0 : padding), "",
                     text, column->left_aligned ? padding : 0, "");
}

static void append_name(GString *out, const CuaStyle *style, const CuaTableRow *row, guint used)
{
    guint room = G_MAXUINT;
    const char *remark = row->remark;
    if (style->bounded) {
        guint least = MIN(cua_text_columns(row->name), MIN_NAME_COLUMNS);
        gboolean remark_fits = used + columns_beside_name(row) + least <= style->columns;
        used += remark_fits ? columns_beside_name(row) : cua_text_columns(row->indent);
        remark = remark_fits ? remark : "";
        room = MAX(style->columns, used + least) - used;
    }
    g_autofree char *name = cua_text_fit_name(row->name, room);
    cua_style_append(style, out, CUA_INK_DIM, "%*s%s", GAP, "", row->indent);
    cua_style_append(style, out, row->bold ? CUA_INK_BOLD : CUA_INK_PLAIN, "%s", name);
    if (*remark)
        cua_style_append(style, out, CUA_INK_YELLOW, "%*s%s", GAP, "", remark);
    g_string_append_c(out, '\n');
}

void cua_table_render(const CuaTable *table, GString *out, const CuaStyle *style,
                      const char *heading, const char *aside)
{
    if (!table->rows->len)
        return;
    guint widths[CUA_TABLE_MAX_COLUMNS] = {0};
    lay_out(table, style, widths);

    if (out->len)
        g_string_append_c(out, '\n');
    cua_style_append(style, out, CUA_INK_BOLD, "%s", heading);
    if (aside && cua_text_columns(heading) + cua_text_columns(aside) + 3 <= style->columns)
        cua_style_append(style, out, CUA_INK_DIM, " (%s)", aside);
    g_string_append_c(out, '\n');
    for (guint i = 0; i < table->count; i++)
        append_cell(out, style, &table->columns[i], CUA_INK_DIM, table->columns[i].title,
                    widths[i]);
    cua_style_append(style, out, CUA_INK_DIM, "%*s%s", GAP, "", table->name_title);
    g_string_append_c(out, '\n');

    for (guint r = 0; r < table->rows->len; r++) {
        const CuaTableRow *row = &g_array_index(table->rows, CuaTableRow, r);
        for (guint i = 0; i < table->count; i++)
            append_cell(out, style, &table->columns[i], table->columns[i].ink, row->cells[i],
                        widths[i]);
        append_name(out, style, row, figure_columns(table, widths));
    }
}
