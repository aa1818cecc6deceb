/* The summaries of environments. A build passes a few of them to thousands of processes. */
#pragma once
#include <glib.h>

typedef struct {
    guint64 fact; /* from cua_variables_fact() */
    GStrv summary;
    gboolean is_kept; /* else it lasts until the next one is added */
} CuaEnvironment;

typedef struct CuaEnvironments CuaEnvironments;

CuaEnvironments *cua_environments_new(void);
void cua_environments_free(CuaEnvironments *environments);

/* `variables` is NULL-terminated. */
const CuaEnvironment *cua_environments_add(CuaEnvironments *environments,
                                           const char *const *variables);
/* One that is kept, or NULL. */
const CuaEnvironment *cua_environments_find(const CuaEnvironments *environments, guint64 fact);
