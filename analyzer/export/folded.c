/* Folded stacks for flame graphs: a line for each distinct stack, with its nanoseconds.
 *
 * A stack runs from a process's ancestors through its calls to a wait. Equal names are one frame,
 * whichever process or thread they were in. */
#include <string.h>

#include "analyzer/export/walk.h"
#include "analyzer/text.h"

/* These bound memory and output. Time beyond them stays with the last frame that fits. */
enum { MAX_NODES = 1 << 20, MAX_DEPTH = 512 };

typedef struct {
    guint32 parent;
    guint32 name;
    guint32 depth;
    guint64 ns;
    guint64 waits_ns; /* of `ns`, what is in the frames of waits above it */
} Node;

typedef struct {
    guint32 ancestors; /* a node */
    guint32 node;
    const char *program; /* the one that `node` stands for */
} Root;

typedef struct {
    GArray *nodes;        /* node 0 is the empty stack */
    GHashTable *children; /* parent and name -> node */
    GPtrArray *names;     /* name 0 is not used */
    GHashTable *name_ids;
    GArray *function_names; /* by function id; 0 until it is needed */
    GArray *roots;          /* by process id */
} Stacks;

static Node *node_at(const Stacks *stacks, guint32 node)
{
    return &g_array_index(stacks->nodes, Node, node);
}

static guint32 name_id(Stacks *stacks, const char *text)
{
    g_autofree char *name = g_strdelimit(cua_text_safe(*text ? text : "?"), ";", ':');
    /* Flame graph scripts would take a number at the end for a second count. */
    char *space = strrchr(name, ' ');
    if (space && strspn(space + 1, "0123456789.") == strlen(space + 1))
        *space = '_';
    guint32 id = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->name_ids, name));
    if (id == 0) {
        id = stacks->names->len;
        g_hash_table_insert(stacks->name_ids, name, GUINT_TO_POINTER(id));
        g_ptr_array_add(stacks->names, g_steal_pointer(&name));
    }
    return id;
}

static guint32 child_of(Stacks *stacks, guint32 parent, guint32 name)
{
    /* Only the low half of a key is hashed, so the parent is mixed into that too. */
    gpointer key = GSIZE_TO_POINTER((guint64)parent << 32 | (name + parent * 0x9e3779b1));
    guint32 child = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->children, key));
    if (child != 0)
        return child;
    Node node = {.parent = parent, .name = name, .depth = node_at(stacks, parent)->depth + 1};
    if (parent != 0 && (stacks->nodes->len >= MAX_NODES || node.depth > MAX_DEPTH))
        return parent;
    g_hash_table_insert(stacks->children, key, GUINT_TO_POINTER(stacks->nodes->len));
    return g_array_append_val(stacks->nodes, node)->len - 1;
}

static guint32 root_at(Stacks *stacks, const CuaTimelineProcess *process, guint64 time_ns)
{
    Root *root = &g_array_index(stacks->roots, Root, process->id);
    const char *program = cua_process_program_at(process, time_ns)->name;
    if (program != root->program) {
        root->program = program;
        root->node = child_of(stacks, root->ancestors, name_id(stacks, program));
    }
    return root->node;
}

static guint32 top_at(Stacks *stacks, const CuaExportLane *lane, guint64 time_ns)
{
    return lane->depth > 0 ? lane->tag : root_at(stacks, lane->thread->process, time_ns);
}

/* Adds time to a frame like "[socket]" above `parent`, or to one for `subject` above that. */
static void add_time(Stacks *stacks, guint32 parent, const char *what, const char *subject,
                     guint64 ns)
{
    g_autofree char *bracketed = g_strdup_printf("[%s]", what);
    guint32 node = child_of(stacks, parent, name_id(stacks, bracketed));
    if (*subject)
        node = child_of(stacks, node, name_id(stacks, subject));
    node_at(stacks, node)->ns += ns;
}

static void *start(CuaExportWalk *walk G_GNUC_UNUSED)
{
    Stacks *stacks = g_new0(Stacks, 1);
    stacks->nodes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Node)), 1);
    stacks->children = g_hash_table_new(NULL, NULL);
    stacks->names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(stacks->names, NULL);
    stacks->name_ids = g_hash_table_new(g_str_hash, g_str_equal);
    stacks->function_names = g_array_new(FALSE, TRUE, sizeof(guint32));
    stacks->roots = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Root)), 1);
    return stacks;
}

static void free_stacks(gpointer data)
{
    Stacks *stacks = data;
    g_array_unref(stacks->nodes);
    g_hash_table_unref(stacks->children);
    g_ptr_array_unref(stacks->names);
    g_hash_table_unref(stacks->name_ids);
    g_array_unref(stacks->function_names);
    g_array_unref(stacks->roots);
    g_free(stacks);
}

static void process_started(CuaExportWalk *walk, const CuaTimelineProcess *process)
{
    Stacks *stacks = walk->state;
    Root root = {0};
    if (process->parent)
        root.ancestors = root_at(stacks, process->parent, process->start_ns);
    g_array_append_val(stacks->roots, root);
}

static guint32 opened(CuaExportWalk *walk, const CuaExportLane *lane, const CuaCall *call)
{
    Stacks *stacks = walk->state;
    if (call->function >= stacks->function_names->len)
        g_array_set_size(stacks->function_names, call->function + 1);
    guint32 *name = &g_array_index(stacks->function_names, guint32, call->function);
    if (*name == 0)
        *name = name_id(stacks, cua_names_function(walk->names, call->function)->name);
    return child_of(stacks, top_at(stacks, lane, call->start_ns), *name);
}

static void closed(CuaExportWalk *walk, const CuaExportLane *lane G_GNUC_UNUSED,
                   const CuaCall *call)
{
    node_at(walk->state, call->tag)->ns += call->self_ns;
}

static void folded(CuaExportWalk *walk, const CuaExportLane *lane, guint64 ns)
{
    add_time(walk->state, top_at(walk->state, lane, G_MAXUINT64), "folded calls", "", ns);
}

static void add_wait(Stacks *stacks, const CuaItem *item)
{
    /* The calls that a wait crosses hold its time, and so do the frames of a child. */
    gboolean in_call = item->lane->depth > 0;
    if (item->aside ||
        (item->wait->category == CUA_CHILD && item->process->children->len > 0 && !in_call))
        return;
    guint32 top = top_at(stacks, item->lane, item->start_ns);
    add_time(stacks, top, item->category, item->name, item->wait->duration_ns);
    if (in_call)
        node_at(stacks, top)->waits_ns += item->wait->duration_ns;
}

static void add_span(CuaExportWalk *walk, const CuaTimelineThread *thread, const CuaSpan *span)
{
    CuaBreakdown sum = {0};
    cua_span_measure(span, span->start_ns, span->end_ns, &sum);
    guint32 root = root_at(walk->state, thread->process, span->start_ns);
    const char *library = cua_names_module(walk->names, span->module)->name;
    for (guint i = 0; i < CUA_CATEGORY_COUNT; i++)
        if (sum.ns[i] > 0)
            add_time(walk->state, root, cua_category_name(i), i == CUA_LOAD ? library : "",
                     sum.ns[i]);
}

/* Adds what a thread did outside its calls and waits. With calls, nothing says how much of each
 * category lay inside them, so the rest has no category. */
static void add_rest(CuaExportWalk *walk, const CuaExportLane *lane)
{
    const CuaTimelineThread *thread = lane->thread;
    guint64 life_ns = thread->end_ns - thread->start_ns;
    if (lane->has_calls) {
        guint32 root = root_at(walk->state, thread->process, thread->end_ns);
        node_at(walk->state, root)->ns += life_ns - MIN(lane->busy_ns, life_ns);
        return;
    }
    for (guint i = 0; i < thread->span_count; i++)
        if (!thread->spans[i].wait)
            add_span(walk, thread, &thread->spans[i]);
}

static void put_item(CuaExportWalk *walk, const CuaItem *item)
{
    if (item->kind == CUA_ITEM_WAIT)
        add_wait(walk->state, item);
    else if (item->kind == CUA_ITEM_THREAD && (walk->names->run.flags & CUA_RUN_WAITS))
        add_rest(walk, item->lane);
}

static void append_stack(const Stacks *stacks, const Node *node, GString *to)
{
    if (node->parent != 0) {
        append_stack(stacks, node_at(stacks, node->parent), to);
        g_string_append_c(to, ';');
    }
    g_string_append(to, stacks->names->pdata[node->name]);
}

static void finish(CuaExportWalk *walk)
{
    const Stacks *stacks = walk->state;
    for (guint32 i = 1; i < stacks->nodes->len; i++) {
        const Node *node = node_at(stacks, i);
        if (node->ns <= node->waits_ns)
            continue;
        append_stack(stacks, node, walk->text);
        g_string_append_printf(walk->text, " %" G_GUINT64_FORMAT "\n", node->ns - node->waits_ns);
        cua_walk_drain(walk);
    }
}

const CuaExportFormat cua_export_folded = {
    .start = start,
    .process_started = process_started,
    .opened = opened,
    .closed = closed,
    .folded = folded,
    .item = put_item,
    .finish = finish,
    .free = free_stacks,
};
