#include "analyzer/calls/tree.h"

#include "analyzer/calls/api_table.h"
#include "analyzer/calls/sums.h"
#include "format/compare.h"

enum { MAX_NODES = 50000, MAX_DEPTH = 200 };

/* A call's tag is the id of its node; the root is 0. */
#define NO_NODE G_MAXUINT32

typedef struct {
    CuaCallSums sums;
    const CuaFunction *function;
    const char *library;
    guint32 id;
    guint32 parent;
    guint32 depth;
    guint64 unshown_ns; /* in calls that have no node */
} Node;

struct CuaTree {
    const CuaNames *names;
    CuaReplay *replay;
    GPtrArray *nodes;
    GHashTable *by_path; /* a set of the same nodes */
    GPtrArray *recent;   /* by site: the node of its last call */
};

static guint hash_node(const void *data)
{
    const Node *node = data;
    return g_direct_hash(node->function->symbol) * 31 + node->parent;
}

static gboolean same_function(const Node *a, const Node *b)
{
    return a->function->symbol == b->function->symbol && a->library == b->library;
}

static gboolean same_node(const void *left, const void *right)
{
    const Node *a = left, *b = right;
    return a->parent == b->parent && same_function(a, b);
}

static void free_node(void *data)
{
    cua_histogram_clear(&((Node *)data)->sums.histogram);
    g_free(data);
}

static guint32 open_call(void *data, const CuaCall *call)
{
    CuaTree *tree = data;
    if (call->parent_tag == NO_NODE)
        return NO_NODE;
    if (call->site >= tree->recent->len)
        g_ptr_array_set_size(tree->recent, (int)call->site + 1);
    Node *node = tree->recent->pdata[call->site];
    if (node && node->parent == call->parent_tag)
        return node->id;

    const Node *parent = tree->nodes->pdata[call->parent_tag];
    Node wanted = {.sums = CUA_SUMS_EMPTY,
                   .function = cua_names_function(tree->names, call->function),
                   .library = cua_names_library(tree->names, call->function),
                   .id = tree->nodes->len,
                   .parent = parent->id,
                   .depth = parent->depth + 1};
    if (same_function(parent, &wanted))
        return parent->id;
    node = g_hash_table_lookup(tree->by_path, &wanted);
    if (!node) {
        if (tree->nodes->len == MAX_NODES || parent->depth == MAX_DEPTH)
            return NO_NODE;
        node = g_memdup2(&wanted, sizeof wanted);
        g_ptr_array_add(tree->nodes, node);
        g_hash_table_add(tree->by_path, node);
    }
    tree->recent->pdata[call->site] = node;
    return node->id;
}

static void add_unshown(void *data, guint32 thread G_GNUC_UNUSED, guint32 parent_tag, guint64 ns)
{
    const CuaTree *tree = data;
    if (parent_tag != NO_NODE)
        ((Node *)tree->nodes->pdata[parent_tag])->unshown_ns += ns;
}

static void close_call(void *data, const CuaCall *call)
{
    const CuaTree *tree = data;
    if (call->tag == NO_NODE) {
        add_unshown(data, call->thread, call->parent_tag, call->duration_ns);
        return;
    }
    CuaCall in_node = *call;
    if (call->tag != call->parent_tag)
        in_node.flags &= ~CUA_CALL_RECURSIVE;
    cua_sums_add(&((Node *)tree->nodes->pdata[call->tag])->sums, &in_node);
}

CuaTree *cua_tree_new(const CuaNames *names, const CuaFilter *filter)
{
    CuaTree *tree = g_new(CuaTree, 1);
    *tree = (CuaTree){
        .names = names,
        .replay =
            cua_replay_new(&(CuaReplayHandlers){open_call, close_call, add_unshown}, tree, filter),
        .nodes = g_ptr_array_new_with_free_func(free_node),
        .by_path = g_hash_table_new(hash_node, same_node),
        .recent = g_ptr_array_new(),
    };
    Node root = {.sums = CUA_SUMS_EMPTY, .function = cua_names_function(names, 0)};
    g_ptr_array_add(tree->nodes, g_memdup2(&root, sizeof root));
    return tree;
}

void cua_tree_free(CuaTree *tree)
{
    cua_replay_free(tree->replay);
    g_hash_table_unref(tree->by_path);
    g_ptr_array_unref(tree->nodes);
    g_ptr_array_unref(tree->recent);
    g_free(tree);
}

CuaSink *cua_tree_sink(CuaTree *tree)
{
    return cua_replay_sink(tree->replay);
}

/* A node as it is rendered. */
typedef struct Branch {
    CuaApi api;
    const Node *node;
    gboolean shown;
    struct Branch *first_child; /* of those shown */
    struct Branch *next;
    guint hidden_children;
    guint64 hidden_ns;
} Branch;

typedef struct {
    GArray *lines;
    GStringChunk *strings;
    GString *indent;
    gboolean unicode;
} Drawing;

static int compare_branches(const void *left, const void *right, void *key)
{
    guint64 a = cua_api_figure(&(*(Branch *const *)left)->api, *(CuaSortKey *)key);
    guint64 b = cua_api_figure(&(*(Branch *const *)right)->api, *(CuaSortKey *)key);
    return CUA_COMPARE(b, a);
}

/* Returns the branches by id, linked in the order of `key`. */
static Branch *choose_branches(const CuaTree *tree, CuaSortKey key, guint top)
{
    Branch *branches = g_new(Branch, tree->nodes->len);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (guint id = 0; id < tree->nodes->len; id++) {
        const Node *node = tree->nodes->pdata[id];
        branches[id] = (Branch){cua_sums_describe(&node->sums), .node = node, .shown = id == 0};
        branches[id].api.library = node->library;
        if (branches[id].api.calls)
            g_ptr_array_add(order, &branches[id]);
    }
    g_ptr_array_sort_with_data(order, compare_branches, &key);
    for (guint i = 0; i < cua_rows_shown(order->len, top); i++)
        for (Branch *up = order->pdata[i]; !up->shown; up = &branches[up->node->parent])
            up->shown = TRUE;
    for (guint i = order->len; i-- > 0;) {
        Branch *branch = order->pdata[i];
        Branch *parent = &branches[branch->node->parent];
        if (branch->shown) {
            branch->next = parent->first_child;
            parent->first_child = branch;
        } else {
            parent->hidden_children++;
            parent->hidden_ns += branch->api.total_ns;
        }
    }
    return branches;
}

static void draw_line(Drawing *drawing, const Branch *parent, gboolean last, CuaApiLine line)
{
    static const char *const twigs[2][2] = {{"|- ", "`- "}, {"├─ ", "└─ "}};
    const char *twig = parent->node->id ? twigs[drawing->unicode][last] : "";
    g_autofree char *indent = g_strconcat(drawing->indent->str, twig, NULL);
    line.indent = g_string_chunk_insert_const(drawing->strings, indent);
    line.name = g_string_chunk_insert(drawing->strings, line.name);
    g_array_append_val(drawing->lines, line);
}

static char *describe_rest(const Branch *branch)
{
    GString *rest = g_string_new(NULL);
    if (branch->hidden_children)
        g_string_printf(rest, "... %s in %s more", cua_text_duration(branch->hidden_ns).text,
                        cua_text_count(branch->hidden_children).text);
    if (branch->node->unshown_ns)
        g_string_append_printf(rest, "%s %s in calls that were only summed",
                               rest->len ? ", and" : "...",
                               cua_text_duration(branch->node->unshown_ns).text);
    return g_string_free(rest, FALSE);
}

static void draw_children(Drawing *drawing, const Branch *parent)
{
    g_autofree char *rest = describe_rest(parent);
    gsize indent_length = drawing->indent->len;
    for (const Branch *child = parent->first_child; child; child = child->next) {
        const CuaFunction *function = child->node->function;
        gboolean last = !child->next && !*rest;
        draw_line(drawing, parent, last,
                  (CuaApiLine){.api = &child->api,
                               .name = *function->name ? function->name : function->symbol});
        if (parent->node->id)
            g_string_append(drawing->indent, last ? "   " : drawing->unicode ? "│  " : "|  ");
        draw_children(drawing, child);
        g_string_truncate(drawing->indent, indent_length);
    }
    if (*rest && (parent->first_child || parent->node->unshown_ns))
        draw_line(drawing, parent, TRUE, (CuaApiLine){.name = rest});
}

gboolean cua_tree_render(const CuaTree *tree, GString *out, const CuaStyle *style,
                         const CuaRanking *ranking, guint top)
{
    Branch *branches = choose_branches(tree, ranking->key, top);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(CuaApiLine));
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    g_autoptr(GString) indent = g_string_new(NULL);
    draw_children(&(Drawing){lines, strings, indent, !!style->unicode}, &branches[0]);
    gboolean any_rough = cua_api_table_render(
        out, style, ranking, lines, &(CuaApiTitles){.subject = "Call tree", .name = "function"});
    g_free(branches);
    return any_rough;
}
