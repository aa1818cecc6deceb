/* The HTTP server of `cua view`.
 *
 * Any user of the machine can connect to loopback, and so can any site that the browser visits.
 * So a request needs the random token of the URL, and a Host header that names loopback, which a
 * site that points its own name there cannot send. No request ever names a file. */
#pragma once
#include "analyzer/web/queries.h"

typedef struct CuaServer CuaServer;

/* Listens on 127.0.0.1, on any free port if `port` is 0, and answers from threads of its own.
 * It ends with the process, as must `queries`: civetweb would take two seconds to stop. */
CuaServer *cua_server_start(CuaQueries *queries, guint port, GError **error);

guint cua_server_port(const CuaServer *server);
/* With the token. */
const char *cua_server_url(const CuaServer *server);
