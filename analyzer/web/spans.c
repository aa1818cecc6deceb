#include "analyzer/web/spans.h"

/* Part of a thread's life: a wait, a load, or a slice between them. Instants are those of the
 * stream. */
typedef struct {
    const CuaTimelineThread *thread;
    const CuaSpan *first;
    const CuaSpan *last;
    guint64 start_ns;
    guint64 end_ns;
} Piece;

typedef struct {
    CuaScene *scene;
    const CuaLens *lens;
    CuaSpanVisitor visitor;
    void *data;
    gboolean on_path;
    gboolean stopped;

    /* The bar in the making. */
    CuaBar bar;
    CuaBreakdown breakdown;
    Piece longest;
    guint64 step_end_ns;
} Visit;

static void release(Visit *visit)
{
    if (!visit->bar.count || visit->stopped)
        return;
    const CuaTimelineThread *owner = visit->on_path ? visit->longest.thread : NULL;
    visit->bar.label = cua_label_of_span(visit->scene->labels, visit->longest.first, owner);
    visit->bar.flags = visit->bar.count > 1 ? CUA_BAR_FOLDED : 0;
    visit->stopped = !visit->visitor(visit->data, &visit->bar, &visit->breakdown);
    visit->bar = (CuaBar){0};
    visit->breakdown = (CuaBreakdown){0};
}

static void take_piece(Visit *visit, const Piece *piece)
{
    guint64 start_ns = cua_scene_time(visit->scene, piece->start_ns);
    guint64 length_ns = piece->end_ns - piece->start_ns;
    gboolean alone = length_ns >= visit->lens->step_ns;
    if (alone || start_ns >= visit->step_end_ns) {
        release(visit);
        visit->step_end_ns = cua_lens_step_end(visit->lens, start_ns);
    }
    if (!visit->bar.count)
        visit->bar.start_ns = start_ns;
    if (!visit->bar.count || length_ns > visit->longest.end_ns - visit->longest.start_ns)
        visit->longest = *piece;
    visit->bar.end_ns = start_ns + length_ns;
    visit->bar.busy_ns += length_ns;
    visit->bar.count++;
    for (const CuaSpan *span = piece->first; span <= piece->last; span++)
        cua_span_measure(span, piece->start_ns, piece->end_ns, &visit->breakdown);
    if (alone)
        release(visit);
}

/* Phases and slices cut a wait or a load into several spans, but it is one thing to look at. */
static gboolean same_piece(const CuaSpan *a, const CuaSpan *b)
{
    return (a->wait || a->module) && a->wait == b->wait && a->module == b->module;
}

/* Bars are cut to the two instants, but not to the lens: their figures must not depend on it. */
static void visit_thread(Visit *visit, const CuaTimelineThread *thread, guint64 from_ns,
                         guint64 to_ns)
{
    guint64 origin_ns = visit->scene->timeline->run.start_ns;
    from_ns = MAX(from_ns, origin_ns);
    const CuaSpan *spans = thread->spans;
    guint i = cua_thread_find_span(thread, MAX(from_ns, origin_ns + visit->lens->from_ns));
    while (i > 0 && i < thread->span_count && same_piece(&spans[i - 1], &spans[i]))
        i--;
    for (; i < thread->span_count && !visit->stopped; i++) {
        Piece piece = {thread, &spans[i], .start_ns = MAX(spans[i].start_ns, from_ns)};
        if (piece.start_ns >= to_ns || piece.start_ns - origin_ns > visit->lens->to_ns)
            return;
        while (i + 1 < thread->span_count && same_piece(&spans[i], &spans[i + 1]))
            i++;
        piece.last = &spans[i];
        piece.end_ns = MIN(spans[i].end_ns, to_ns);
        if (piece.end_ns > piece.start_ns)
            take_piece(visit, &piece);
    }
}

static void visit_path(Visit *visit)
{
    const GArray *path = cua_report_findings(visit->scene->report)->path;
    for (guint i = 0; i < path->len && !visit->stopped; i++) {
        const CuaPathStretch *stretch = &g_array_index(path, CuaPathStretch, i);
        if (cua_scene_time(visit->scene, stretch->start_ns) > visit->lens->to_ns)
            return;
        if (stretch->thread && cua_scene_time(visit->scene, stretch->end_ns) > visit->lens->from_ns)
            visit_thread(visit, stretch->thread, stretch->start_ns, stretch->end_ns);
    }
}

void cua_spans_visit(CuaScene *scene, const CuaTimelineThread *thread, const CuaLens *lens,
                     CuaSpanVisitor visitor, void *data)
{
    Visit visit = {scene, lens, visitor, data, .on_path = !thread};
    if (thread)
        visit_thread(&visit, thread, thread->start_ns, thread->end_ns);
    else
        visit_path(&visit);
    release(&visit);
}
