#include "tracer/environments.h"

#include "format/variables.h"
#include "tracer/secrets.h"

enum { MOST_KEPT = 256 };

struct CuaEnvironments {
    GHashTable *kept; /* by fact */
    CuaEnvironment latest;
};

static void free_environment(gpointer environment)
{
    g_strfreev(((CuaEnvironment *)environment)->summary);
    g_free(environment);
}

CuaEnvironments *cua_environments_new(void)
{
    CuaEnvironments *environments = g_new0(CuaEnvironments, 1);
    environments->kept = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_environment);
    return environments;
}

void cua_environments_free(CuaEnvironments *environments)
{
    g_hash_table_unref(environments->kept);
    g_strfreev(environments->latest.summary);
    g_free(environments);
}

const CuaEnvironment *cua_environments_find(const CuaEnvironments *environments, guint64 fact)
{
    return g_hash_table_lookup(environments->kept, &fact);
}

const CuaEnvironment *cua_environments_add(CuaEnvironments *environments,
                                           const char *const *variables)
{
    guint64 fact = cua_variables_fact(variables);
    const CuaEnvironment *known = cua_environments_find(environments, fact);
    if (known)
        return known;
    gboolean has_room = g_hash_table_size(environments->kept) < MOST_KEPT;
    CuaEnvironment *added = has_room ? g_new0(CuaEnvironment, 1) : &environments->latest;
    if (!added->summary || added->fact != fact) {
        g_strfreev(added->summary);
        *added = (CuaEnvironment){fact, cua_secrets_summarise_environment(variables), has_room};
    }
    if (has_room)
        g_hash_table_insert(environments->kept, &added->fact, added);
    return added;
}
