#include "analyzer/web/tile.h"

#include "analyzer/web/spans.h"

typedef struct {
    CuaScene *scene;
    const CuaTileRequest *request;
    GString *tracks;
    GHashTable *labels; /* a set */

    /* The track in the making. */
    GString *bars;
    guint64 count;
    CuaBar previous;
} Writer;

static gboolean has_room(const Writer *writer)
{
    return writer->tracks->len + writer->bars->len <= writer->request->limit_bytes;
}

static gboolean write_bar(void *data, const CuaBar *bar)
{
    Writer *writer = data;
    guint8 bytes[CUA_BAR_MAX_BYTES];
    guint8 *end = cua_bar_put(bytes, bar, writer->previous.end_ns);
    g_string_append_len(writer->bars, (char *)bytes, end - bytes);
    if (bar->label != writer->previous.label)
        g_hash_table_add(writer->labels, GUINT_TO_POINTER(bar->label));
    writer->previous = *bar;
    writer->count++;
    return has_room(writer);
}

static gboolean write_span(void *data, const CuaBar *bar, const CuaBreakdown *breakdown)
{
    Writer *writer = data;
    write_bar(writer, bar);
    guint mask = 0;
    for (guint category = 0; category < CUA_CATEGORY_COUNT; category++)
        mask |= (breakdown->ns[category] != 0) << category;
    cua_varint_append(writer->bars, mask);
    for (guint category = 0; category < CUA_CATEGORY_COUNT; category++)
        if (breakdown->ns[category])
            cua_varint_append(writer->bars, breakdown->ns[category]);
    return has_room(writer);
}

static void end_track(Writer *writer, guint32 thread, CuaTrackKind kind, guint32 row)
{
    if (!writer->count)
        return;
    const guint64 header[] = {thread, kind, row, writer->count, writer->bars->len};
    for (guint i = 0; i < G_N_ELEMENTS(header); i++)
        cua_varint_append(writer->tracks, header[i]);
    g_string_append_len(writer->tracks, writer->bars->str, (gssize)writer->bars->len);
    g_string_truncate(writer->bars, 0);
    writer->count = 0;
    writer->previous = (CuaBar){0};
}

static void write_track(Writer *writer, const CuaTrack *track, guint32 thread, CuaTrackKind kind,
                        guint32 row)
{
    if (!track)
        return;
    cua_track_visit(track, &writer->request->lens, write_bar, writer);
    end_track(writer, thread, kind, row);
}

static void write_thread(Writer *writer, guint32 id)
{
    const CuaTimelineThread *thread = cua_timeline_thread(writer->scene->timeline, id);
    if (id && !thread)
        return;
    cua_spans_visit(writer->scene, thread, &writer->request->lens, write_span, writer);
    end_track(writer, id, CUA_TRACK_SPANS, 0);

    const CuaLane *lane = cua_scene_lane(writer->scene, id);
    guint32 depths = lane ? lane->calls->len : 0;
    if (lane)
        write_track(writer, lane->path, id, CUA_TRACK_PATH, 0);
    for (guint32 depth = 0; depth < depths; depth++)
        write_track(writer, lane->calls->pdata[depth], id, CUA_TRACK_CALLS, 1 + depth);

    const CuaSearch *search = writer->request->search;
    for (guint32 row = 0; search && row <= depths; row++)
        write_track(writer, cua_search_track(search, id, row), id, CUA_TRACK_MATCHES, row);
}

GBytes *cua_tile_make(CuaScene *scene, const CuaTileRequest *request)
{
    g_autoptr(GString) tracks = g_string_new(NULL);
    g_autoptr(GString) bars = g_string_new(NULL);
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    Writer writer = {scene, request, tracks, used, .bars = bars};
    for (guint32 i = 0; i < request->threads.count; i++) {
        write_thread(&writer, request->threads.items[i]);
        if (!has_room(&writer))
            return NULL;
    }

    g_autoptr(GString) labels = g_string_new(NULL);
    cua_labels_write(scene->labels, used, labels);
    g_autoptr(GString) tile = g_string_new(NULL);
    cua_varint_append(tile, labels->len);
    g_string_append_len(tile, labels->str, (gssize)labels->len);
    g_string_append_len(tile, tracks->str, (gssize)tracks->len);
    return tile->len <= request->limit_bytes ? g_string_free_to_bytes(g_steal_pointer(&tile))
                                             : NULL;
}
