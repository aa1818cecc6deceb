/* The process tree, with repeats folded and a bar for each row on a time axis.
 *
 * Siblings that run one program fold into one node, and their children are then siblings too. The
 * tree grows from its roots, always by the node that holds the most of the critical path, until
 * the rows are used up; so only what is shown is ever folded. */
#include <sys/wait.h>

#include "analyzer/report/page.h"
#include "analyzer/report/words.h"

enum { AXIS_COLUMNS = 30, MAX_INDENT = 12 };

typedef struct {
    GPtrArray *processes;
    GPtrArray *children; /* of Node, by first start; NULL while this one is not shown */
    guint64 weight_ns;
    guint depth;
} Node;

typedef struct {
    const CuaPage *page;
    guint64 *critical_ns; /* by process index: its time on the path, and its descendants' */
    bool *covered;        /* by process index */
    GPtrArray *nodes;     /* owns them */
    GSequence *frontier;  /* the nodes that could be shown next, the heaviest first */
    guint shown_processes;
} Tree;

static void free_node(void *data)
{
    Node *node = data;
    g_ptr_array_unref(node->processes);
    g_clear_pointer(&node->children, g_ptr_array_unref);
    g_free(node);
}

static void weigh_processes(Tree *tree)
{
    const CuaFindings *findings = tree->page->findings;
    for (guint i = 0; i < findings->processes->len; i++)
        tree->covered[((const CuaTimelineProcess *)findings->processes->pdata[i])->index] = true;
    for (guint i = 0; i < findings->path->len; i++) {
        CuaPathStretch stretch = g_array_index(findings->path, CuaPathStretch, i);
        if (stretch.thread)
            tree->critical_ns[stretch.thread->process->index] += stretch.end_ns - stretch.start_ns;
    }
    for (guint i = findings->timeline->processes->len; i-- > 0;) {
        const CuaTimelineProcess *process = findings->timeline->processes->pdata[i];
        if (process->parent)
            tree->critical_ns[process->parent->index] += tree->critical_ns[i];
    }
}

static int by_weight(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return CUA_COMPARE(((const Node *)b)->weight_ns, ((const Node *)a)->weight_ns);
}

static GPtrArray *fold(Tree *tree, const GPtrArray *processes, guint depth)
{
    GPtrArray *nodes = g_ptr_array_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < processes->len; i++) {
        CuaTimelineProcess *process = processes->pdata[i];
        if (!tree->covered[process->index])
            continue;
        const char *name = cua_process_program(process)->name;
        Node *node = g_hash_table_lookup(by_name, name);
        if (!node) {
            node = g_new(Node, 1);
            *node = (Node){g_ptr_array_new(), .depth = depth};
            g_hash_table_insert(by_name, (void *)name, node);
            g_ptr_array_add(tree->nodes, node);
            g_ptr_array_add(nodes, node);
        }
        g_ptr_array_add(node->processes, process);
        node->weight_ns +=
            tree->critical_ns[process->index] + (process->end_ns - process->start_ns) / 16;
    }
    for (guint i = 0; i < nodes->len; i++)
        g_sequence_insert_sorted(tree->frontier, nodes->pdata[i], by_weight, NULL);
    return nodes;
}

static void show_heaviest(Tree *tree)
{
    GSequenceIter *first = g_sequence_get_begin_iter(tree->frontier);
    Node *node = g_sequence_get(first);
    g_sequence_remove(first);
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    for (guint i = 0; i < node->processes->len; i++)
        g_ptr_array_extend(children, ((CuaTimelineProcess *)node->processes->pdata[i])->children,
                           NULL, NULL);
    node->children = fold(tree, children, node->depth + 1);
    tree->shown_processes += node->processes->len;
}

/* Each cell has the colour of what the node's main threads mostly did in it. */
static void append_axis(const CuaPage *page, const Node *node)
{
    const CuaFindings *findings = page->findings;
    guint64 cell_ns = (findings->to_ns - findings->from_ns) / AXIS_COLUMNS + 1;
    CuaBreakdown cells[AXIS_COLUMNS] = {0};
    for (guint i = 0; i < node->processes->len; i++) {
        const CuaTimelineProcess *process = node->processes->pdata[i];
        guint64 first = (MAX(process->start_ns, findings->from_ns) - findings->from_ns) / cell_ns;
        guint64 last = (MIN(process->end_ns, findings->to_ns) - findings->from_ns) / cell_ns;
        for (guint64 cell = first; cell <= last && process->threads->len; cell++) {
            guint64 start_ns = findings->from_ns + cell * cell_ns;
            cua_thread_measure(process->threads->pdata[0], start_ns, start_ns + cell_ns,
                               &cells[cell]);
        }
    }
    gboolean unicode = page->style->unicode;
    for (guint i = 0; i < AXIS_COLUMNS; i++) {
        guint64 total_ns = cua_breakdown_total(&cells[i]);
        CuaCategory category = cua_breakdown_largest(&cells[i]);
        const char *mark = unicode ? "\u2588" : "#";
        if (!total_ns)
            mark = " ";
        else if (category == CUA_CHILD)
            mark = unicode ? "\u2500" : "-";
        else if (total_ns < cell_ns / 2)
            mark = unicode ? "\u258f" : ":";
        cua_style_append(page->style, page->out, cua_category_ink(category), "%s", mark);
    }
}

static gboolean has_failed(const CuaTimelineProcess *process)
{
    return process->exit.flags & CUA_EXIT_HAS_STATUS && process->exit.status;
}

static void append_outcome(GString *text, const CuaTimelineProcess *process)
{
    g_string_append_printf(text, "  [%u", process->pid);
    int status = (int)process->exit.status;
    if (process->exit.flags & CUA_EXIT_RELEASED)
        g_string_append(text, ", still running");
    else if (has_failed(process) && WIFSIGNALED(status))
        g_string_append_printf(text, ", signal %d", WTERMSIG(status));
    else if (has_failed(process))
        g_string_append_printf(text, ", exit %d", WEXITSTATUS(status));
    g_string_append_c(text, ']');
}

static void append_node(const CuaPage *page, const Node *node)
{
    const CuaTimelineProcess *first = node->processes->pdata[0];
    const CuaProgram *program = cua_process_program(first);
    const char *label = program->command;
    CuaWindow range = {page->findings->from_ns, page->findings->to_ns};
    guint64 total_ns = 0, failures = 0;
    for (guint i = 0; i < node->processes->len; i++) {
        const CuaTimelineProcess *process = node->processes->pdata[i];
        total_ns += cua_window_overlap_ns(range, process->start_ns, process->end_ns);
        failures += has_failed(process);
        if (cua_process_program(process)->command != label)
            label = program->name;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *command = cua_words_command(label, page->style->columns / 4);
    g_string_append_printf(text, "%*s%s", 2 * (int)MIN(node->depth, MAX_INDENT), "", command);
    if (node->processes->len == 1)
        append_outcome(text, first);
    else
        g_string_append_printf(text, "  x%s", cua_text_count(node->processes->len).text);
    if (node->processes->len > 1 && failures)
        g_string_append_printf(text, " [%s failed]", cua_text_count(failures).text);

    g_string_append_printf(page->out, "  %8s |", cua_text_duration(total_ns).text);
    append_axis(page, node);
    g_string_append(page->out, "| ");
    cua_page_end_line(page, AXIS_COLUMNS + 14, text->str);
}

/* Without recursion, as a chain of forks may be of any depth. */
static void append_nodes(const CuaPage *page, const GPtrArray *roots)
{
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    for (const GPtrArray *next = roots;;) {
        for (guint i = next->len; i-- > 0;)
            if (((const Node *)next->pdata[i])->children)
                g_ptr_array_add(stack, next->pdata[i]);
        if (!stack->len)
            return;
        const Node *node = g_ptr_array_steal_index(stack, stack->len - 1);
        append_node(page, node);
        next = node->children;
    }
}

void cua_page_tree(const CuaPage *page)
{
    const GPtrArray *processes = page->findings->processes;
    if (processes->len < 2)
        return;
    guint count = page->findings->timeline->processes->len;
    g_autofree guint64 *critical_ns = g_new0(guint64, count);
    g_autofree bool *covered = g_new0(bool, count);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(free_node);
    g_autoptr(GSequence) frontier = g_sequence_new(NULL);
    Tree tree = {page, critical_ns, covered, nodes, frontier, 0};
    weigh_processes(&tree);

    g_autoptr(GPtrArray) tops = g_ptr_array_new();
    for (guint i = 0; i < processes->len; i++) {
        CuaTimelineProcess *process = processes->pdata[i];
        if (!process->parent || !covered[process->parent->index])
            g_ptr_array_add(tops, process);
    }
    g_autoptr(GPtrArray) roots = fold(&tree, tops, 0);
    for (guint row = 0; row < page->rows && !g_sequence_is_empty(frontier); row++)
        show_heaviest(&tree);

    g_autoptr(GString) remark = g_string_new(NULL);
    if (tree.shown_processes < processes->len)
        g_string_append_printf(remark, "%s of ", cua_text_count(tree.shown_processes).text);
    g_string_append_printf(remark, "%s; sum of lifetimes, when they ran",
                           cua_text_count(processes->len).text);
    cua_page_heading(page, "Processes", remark->str);
    append_nodes(page, roots);
}
