/* A diff as terminal text, as Markdown and as JSON. */
#include "analyzer/diff/changes.h"
#include "analyzer/report/json.h"
#include "analyzer/report/page.h"

enum { SCHEMA = 1, SHOWN_ROWS = 5, MAX_CELL_COLUMNS = 160 };

static const struct {
    const char *key; /* in JSON */
    const char *title;
    const char *counted;
} kinds[CUA_MEASURE_KIND_COUNT] = {
    [CUA_MEASURE_WALL] = {"wall", "Total", NULL},
    [CUA_MEASURE_PHASE] = {"phases", "Phases", NULL},
    [CUA_MEASURE_CATEGORY] = {"categories", "Categories", NULL},
    [CUA_MEASURE_HOTSPOT] = {"hotspots", "Hot spots", NULL},
    [CUA_MEASURE_COMMAND] = {"commands", "Commands", "runs"},
    [CUA_MEASURE_API] = {"apis", "Functions", "calls"},
};

static char *verdict(const CuaChanges *changes)
{
    return g_strdup_printf("%s%s%s.", changes->lead, *changes->cause ? ", " : "", changes->cause);
}

static CuaFigure signed_duration(const CuaChange *change)
{
    CuaFigure figure;
    g_snprintf(figure.text, sizeof figure.text, "%c%s", change->delta_ns < 0 ? '-' : '+',
               cua_text_duration(cua_change_size_ns(change)).text);
    return figure;
}

static CuaFigure signed_percent(const CuaChange *change)
{
    CuaFigure figure = {"new"};
    double base_ns = (double)change->ns[CUA_DIFF_BASE];
    if (base_ns > 0 && (double)change->delta_ns > 10 * base_ns)
        g_snprintf(figure.text, sizeof figure.text, "x%.0f",
                   (double)change->ns[CUA_DIFF_NEW] / base_ns);
    else if (base_ns > 0)
        g_snprintf(figure.text, sizeof figure.text, "%+.0f%%",
                   100 * (double)change->delta_ns / base_ns);
    return figure;
}

static char *label(const CuaChange *change)
{
    const CuaMeasure *measure = change->measure;
    GString *text = g_string_new(measure->name);
    if (measure->kind == CUA_MEASURE_HOTSPOT) {
        g_string_printf(text, "%s: %s", cua_category_name(measure->category), measure->detail);
    } else if (measure->kind == CUA_MEASURE_CATEGORY && measure->category == CUA_RUNQUEUE) {
        g_string_append(text, " (left out of every other figure)");
    } else if (measure->kind == CUA_MEASURE_COMMAND && *measure->detail) {
        g_string_printf(text, "%s > %s", measure->detail, measure->name);
    }
    if (kinds[measure->kind].counted && change->count[0] != change->count[1])
        g_string_append_printf(
            text, " (%s %s, was %s)", cua_text_count(change->count[CUA_DIFF_NEW]).text,
            kinds[measure->kind].counted, cua_text_count(change->count[CUA_DIFF_BASE]).text);
    return g_string_free(text, FALSE);
}

/* The rows of a kind that people are shown. */
static GPtrArray *shown_rows(const CuaChanges *changes, CuaMeasureKind kind)
{
    GPtrArray *rows = g_ptr_array_new();
    for (guint i = 0; i < changes->changes[kind]->len && rows->len < SHOWN_ROWS; i++) {
        CuaChange *change = &g_array_index(changes->changes[kind], CuaChange, i);
        if (change->significant || kind == CUA_MEASURE_WALL)
            g_ptr_array_add(rows, change);
    }
    return rows;
}

static char *gate_sentence(const CuaChanges *changes)
{
    GString *text = g_string_new(NULL);
    if (changes->regressions)
        g_string_printf(text, "Regression: %u figure%s", changes->regressions,
                        cua_text_plural(changes->regressions));
    else
        g_string_assign(text, "No regression: neither the wall time, a phase nor a function");
    g_string_append_printf(
        text, " grew by more than %g%% and more than noise (%s for the wall time",
        100 * changes->tolerance, cua_text_duration(cua_changes_wall(changes)->noise_ns).text);
    if (changes->runs[CUA_DIFF_BASE] + changes->runs[CUA_DIFF_NEW] > 2)
        g_string_append_printf(text, "; medians of %u base and %u new runs",
                               changes->runs[CUA_DIFF_BASE], changes->runs[CUA_DIFF_NEW]);
    g_string_append(text, ").");
    return g_string_free(text, FALSE);
}

static void append_row(const CuaPage *page, const CuaChange *change)
{
    CuaInk ink = change->delta_ns < 0 ? CUA_INK_GREEN : CUA_INK_YELLOW;
    if (change->regressed || !change->significant)
        ink = change->regressed ? CUA_INK_RED : CUA_INK_PLAIN;
    g_string_append_printf(page->out, "  %8s -> %8s ",
                           cua_text_duration(change->ns[CUA_DIFF_BASE]).text,
                           cua_text_duration(change->ns[CUA_DIFF_NEW]).text);
    cua_style_append(page->style, page->out, ink, "%9s %6s %c ", signed_duration(change).text,
                     signed_percent(change).text, change->regressed ? '!' : ' ');
    g_autofree char *text = label(change);
    cua_page_end_line(page, 42, text);
}

void cua_changes_print(const CuaChanges *changes, FILE *out)
{
    CuaStyle style = cua_style_for(fileno(out));
    g_autoptr(GString) text = g_string_new(NULL);
    CuaPage page = {.out = text, .style = &style};
    g_autofree char *sentence = verdict(changes);
    cua_page_verdict(&page, sentence);
    for (int kind = 0; kind < CUA_MEASURE_KIND_COUNT; kind++) {
        g_autoptr(GPtrArray) rows = shown_rows(changes, kind);
        const char *remark = kind == CUA_MEASURE_COMMAND ? "own time" : "";
        if (kind == CUA_MEASURE_WALL)
            remark = changes->flags & CUA_RUN_WAITS
                         ? "base -> new, without waits for a core; ! marks a regression"
                         : "base -> new; ! marks a regression";
        if (rows->len)
            cua_page_heading(&page, kinds[kind].title, remark);
        for (guint i = 0; i < rows->len; i++)
            append_row(&page, rows->pdata[i]);
    }
    g_string_append_c(text, '\n');
    for (guint i = 0; i < changes->notes->len; i++)
        cua_style_paragraph(&style, text, "", changes->notes->pdata[i]);
    g_autofree char *gate = gate_sentence(changes);
    cua_style_paragraph(&style, text, "", gate);
    fwrite(text->str, 1, text->len, out);
}

/* In a code span, text makes no link, mention or markup. Only a backtick could end the span, and a
 * bar the cell of a table around it. */
static void print_code(FILE *out, const char *text, guint columns)
{
    g_autofree char *safe = cua_text_fit(text, columns);
    g_autoptr(GString) code = g_string_new(safe);
    g_string_replace(code, "`", "'", 0);
    g_string_replace(code, "|", "\u00a6", 0);
    fprintf(out, "` %s `", code->str);
}

void cua_changes_print_markdown(const CuaChanges *changes, const char *report_url, FILE *out)
{
    fprintf(out, "### cua: %s\n\n**%s**", changes->regressions ? "regression" : "no regression",
            changes->lead);
    if (*changes->cause) {
        fputs(", ", out);
        print_code(out, changes->cause, 2 * MAX_CELL_COLUMNS);
    }
    fputs(".\n\n| | What | Base | New | Change | |\n|---|---|--:|--:|--:|---|\n", out);
    for (int kind = 0; kind < CUA_MEASURE_KIND_COUNT; kind++) {
        g_autoptr(GPtrArray) rows = shown_rows(changes, kind);
        for (guint i = 0; i < rows->len; i++) {
            const CuaChange *change = rows->pdata[i];
            g_autofree char *text = label(change);
            fprintf(out, "| %s | ", i ? "" : kinds[kind].title);
            print_code(out, text, MAX_CELL_COLUMNS);
            fprintf(out, " | %s | %s | %s (%s) | %s |\n",
                    cua_text_duration(change->ns[CUA_DIFF_BASE]).text,
                    cua_text_duration(change->ns[CUA_DIFF_NEW]).text, signed_duration(change).text,
                    signed_percent(change).text, change->regressed ? "**regression**" : "");
        }
    }
    g_autofree char *gate = gate_sentence(changes);
    fprintf(out, "\n%s\n", gate);
    for (guint i = 0; i < changes->notes->len; i++)
        fprintf(out, "%s\n", (const char *)changes->notes->pdata[i]);
    if (report_url) {
        g_autofree char *url = g_uri_escape_string(report_url, ":/?#@!$&+,;=%", FALSE);
        fprintf(out, "\n[Open the HTML report](%s)\n", url);
    }
}

static json_t *change_json(const CuaChange *change)
{
    const CuaMeasure *measure = change->measure;
    json_t *object = json_pack(
        "{so so so so sI so so so sb sb}", "name", cua_text_json(measure->name), "detail",
        cua_text_json(measure->detail), "base_ns", cua_json_figure(change->ns[CUA_DIFF_BASE]),
        "new_ns", cua_json_figure(change->ns[CUA_DIFF_NEW]), "delta_ns",
        (json_int_t)change->delta_ns, "noise_ns", cua_json_figure(change->noise_ns), "base_count",
        cua_json_figure(change->count[CUA_DIFF_BASE]), "new_count",
        cua_json_figure(change->count[CUA_DIFF_NEW]), "significant", change->significant,
        "regressed", change->regressed);
    if (measure->kind == CUA_MEASURE_HOTSPOT)
        json_object_set_new(object, "category", json_string(cua_category_name(measure->category)));
    return object;
}

static json_t *side_json(const CuaChanges *changes, CuaDiffSide side)
{
    return json_pack("{si so}", "runs", (int)changes->runs[side], "wall_ns",
                     cua_json_figure(cua_changes_wall(changes)->raw_ns[side]));
}

json_t *cua_changes_json(const CuaChanges *changes)
{
    g_autofree char *sentence = verdict(changes);
    CuaStrings notes = {(const char *const *)changes->notes->pdata, changes->notes->len};
    json_t *object =
        json_pack("{si so sb sf so so so so}", "schema", SCHEMA, "verdict", cua_text_json(sentence),
                  "regressed", changes->regressions > 0, "tolerance", changes->tolerance, "base",
                  side_json(changes, CUA_DIFF_BASE), "new", side_json(changes, CUA_DIFF_NEW),
                  "notes", cua_json_strings(notes), kinds[CUA_MEASURE_WALL].key,
                  change_json(cua_changes_wall(changes)));
    for (int kind = CUA_MEASURE_WALL + 1; kind < CUA_MEASURE_KIND_COUNT; kind++) {
        json_t *rows = json_array();
        for (guint i = 0; i < changes->changes[kind]->len; i++)
            json_array_append_new(
                rows, change_json(&g_array_index(changes->changes[kind], CuaChange, i)));
        json_object_set_new(object, kinds[kind].key, rows);
    }
    return object;
}
