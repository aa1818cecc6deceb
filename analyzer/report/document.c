/* The report as one JSON document. Its long lists are written a row at a time, one to a line. */
#include <stdlib.h>

#include "analyzer/calls/render.h"
#include "analyzer/report/json.h"
#include "analyzer/report/report.h"

enum { SCHEMA = 1 };

typedef struct {
    const char *key;
    guint count;
    json_t *(*row)(const CuaFindings *findings, guint index);
} List;

enum { LIST_COUNT = 3 };

static void list_findings(const CuaFindings *findings, guint top, List lists[LIST_COUNT])
{
    lists[0] = (List){"hotspots", cua_rows_shown(findings->hotspots->len, top), cua_json_hotspot};
    lists[1] =
        (List){"background", cua_rows_shown(findings->background->len, top), cua_json_background};
    lists[2] = (List){"commands", cua_rows_shown(findings->commands->len, top), cua_json_command};
}

json_t *cua_report_findings_json(const CuaReport *report, guint top)
{
    const CuaFindings *findings = cua_report_findings(report);
    json_t *object = json_object();
    cua_json_add_totals(object, findings, cua_report_verdict(report));
    List lists[LIST_COUNT];
    list_findings(findings, top, lists);
    for (const List *list = lists; list < lists + LIST_COUNT; list++) {
        json_t *rows = json_array();
        for (guint i = 0; i < list->count; i++)
            json_array_append_new(rows, list->row(findings, i));
        json_object_set_new(object, list->key, rows);
    }
    return object;
}

/* Through a string, as jansson would otherwise lock the stream for every token. */
static void write_value(const json_t *value, FILE *out)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    fputs(text, out);
    free(text);
}

static void start_list(const char *key, FILE *out)
{
    fprintf(out, ",\n  \"%s\": [", key);
}

/* Takes the reference to `row`. */
static void write_row(json_t *row, guint index, FILE *out)
{
    fputs(index ? ",\n    " : "\n    ", out);
    write_value(row, out);
    json_decref(row);
}

static void end_list(guint count, FILE *out)
{
    fputs(count ? "\n  ]" : "]", out);
}

static void write_list(const List *list, const CuaFindings *findings, FILE *out)
{
    start_list(list->key, out);
    for (guint i = 0; i < list->count; i++)
        write_row(list->row(findings, i), i, out);
    end_list(list->count, out);
}

static void write_members(json_t *object, FILE *out)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        if (json_is_object(json_array_get(value, 0))) {
            start_list(key, out);
            for (guint i = 0; i < json_array_size(value); i++)
                write_row(json_incref(json_array_get(value, i)), i, out);
            end_list(json_array_size(value), out);
        } else {
            fprintf(out, ",\n  \"%s\": ", key);
            write_value(value, out);
        }
    }
}

void cua_report_write_json(const CuaReport *report, json_t *more, FILE *out)
{
    const CuaTimeline *timeline = cua_report_timeline(report);
    const CuaFindings *findings = cua_report_findings(report);
    const CuaRanking *ranking = cua_report_ranking(report);
    guint top = cua_report_options(report)->top;
    json_auto_t *head = json_pack(
        "{so so sb sb so}", "command", cua_json_strings(timeline->run.command), "lost_events",
        cua_json_figure(timeline->end.lost_events), "truncated", cua_report_truncated(report),
        "has_waits", timeline->run.flags & CUA_RUN_WAITS, "notes", cua_json_notes(timeline));
    cua_json_add_totals(head, findings, cua_report_verdict(report));
    cua_render_json(head, ranking, top);
    fprintf(out, "{\n  \"schema\": %d", SCHEMA);
    write_members(head, out);
    if (more)
        write_members(more, out);

    List lists[LIST_COUNT];
    list_findings(findings, top, lists);
    for (guint i = 0; i < LIST_COUNT; i++)
        write_list(&lists[i], findings, out);
    guint api_count = cua_rows_shown(ranking->apis->len, top);
    start_list("apis", out);
    for (guint i = 0; i < api_count; i++)
        write_row(cua_render_ranked_api_json(ranking, i), i, out);
    end_list(api_count, out);
    write_list(&(List){"processes", findings->processes->len, cua_json_process}, findings, out);
    fputs("\n}\n", out);
}
