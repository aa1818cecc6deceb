#include "tracer/parked.h"

enum { MAX_PARKED = 100000 };

typedef struct Node {
    CuaParkedCall parked;
    struct Node *older, *newer; /* at the same stack address */
    GList age;
} Node;

struct CuaParked {
    GHashTable *latest; /* stack address -> Node */
    GQueue by_age;
};

static guint hash_stack(gconstpointer stack)
{
    return (guint)(GPOINTER_TO_SIZE(stack) >> CUA_STACK_KEY_SHIFT);
}

CuaParked *cua_parked_new(void)
{
    CuaParked *parked = g_new0(CuaParked, 1);
    parked->latest = g_hash_table_new(hash_stack, NULL);
    return parked;
}

static void remove_node(CuaParked *parked, Node *node)
{
    gpointer key = GSIZE_TO_POINTER(node->parked.call.stack);
    if (node->older)
        node->older->newer = node->newer;
    if (node->newer)
        node->newer->older = node->older;
    else if (node->older)
        g_hash_table_insert(parked->latest, key, node->older);
    else
        g_hash_table_remove(parked->latest, key);
    g_queue_unlink(&parked->by_age, &node->age);
    g_free(node);
}

void cua_parked_free(CuaParked *parked)
{
    for (Node *node; (node = g_queue_peek_head(&parked->by_age));)
        remove_node(parked, node);
    g_hash_table_unref(parked->latest);
    g_free(parked);
}

void cua_parked_put(CuaParked *parked, const CuaParkedCall *call)
{
    if (parked->by_age.length == MAX_PARKED)
        remove_node(parked, g_queue_peek_head(&parked->by_age));
    gpointer key = GSIZE_TO_POINTER(call->call.stack);
    Node *node = g_new(Node, 1);
    *node = (Node){*call, g_hash_table_lookup(parked->latest, key), NULL, {.data = node}};
    if (node->older)
        node->older->newer = node;
    g_hash_table_insert(parked->latest, key, node);
    g_queue_push_tail_link(&parked->by_age, &node->age);
}

gboolean cua_parked_take(CuaParked *parked, guint64 stack, guint32 tail, CuaParkedCall *call)
{
    Node *node = g_hash_table_lookup(parked->latest, GSIZE_TO_POINTER(stack));
    if (!node || node->parked.call.tail != tail)
        return FALSE;
    *call = node->parked;
    remove_node(parked, node);
    return TRUE;
}
