#include "format/carry.h"

#include "format/compare.h"

typedef struct {
    CuaProcessStart start;
    CuaEvent *exec; /* NULL, like the next two, until there is one */
    CuaEvent *origin;
    CuaEvent *phase;
} Process;

typedef struct {
    guint32 site;
    guint64 entered_ns;
} OpenCall;

typedef struct {
    CuaThreadStart start;
    GArray *calls; /* OpenCall, outermost first */
    guint64 reported_ns;
} Thread;

struct CuaCarry {
    CuaDefinitions definitions;
    CuaEvent *run;
    GTree *processes; /* by id, so parents and main threads come first */
    GTree *threads;
    CuaEvent *costs[CUA_PROBE_KIND_COUNT];
    GPtrArray *remarks; /* NOTE and UNPROBED */
};

static void free_event(void *event)
{
    if (event)
        cua_event_free(event);
}

static void keep(CuaEvent **slot, const CuaEvent *event)
{
    free_event(*slot);
    *slot = cua_event_copy(event);
}

static void free_process(void *data)
{
    Process *process = data;
    free_event(process->exec);
    free_event(process->origin);
    free_event(process->phase);
    g_free(process);
}

static void free_thread(void *data)
{
    g_array_unref(((Thread *)data)->calls);
    g_free(data);
}

static int compare_ids(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
    return CUA_COMPARE(GPOINTER_TO_UINT(a), GPOINTER_TO_UINT(b));
}

CuaCarry *cua_carry_new(void)
{
    CuaCarry *carry = g_new0(CuaCarry, 1);
    for (guint i = 0; i < CUA_SPACE_COUNT; i++)
        carry->definitions.of[i] = g_ptr_array_new_with_free_func(free_event);
    carry->processes = g_tree_new_full(compare_ids, NULL, NULL, free_process);
    carry->threads = g_tree_new_full(compare_ids, NULL, NULL, free_thread);
    carry->remarks = g_ptr_array_new_with_free_func(free_event);
    return carry;
}

void cua_carry_free(CuaCarry *carry)
{
    for (guint i = 0; i < CUA_SPACE_COUNT; i++)
        g_ptr_array_unref(carry->definitions.of[i]);
    for (guint i = 0; i < CUA_PROBE_KIND_COUNT; i++)
        free_event(carry->costs[i]);
    free_event(carry->run);
    g_tree_unref(carry->processes);
    g_tree_unref(carry->threads);
    g_ptr_array_unref(carry->remarks);
    g_free(carry);
}

const CuaDefinitions *cua_carry_definitions(const CuaCarry *carry)
{
    return &carry->definitions;
}

static Process *find_process(const CuaCarry *carry, guint32 id)
{
    return g_tree_lookup(carry->processes, GUINT_TO_POINTER(id));
}

static Thread *find_thread(const CuaCarry *carry, guint32 id)
{
    return g_tree_lookup(carry->threads, GUINT_TO_POINTER(id));
}

static void start_process(CuaCarry *carry, const CuaProcessStart *start)
{
    Process *process = g_new0(Process, 1);
    const Process *parent = find_process(carry, start->parent);
    process->start = *start;
    if (parent && parent->exec) {
        keep(&process->exec, parent->exec);
        process->exec->exec.process = start->id;
    }
    g_tree_insert(carry->processes, GUINT_TO_POINTER(start->id), process);
}

/* Its children go to its parent, so that they do not become roots. They have higher ids. */
static void end_process(CuaCarry *carry, guint32 id)
{
    const Process *ended = find_process(carry, id);
    for (GTreeNode *node = g_tree_upper_bound(carry->processes, GUINT_TO_POINTER(id)); node;
         node = g_tree_node_next(node)) {
        Process *other = g_tree_node_value(node);
        if (other->start.parent == id)
            other->start.parent = ended->start.parent;
    }
    g_tree_remove(carry->processes, GUINT_TO_POINTER(id));
}

static void start_thread(CuaCarry *carry, const CuaThreadStart *start)
{
    Thread *thread = g_new(Thread, 1);
    *thread = (Thread){*start, g_array_new(FALSE, FALSE, sizeof(OpenCall)), start->start_ns};
    g_tree_insert(carry->threads, GUINT_TO_POINTER(start->id), thread);
}

static void follow_calls(CuaCarry *carry, const CuaCalls *calls)
{
    GArray *open = find_thread(carry, calls->thread)->calls;
    for (const CuaStep *step = calls->steps; step < calls->steps + calls->count; step++) {
        if (step->kind == CUA_STEP_ENTER)
            g_array_append_val(open, ((OpenCall){step->site, step->value}));
        else if (step->kind == CUA_STEP_RESUME)
            g_array_append_val(open, ((OpenCall){step->site, step->value - step[1].value}));
        else if (step->kind == CUA_STEP_RETURN || step->kind == CUA_STEP_LEAVE)
            g_array_set_size(open, open->len - 1);
    }
}

static void report(CuaCarry *carry, guint32 id, guint64 time_ns)
{
    Thread *thread = find_thread(carry, id);
    thread->reported_ns = MAX(thread->reported_ns, time_ns);
}

static void define(CuaCarry *carry, const CuaEvent *event)
{
    const CuaField *field = cua_schema_id_field(event->kind);
    GPtrArray *known = carry->definitions.of[field->space];
    guint32 id = CUA_FIELD(guint32, event, field);
    if (id >= known->len)
        g_ptr_array_set_size(known, (int)id + 1);
    keep((CuaEvent **)&known->pdata[id], event);
}

gboolean cua_carry_note(CuaCarry *carry, const CuaEvent *event)
{
    switch (event->kind) {
    case CUA_EVENT_MODULE:
    case CUA_EVENT_FRAME:
    case CUA_EVENT_FUNCTION:
    case CUA_EVENT_SITE:
        define(carry, event);
        return TRUE;
    case CUA_EVENT_RUN:
        keep(&carry->run, event);
        break;
    case CUA_EVENT_NOTE:
    case CUA_EVENT_UNPROBED:
        g_ptr_array_add(carry->remarks, cua_event_copy(event));
        break;
    case CUA_EVENT_COST:
        keep(&carry->costs[event->cost.probe], event);
        break;
    case CUA_EVENT_PROCESS_START:
        start_process(carry, &event->process_start);
        break;
    case CUA_EVENT_EXEC:
        keep(&find_process(carry, event->exec.process)->exec, event);
        break;
    case CUA_EVENT_ORIGIN:
        /* Alone among the records of a process, it may come after the end. */
        if (find_process(carry, event->origin.process))
            keep(&find_process(carry, event->origin.process)->origin, event);
        break;
    case CUA_EVENT_PHASE:
        keep(&find_process(carry, event->phase.process)->phase, event);
        break;
    case CUA_EVENT_PROCESS_END:
        end_process(carry, event->process_end.process);
        break;
    case CUA_EVENT_THREAD_START:
        start_thread(carry, &event->thread_start);
        break;
    case CUA_EVENT_THREAD_END:
        g_tree_remove(carry->threads, GUINT_TO_POINTER(event->thread_end.thread));
        break;
    case CUA_EVENT_CALLS:
        follow_calls(carry, &event->calls);
        break;
    case CUA_EVENT_SLICE:
        report(carry, event->slice.thread, event->slice.end_ns);
        break;
    default:
        break;
    }
    return FALSE;
}

static void put_if_any(CuaSegment *segment, const CuaEvent *event)
{
    if (event)
        cua_segment_put(segment, event);
}

static void put_steps(CuaSegment *segment, const Thread *thread, const CuaStep *steps, guint count)
{
    cua_segment_put(segment,
                    &(CuaEvent){CUA_EVENT_CALLS, .calls = {thread->start.id, count, steps}});
}

static void carry_thread(const Thread *thread, CuaSegment *old, CuaSegment *next)
{
    guint64 cut_ns = next->start_ns;
    cua_segment_put(next, &(CuaEvent){CUA_EVENT_THREAD_START, .thread_start = thread->start});
    for (guint i = 0; i < thread->calls->len; i++) {
        const OpenCall *call = &g_array_index(thread->calls, OpenCall, i);
        const CuaStep resume[] = {{cut_ns, call->site, CUA_STEP_RESUME},
                                  {cut_ns - MIN(call->entered_ns, cut_ns), 0, CUA_STEP_DETAIL},
                                  {0, 0, CUA_STEP_DETAIL}};
        put_steps(old, thread, &(CuaStep){cut_ns, 0, CUA_STEP_LEAVE}, 1);
        put_steps(next, thread, resume, G_N_ELEMENTS(resume));
    }
}

void cua_carry_over(const CuaCarry *carry, CuaSegment *old, CuaSegment *next)
{
    CuaEvent run = *carry->run;
    run.run.realtime_ns += next->start_ns - run.run.start_ns;
    run.run.start_ns = next->start_ns;
    cua_segment_put(next, &run);
    for (guint i = 0; i < CUA_PROBE_KIND_COUNT; i++)
        put_if_any(next, carry->costs[i]);
    for (GTreeNode *node = g_tree_node_first(carry->processes); node;
         node = g_tree_node_next(node)) {
        const Process *process = g_tree_node_value(node);
        cua_segment_put(next,
                        &(CuaEvent){CUA_EVENT_PROCESS_START, .process_start = process->start});
        put_if_any(next, process->exec);
        put_if_any(next, process->origin);
        put_if_any(next, process->phase);
    }
    for (GTreeNode *node = g_tree_node_first(carry->threads); node; node = g_tree_node_next(node))
        carry_thread(g_tree_node_value(node), old, next);
    for (guint i = 0; i < carry->remarks->len; i++) {
        const CuaEvent *remark = carry->remarks->pdata[i];
        guint32 process = remark->kind == CUA_EVENT_NOTE ? remark->note.process : 0;
        if (!process || find_process(carry, process))
            cua_segment_put(next, remark);
    }
}

gboolean cua_carry_is_reported(const CuaCarry *carry, guint64 time_ns)
{
    for (GTreeNode *node = g_tree_node_first(carry->threads); node; node = g_tree_node_next(node)) {
        if (((const Thread *)g_tree_node_value(node))->reported_ns < time_ns)
            return FALSE;
    }
    return TRUE;
}

guint64 cua_carry_process_start_ns(const CuaCarry *carry, guint32 process)
{
    const Process *found = find_process(carry, process);
    return found ? found->start.start_ns : 0;
}
