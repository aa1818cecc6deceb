#include "analyzer/web/track.h"

enum { LEAF_BARS = 64, FANOUT = 16, FIRST_CAPACITY_BYTES = 2 * CUA_BAR_MAX_BYTES };

/* Some bars in a row, as one. */
typedef struct {
    CuaBar bar;
    guint64 longest_ns;
} Summary;

typedef struct {
    Summary summary;
    gsize first; /* a leaf's offset in the bytes, or another node's first child */
    guint children;
} Node;

struct CuaTrack {
    guint8 *bytes;
    gsize size_bytes;
    gsize capacity_bytes;
    Node open;     /* the leaf that is being filled */
    GArray *nodes; /* the leaves, then each level above them; the root is last */
    guint leaf_count;
};

CuaTrack *cua_track_new(void)
{
    CuaTrack *track = g_new0(CuaTrack, 1);
    track->nodes = g_array_new(FALSE, FALSE, sizeof(Node));
    return track;
}

void cua_track_free(CuaTrack *track)
{
    if (!track)
        return;
    g_free(track->bytes);
    g_array_unref(track->nodes);
    g_free(track);
}

static inline Summary summary_of(const CuaBar *bar)
{
    return (Summary){*bar, bar->busy_ns};
}

static inline void summary_add(Summary *sum, const Summary *part)
{
    if (!sum->bar.count) {
        *sum = *part;
        return;
    }
    sum->bar.end_ns = part->bar.end_ns;
    sum->bar.busy_ns += part->bar.busy_ns;
    sum->bar.count += part->bar.count;
    sum->bar.flags = CUA_BAR_FOLDED;
    if (part->longest_ns >= sum->longest_ns) {
        sum->longest_ns = part->longest_ns;
        sum->bar.label = part->bar.label;
    }
}

static void close_leaf(CuaTrack *track)
{
    g_array_append_val(track->nodes, track->open);
    track->open = (Node){.first = track->size_bytes};
}

void cua_track_add(CuaTrack *track, const CuaBar *bar)
{
    if (track->capacity_bytes - track->size_bytes < CUA_BAR_MAX_BYTES) {
        track->capacity_bytes = MAX(2 * track->capacity_bytes, FIRST_CAPACITY_BYTES);
        track->bytes = g_realloc(track->bytes, track->capacity_bytes);
    }
    /* A leaf's first bar counts from its own start, so that each leaf can be read alone. */
    Summary *leaf = &track->open.summary;
    if (!leaf->bar.count)
        leaf->bar.start_ns = leaf->bar.end_ns = bar->start_ns;
    guint8 *end = cua_bar_put(track->bytes + track->size_bytes, bar, leaf->bar.end_ns);
    track->size_bytes = end - track->bytes;

    /* summary_add() without its branches, which the lengths of calls make unpredictable. */
    leaf->bar.end_ns = bar->end_ns;
    leaf->bar.busy_ns += bar->busy_ns;
    leaf->bar.flags = leaf->bar.count ? CUA_BAR_FOLDED : bar->flags;
    guint32 is_longest = -(guint32)(bar->busy_ns >= leaf->longest_ns);
    leaf->bar.label ^= (leaf->bar.label ^ bar->label) & is_longest;
    leaf->longest_ns = MAX(leaf->longest_ns, bar->busy_ns);
    if (++leaf->bar.count == LEAF_BARS)
        close_leaf(track);
}

static const Node *node_at(const CuaTrack *track, gsize index)
{
    return &g_array_index(track->nodes, Node, index);
}

static CuaByteCursor open_leaf(const CuaTrack *track, const Node *leaf)
{
    return (CuaByteCursor){.at = track->bytes + leaf->first,
                           .end = track->bytes + track->size_bytes};
}

void cua_track_seal(CuaTrack *track)
{
    if (track->open.summary.bar.count)
        close_leaf(track);
    track->bytes = g_realloc(track->bytes, track->size_bytes);
    track->leaf_count = track->nodes->len;

    for (guint level = 0, end = track->nodes->len; end - level > 1; end = track->nodes->len) {
        for (; level < end; level += MIN(FANOUT, end - level)) {
            Node parent = {.first = level, .children = MIN(FANOUT, end - level)};
            for (guint i = 0; i < parent.children; i++)
                summary_add(&parent.summary, &node_at(track, level + i)->summary);
            g_array_append_val(track->nodes, parent);
        }
    }
}

typedef struct {
    const CuaTrack *track;
    const CuaLens *lens;
    CuaBarVisitor visitor;
    void *data;
    gboolean stopped;
    Summary held;        /* the short bars of the current step */
    guint64 step_end_ns; /* of the current step */
} Visit;

static void release(Visit *visit)
{
    if (visit->held.bar.count && !visit->stopped)
        visit->stopped = !visit->visitor(visit->data, &visit->held.bar);
    visit->held.bar.count = 0;
}

static inline void hold(Visit *visit, const Summary *part)
{
    if (part->bar.start_ns >= visit->step_end_ns) {
        release(visit);
        visit->step_end_ns = cua_lens_step_end(visit->lens, part->bar.start_ns);
    }
    summary_add(&visit->held, part);
}

static void visit_leaf(Visit *visit, const Node *leaf)
{
    const CuaLens *lens = visit->lens;
    CuaByteCursor in = open_leaf(visit->track, leaf);
    CuaBar bar = {.end_ns = leaf->summary.bar.start_ns};
    for (guint64 i = 0; i < leaf->summary.bar.count && !visit->stopped; i++) {
        cua_bar_take(&in, &bar);
        if (bar.end_ns < lens->from_ns)
            continue;
        if (bar.start_ns > lens->to_ns)
            return;
        if (lens->step_ns > 1 && bar.end_ns - bar.start_ns < lens->step_ns) {
            Summary part = summary_of(&bar);
            hold(visit, &part);
            continue;
        }
        release(visit);
        visit->stopped = visit->stopped || !visit->visitor(visit->data, &bar);
    }
}

static void visit_node(Visit *visit, const Node *node)
{
    const CuaLens *lens = visit->lens;
    const CuaBar *all = &node->summary.bar;
    if (visit->stopped || all->end_ns < lens->from_ns || all->start_ns > lens->to_ns)
        return;
    gboolean inside = all->start_ns >= lens->from_ns && all->end_ns <= lens->to_ns;
    if (inside && lens->step_ns > 1 && all->end_ns < cua_lens_step_end(lens, all->start_ns))
        hold(visit, &node->summary);
    else if (!node->children)
        visit_leaf(visit, node);
    else
        for (guint i = 0; i < node->children; i++)
            visit_node(visit, node_at(visit->track, node->first + i));
}

void cua_track_visit(const CuaTrack *track, const CuaLens *lens, CuaBarVisitor visitor, void *data)
{
    if (!track->nodes->len)
        return;
    Visit visit = {.track = track, .lens = lens, .visitor = visitor, .data = data};
    visit_node(&visit, node_at(track, track->nodes->len - 1));
    release(&visit);
}

/* How many leaves start before an instant. */
static guint count_leaves_before(const CuaTrack *track, guint64 time_ns)
{
    guint low = 0;
    for (guint high = track->leaf_count; low < high;) {
        guint middle = low + (high - low) / 2;
        if (node_at(track, middle)->summary.bar.start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

gboolean cua_track_seek(const CuaTrack *track, guint64 time_ns, gboolean backwards, CuaBar *found)
{
    gboolean any = FALSE;
    for (guint i = MAX(count_leaves_before(track, time_ns), 1) - 1; i < track->leaf_count; i++) {
        const Node *leaf = node_at(track, i);
        CuaByteCursor in = open_leaf(track, leaf);
        CuaBar bar = {.end_ns = leaf->summary.bar.start_ns};
        for (guint64 k = 0; k < leaf->summary.bar.count; k++) {
            cua_bar_take(&in, &bar);
            if (bar.start_ns >= time_ns && backwards)
                return any;
            *found = bar;
            any = TRUE;
            if (bar.start_ns >= time_ns)
                return TRUE;
        }
    }
    return any && backwards;
}
