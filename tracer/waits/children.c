/* Which process a wait was for: the child that ended it, or the one at a pipe's other end. */
#include "tracer/waits/state.h"

#include <errno.h>
#include <signal.h>

/* How soon after a wait the thread must reap a child for that child to have ended the wait. */
#define REAP_NS (20 * CUA_MS)
enum { MOST_PIPES = 64, MOST_CHILDREN_ASKED = 256 };

/* It outlasts the child's CuaProcess, since a parent may reap long after the child's end. */
typedef struct {
    guint32 id;
    pid_t pid;
    gboolean from_popen;
} Child;

typedef struct {
    gpointer key;
    GList *link;
} PipeEnd;

static Child *find(const CuaProcessState *parent, pid_t own_pid)
{
    return parent->children ? g_hash_table_lookup(parent->children, GINT_TO_POINTER(own_pid))
                            : NULL;
}

static CuaProcessState *state_of_child(const CuaProcessState *parent, const Child *child)
{
    CuaProcess *process = cua_tasks_process_by_id(parent->waits->session->tasks, child->id);
    return process ? process->waits : NULL;
}

void cua_children_add(CuaProcessState *parent, CuaProcess *process, gboolean from_popen)
{
    if (!parent->children)
        parent->children = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    /* The first process of a pid namespace is 1 to itself, but not to its parent. */
    gboolean shares_our_numbers = parent->process->pid == parent->process->own_pid;
    pid_t key = shares_our_numbers && process->pid ? process->pid : process->own_pid;
    Child child = {.id = process->id, .pid = process->pid, .from_popen = from_popen};
    g_hash_table_insert(parent->children, GINT_TO_POINTER(key), g_memdup2(&child, sizeof child));
}

guint32 cua_children_id(const CuaProcessState *parent, pid_t pid)
{
    Child *child = find(parent, pid);
    if (pid == -1 && parent->children && g_hash_table_size(parent->children) == 1) {
        GHashTableIter children;
        g_hash_table_iter_init(&children, parent->children);
        g_hash_table_iter_next(&children, NULL, (gpointer *)&child);
    }
    return child ? child->id : 0;
}

static gboolean has_been_reaped(const Child *child)
{
    return child->pid && kill(child->pid, 0) < 0 && errno == ESRCH;
}

guint32 cua_children_take_gone(CuaProcessState *parent, guint64 time_ns)
{
    if (!parent->children)
        return 0;
    GHashTableIter children;
    Child *child;
    guint32 latest = 0;
    g_hash_table_iter_init(&children, parent->children);
    for (guint i = 0;
         i < MOST_CHILDREN_ASKED && g_hash_table_iter_next(&children, NULL, (gpointer *)&child);
         i++) {
        if (!has_been_reaped(child))
            continue;
        CuaProcessState *state = state_of_child(parent, child);
        if (state &&
            (!state->process->end.end_ns || state->process->end.end_ns + REAP_NS > time_ns)) {
            latest = MAX(latest, child->id);
            cua_totals_died(state, time_ns);
        }
        g_hash_table_iter_remove(&children);
    }
    return latest;
}

/* pclose() does not say which child it reaped: the newest of those from popen() that have gone. */
static pid_t closed_child(const CuaProcessState *parent)
{
    GHashTableIter children;
    gpointer key;
    Child *child;
    pid_t found = 0;
    guint32 newest = 0;
    if (!parent->children)
        return 0;
    g_hash_table_iter_init(&children, parent->children);
    while (g_hash_table_iter_next(&children, &key, (gpointer *)&child)) {
        if (child->from_popen && child->id > newest && (!child->pid || has_been_reaped(child))) {
            newest = child->id;
            found = GPOINTER_TO_INT(key);
        }
    }
    return found;
}

/* Returns whether the child is what ended the thread's latest wait. */
static gboolean explain_held_wait(CuaThreadState *state, guint32 child, guint64 time_ns)
{
    CuaWaitDraft *held = &state->held;
    if (!state->holds || time_ns > held->end_ns + REAP_NS)
        return FALSE;
    cua_pipes_find_peer(state);
    if (held->category == CUA_PIPE && (held->peer_process || !held->wakeable)) {
        held->peer_process = held->peer_process ?: child;
        return FALSE;
    }
    if (!held->wakeable)
        return FALSE;
    held->wakeable = FALSE;
    held->category = CUA_CHILD;
    held->flags &= CUA_WAIT_CONTINUED | CUA_WAIT_SAMPLED;
    held->peer_process = child;
    held->peer_thread = 0;
    held->pipe = 0;
    g_clear_pointer(&held->target, g_free);
    return TRUE;
}

static void count_reaped(CuaProcessState *parent, CuaProcessState *child, const CuaUsage *all)
{
    CuaUsage *before = &parent->of_children.usage;
    if (child) {
        child->has_inclusive = TRUE;
        child->inclusive = (CuaUsage){
            .user_ns = cua_less(all->user_ns, before->user_ns),
            .system_ns = cua_less(all->system_ns, before->system_ns),
            .page_faults = cua_less(all->page_faults, before->page_faults),
            .max_rss_bytes = all->max_rss_bytes > before->max_rss_bytes ? all->max_rss_bytes : 0,
        };
    }
    *before = *all;
}

void cua_children_reaped(CuaThreadState *state, const CuaReapedMessage *message)
{
    CuaProcessState *parent = cua_process_state(state->thread->process);
    pid_t pid = message->pid;
    if (!pid)
        pid = message->call == CUA_CALL_pclose ? closed_child(parent) : state->spawned_pid;
    const Child *child = find(parent, pid);
    CuaProcessState *reaped = child ? state_of_child(parent, child) : NULL;
    state->reaped_ns = cua_thread_time(state, message->ticks);
    state->reaped_child = child ? child->id : 0;
    gboolean woke_us = explain_held_wait(state, state->reaped_child, state->reaped_ns);

    if (message->flags & CUA_REAPED_COUNTED) {
        count_reaped(parent, reaped, &message->children);
        if (child)
            g_hash_table_remove(parent->children, GINT_TO_POINTER(pid));
    }
    if (!reaped || !(message->flags & CUA_REAPED_ENDED))
        return;
    CuaProcess *process = reaped->process;
    process->end.status = message->status;
    process->end.flags |= CUA_EXIT_HAS_STATUS;
    if (woke_us)
        reaped->woke_parent_ns = state->held.end_ns;
    cua_totals_died(reaped, state->reaped_ns);
}

static gpointer pipe_key(guint64 inode, gboolean writing)
{
    return GSIZE_TO_POINTER(inode << 1 | writing);
}

static void drop_end(CuaWaits *waits, const PipeEnd *end)
{
    GQueue *holders = g_hash_table_lookup(waits->pipes, end->key);
    g_queue_delete_link(holders, end->link);
    if (g_queue_is_empty(holders))
        g_hash_table_remove(waits->pipes, end->key);
}

void cua_pipes_add(CuaProcessState *holder, guint64 inode, gboolean writing)
{
    gpointer key = pipe_key(inode, writing);
    if (!holder->pipes)
        holder->pipes = g_array_new(FALSE, FALSE, sizeof(PipeEnd));
    for (guint i = 0; i < holder->pipes->len; i++)
        if (g_array_index(holder->pipes, PipeEnd, i).key == key)
            return;
    if (holder->pipes->len == MOST_PIPES) {
        drop_end(holder->waits, &g_array_index(holder->pipes, PipeEnd, 0));
        g_array_remove_index(holder->pipes, 0);
    }

    GQueue *holders = g_hash_table_lookup(holder->waits->pipes, key);
    if (!holders) {
        holders = g_queue_new();
        g_hash_table_insert(holder->waits->pipes, key, holders);
    }
    g_queue_push_tail(holders, holder);
    g_array_append_vals(holder->pipes, &(PipeEnd){key, holders->tail}, 1);
}

void cua_pipes_drop(CuaProcessState *holder)
{
    /* A wait that is being held back may have been for this very process. */
    for (GList *link = holder->pipes ? holder->waits->holding.head : NULL; link; link = link->next)
        cua_pipes_find_peer(link->data);
    for (guint i = 0; holder->pipes && i < holder->pipes->len; i++)
        drop_end(holder->waits, &g_array_index(holder->pipes, PipeEnd, i));
    g_clear_pointer(&holder->pipes, g_array_unref);
}

/* Of the holders that lived through to the end of the wait, the oldest: the others are usually its
 * children, and its own waits lead on to them. */
void cua_pipes_find_peer(CuaThreadState *state)
{
    const CuaProcessState *waiter = cua_process_state(state->thread->process);
    CuaWaitDraft *draft = &state->held;
    if (!draft->pipe || draft->peer_process)
        return;
    GQueue *holders =
        g_hash_table_lookup(waiter->waits->pipes, pipe_key(draft->pipe, !draft->writing));
    guint32 oldest = 0;
    for (GList *link = holders ? holders->head : NULL; link; link = link->next) {
        const CuaProcessState *holder = link->data;
        const CuaProcess *process = holder->process;
        guint64 end_ns = process->end.end_ns;
        gboolean ended_early = end_ns && MAX(end_ns + REAP_NS, draft->start_ns) < draft->end_ns;
        if (holder != waiter && !ended_early && process->start_ns < draft->end_ns &&
            (!oldest || process->id < oldest))
            oldest = process->id;
    }
    draft->peer_process = oldest;
}
