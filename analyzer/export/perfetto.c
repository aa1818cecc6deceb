/* Perfetto's protobuf format, as track events.
 *
 * Perfetto lists processes side by side, so each one appears twice: with its threads, where calls
 * and waits nest, and as a track of the process tree, under that of its parent. */
#include "analyzer/export/items.h"
#include "analyzer/export/protobuf.h"

/* Field numbers and values from Perfetto's perfetto_trace.proto. */
enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,
};
enum { SEQUENCE_STATE_CLEARED = 1, SEQUENCE_NEEDS_STATE = 2 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum {
    EVENT_CATEGORY_IID = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_IID = 10,
    EVENT_TRACK = 11,
    EVENT_CATEGORY = 22,
    EVENT_NAME = 23,
};
enum { SLICE_BEGIN = 1, SLICE_END = 2 };
enum { ANNOTATION_INT = 4, ANNOTATION_STRING = 6, ANNOTATION_NAME = 10 };
enum { INTERNED_CATEGORY = 1, INTERNED_NAME = 2 };
enum { ENTRY_IID = 1, ENTRY_NAME = 2 };

/* The low bits of a track's uuid. The others are the id of its process or thread. */
typedef enum { OF_THREAD, OF_LOADS, OF_ASIDE, OF_PROCESS, OF_TREE, TRACK_KINDS = 8 } TrackKind;

typedef struct {
    gsize packet;
    gsize inner;
} Packet;

typedef struct {
    GArray *interned;   /* of gboolean, by function id */
    GHashTable *tracks; /* the uuids of those beside a thread that have been described */
} Perfetto;

static guint64 uuid_of(TrackKind kind, guint32 id)
{
    return (guint64)id * TRACK_KINDS + kind;
}

static gsize open_packet(GString *to, guint flags)
{
    gsize packet = cua_proto_open(to, TRACE_PACKET);
    cua_proto_number(to, PACKET_SEQUENCE_ID, 1);
    if (flags)
        cua_proto_number(to, PACKET_SEQUENCE_FLAGS, flags);
    return packet;
}

static void close_packet(GString *to, Packet packet)
{
    cua_proto_close(to, packet.inner);
    cua_proto_close(to, packet.packet);
}

static Packet open_track(GString *to, guint64 uuid, guint64 parent)
{
    gsize packet = open_packet(to, 0);
    gsize track = cua_proto_open(to, PACKET_TRACK_DESCRIPTOR);
    cua_proto_number(to, TRACK_UUID, uuid);
    if (parent)
        cua_proto_number(to, TRACK_PARENT, parent);
    return (Packet){packet, track};
}

static void put_track(GString *to, guint64 uuid, guint64 parent, const char *name)
{
    Packet packet = open_track(to, uuid, parent);
    cua_proto_text(to, TRACK_NAME, name);
    close_packet(to, packet);
}

static void put_process_track(CuaExportWalk *walk, const CuaTimelineProcess *process,
                              const char *name)
{
    Packet packet = open_track(walk->text, uuid_of(OF_PROCESS, process->id), 0);
    gsize descriptor = cua_proto_open(walk->text, TRACK_PROCESS);
    cua_proto_number(walk->text, PROCESS_PID, cua_walk_pid(walk, process));
    if (name)
        cua_proto_text(walk->text, PROCESS_NAME, name);
    cua_proto_close(walk->text, descriptor);
    close_packet(walk->text, packet);
}

static void put_thread_track(CuaExportWalk *walk, const CuaExportLane *lane, const char *name)
{
    Packet packet = open_track(walk->text, uuid_of(OF_THREAD, lane->thread->id),
                               uuid_of(OF_PROCESS, lane->thread->process->id));
    gsize descriptor = cua_proto_open(walk->text, TRACK_THREAD);
    cua_proto_number(walk->text, THREAD_PID, lane->pid);
    cua_proto_number(walk->text, THREAD_TID, lane->tid);
    if (name)
        cua_proto_text(walk->text, THREAD_NAME, name);
    cua_proto_close(walk->text, descriptor);
    close_packet(walk->text, packet);
}

static inline Packet open_event(CuaExportWalk *walk, guint type, guint64 track, guint64 time_ns)
{
    GString *to = walk->text;
    gsize packet = open_packet(to, type == SLICE_BEGIN ? SEQUENCE_NEEDS_STATE : 0);
    cua_proto_number(to, PACKET_TIMESTAMP, time_ns - walk->origin_ns);
    gsize event = cua_proto_open(to, PACKET_TRACK_EVENT);
    cua_proto_number(to, EVENT_TYPE, type);
    cua_proto_number(to, EVENT_TRACK, track);
    return (Packet){packet, event};
}

static void append_details(GString *to, const CuaDetails *details)
{
    for (guint i = 0; i < details->count; i++) {
        const CuaDetail *detail = &details->items[i];
        gsize annotation = cua_proto_open(to, EVENT_ANNOTATION);
        cua_proto_text(to, ANNOTATION_NAME, detail->key);
        if (detail->text)
            cua_proto_text(to, ANNOTATION_STRING, detail->text);
        else
            cua_proto_number(to, ANNOTATION_INT, detail->number);
        cua_proto_close(to, annotation);
    }
}

static void append_interned(GString *to, guint field, guint32 iid, const char *name)
{
    gsize entry = cua_proto_open(to, field);
    cua_proto_number(to, ENTRY_IID, iid);
    cua_proto_text(to, ENTRY_NAME, name);
    cua_proto_close(to, entry);
}

/* A function's name and its library, which serves as the category, both go by its id. */
static void intern_function(CuaExportWalk *walk, guint32 function)
{
    GArray *interned = ((Perfetto *)walk->state)->interned;
    if (function >= interned->len)
        g_array_set_size(interned, function + 1);
    if (g_array_index(interned, gboolean, function))
        return;
    g_array_index(interned, gboolean, function) = TRUE;

    const char *library = cua_names_library(walk->names, function);
    gsize packet = open_packet(walk->text, SEQUENCE_NEEDS_STATE);
    gsize data = cua_proto_open(walk->text, PACKET_INTERNED_DATA);
    append_interned(walk->text, INTERNED_CATEGORY, function, *library ? library : "call");
    append_interned(walk->text, INTERNED_NAME, function,
                    cua_names_function(walk->names, function)->name);
    close_packet(walk->text, (Packet){packet, data});
}

static void *start(CuaExportWalk *walk)
{
    cua_proto_close(walk->text, open_packet(walk->text, SEQUENCE_STATE_CLEARED));
    put_track(walk->text, uuid_of(OF_TREE, 0), 0, "Process tree");
    Perfetto *perfetto = g_new0(Perfetto, 1);
    perfetto->interned = g_array_new(FALSE, TRUE, sizeof(gboolean));
    perfetto->tracks = g_hash_table_new(NULL, NULL);
    return perfetto;
}

static void free_perfetto(gpointer data)
{
    Perfetto *perfetto = data;
    g_array_unref(perfetto->interned);
    g_hash_table_unref(perfetto->tracks);
    g_free(perfetto);
}

/* A track has to be described before its first event. It is described again once it has a name. */
static void process_started(CuaExportWalk *walk, const CuaTimelineProcess *process)
{
    put_process_track(walk, process, NULL);
}

static void thread_started(CuaExportWalk *walk, const CuaExportLane *lane)
{
    put_thread_track(walk, lane, NULL);
}

static guint32 opened(CuaExportWalk *walk, const CuaExportLane *lane G_GNUC_UNUSED,
                      const CuaCall *call)
{
    intern_function(walk, call->function);
    Packet packet = open_event(walk, SLICE_BEGIN, uuid_of(OF_THREAD, call->thread), call->start_ns);
    cua_proto_number(walk->text, EVENT_CATEGORY_IID, call->function);
    cua_proto_number(walk->text, EVENT_NAME_IID, call->function);
    close_packet(walk->text, packet);
    return 0;
}

static void closed(CuaExportWalk *walk, const CuaExportLane *lane G_GNUC_UNUSED,
                   const CuaCall *call)
{
    Packet packet = open_event(walk, SLICE_END, uuid_of(OF_THREAD, call->thread), call->end_ns);
    if (cua_call_has_details(call)) {
        CuaDetails details;
        cua_call_details(call, &details);
        append_details(walk->text, &details);
    }
    close_packet(walk->text, packet);
}

static void put_slice(CuaExportWalk *walk, guint64 track, const CuaItem *item)
{
    Packet packet = open_event(walk, SLICE_BEGIN, track, item->start_ns);
    cua_proto_text(walk->text, EVENT_CATEGORY, item->category);
    cua_proto_text(walk->text, EVENT_NAME, item->name);
    append_details(walk->text, &item->details);
    close_packet(walk->text, packet);
    close_packet(walk->text, open_event(walk, SLICE_END, track, item->end_ns));
}

static guint64 track_beside(CuaExportWalk *walk, const CuaTimelineThread *thread, TrackKind kind)
{
    guint64 uuid = uuid_of(kind, thread->id);
    if (g_hash_table_add(((Perfetto *)walk->state)->tracks, GSIZE_TO_POINTER(uuid))) {
        g_autofree char *name =
            g_strdup_printf("%s %u", kind == OF_LOADS ? "loading" : "waits", thread->tid);
        put_track(walk->text, uuid, uuid_of(OF_PROCESS, thread->process->id), name);
    }
    return uuid;
}

static void put_process(CuaExportWalk *walk, const CuaItem *item)
{
    const CuaTimelineProcess *process = item->process;
    g_autofree char *name =
        g_strdup_printf("%s %u", cua_process_program(process)->name, process->pid);
    put_process_track(walk, process, item->name);
    put_track(walk->text, uuid_of(OF_TREE, process->id),
              uuid_of(OF_TREE, process->parent ? process->parent->id : 0), name);
    put_slice(walk, uuid_of(OF_TREE, process->id), item);
}

static void put_item(CuaExportWalk *walk, const CuaItem *item)
{
    switch (item->kind) {
    case CUA_ITEM_PROCESS:
        put_process(walk, item);
        break;
    case CUA_ITEM_THREAD:
        put_thread_track(walk, item->lane, item->name);
        break;
    case CUA_ITEM_PHASE:
        put_slice(walk, uuid_of(OF_PROCESS, item->process->id), item);
        break;
    case CUA_ITEM_LOAD:
        put_slice(walk, track_beside(walk, item->lane->thread, OF_LOADS), item);
        break;
    case CUA_ITEM_WAIT:
        put_slice(walk,
                  item->aside ? track_beside(walk, item->lane->thread, OF_ASIDE)
                              : uuid_of(OF_THREAD, item->lane->thread->id),
                  item);
        break;
    }
}

const CuaExportFormat cua_export_perfetto = {
    .start = start,
    .process_started = process_started,
    .thread_started = thread_started,
    .opened = opened,
    .closed = closed,
    .item = put_item,
    .free = free_perfetto,
};
