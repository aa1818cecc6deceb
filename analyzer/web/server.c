#include "analyzer/web/server.h"

#include <civetweb.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

struct CuaServer {
    CuaQueries *queries;
    char prefix[40]; /* "/TOKEN/" */
    char url[64];
    guint port;
    int start_errno;
};

static int respond(struct mg_connection *connection, int status, const char *media_type,
                   const void *body, gsize size)
{
    mg_printf(connection,
              "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
              "Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\n"
              "X-Content-Type-Options: nosniff\r\nX-Frame-Options: DENY\r\n"
              "Cross-Origin-Resource-Policy: same-origin\r\n%s\r\n",
              status, mg_get_response_code_text(connection, status), media_type, size,
              status == 405 ? "Allow: GET, HEAD\r\n" : "");
    if (!g_str_equal(mg_get_request_info(connection)->request_method, "HEAD"))
        mg_write(connection, body, size);
    return status;
}

static int refuse(struct mg_connection *connection, int status, const char *reason)
{
    g_autofree char *line = g_strconcat("cua view: ", reason, "\n", NULL);
    return respond(connection, status, "text/plain; charset=utf-8", line, strlen(line));
}

/* Any port will do, as a forwarded one may differ from ours. */
static gboolean names_loopback(const char *host)
{
    return host && g_regex_match_simple("^(127\\.0\\.0\\.1|localhost|\\[::1\\])(:[0-9]+)?\\z", host,
                                        G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Takes as long wherever the first difference lies. */
static gboolean has_secret_prefix(const char *path, const char *prefix)
{
    size_t length = strlen(prefix);
    if (!path || strlen(path) < length)
        return FALSE;
    guint8 difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= path[i] ^ prefix[i];
    return difference == 0;
}

/* civetweb calls this first, and does nothing of its own with a request that got a status. */
static int handle_request(struct mg_connection *connection)
{
    const struct mg_request_info *request = mg_get_request_info(connection);
    const CuaServer *server = request->user_data;
    if (!names_loopback(mg_get_header(connection, "Host")))
        return refuse(connection, 403, "the Host header must be 127.0.0.1 or localhost");
    if (!has_secret_prefix(request->local_uri, server->prefix))
        return refuse(connection, 403, "open the whole address that cua view printed");
    if (!g_str_equal(request->request_method, "GET") &&
        !g_str_equal(request->request_method, "HEAD"))
        return refuse(connection, 405, "only GET and HEAD are answered");

    g_autoptr(GError) error = NULL;
    const char *media_type;
    g_autoptr(GBytes) body =
        cua_queries_answer(server->queries, request->local_uri + strlen(server->prefix),
                           request->query_string ?: "", &media_type, &error);
    if (!body) {
        gboolean unknown = g_error_matches(error, CUA_QUERY_ERROR, CUA_QUERY_ERROR_UNKNOWN);
        return refuse(connection, unknown ? 404 : 400, error->message);
    }
    return respond(connection, 200, media_type, g_bytes_get_data(body, NULL),
                   g_bytes_get_size(body));
}

/* civetweb tells why it could not start only in its log, where the first line has the cause as
 * "cannot bind to ADDRESS: ERRNO (TEXT)". */
static int note_failure(const struct mg_connection *connection, const char *message)
{
    CuaServer *server = mg_get_user_data(mg_get_context(connection));
    const char *cause = strstr(message, ": ");
    if (g_str_has_prefix(message, "cannot bind") && cause)
        server->start_errno = (int)g_ascii_strtoll(cause + 2, NULL, 10);
    return TRUE;
}

CuaServer *cua_server_start(CuaQueries *queries, guint port, GError **error)
{
    guint64 secret[2];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret) {
        g_set_error(error, CUA_WEB_ERROR, 0, "cannot make a token: %s", g_strerror(errno));
        return NULL;
    }
    g_autofree CuaServer *server = g_new0(CuaServer, 1);
    server->queries = queries;
    g_snprintf(server->prefix, sizeof server->prefix, "/%016" PRIx64 "%016" PRIx64 "/", secret[0],
               secret[1]);

    /* An idle connection holds a thread, and a browser keeps six. */
    g_autofree char *address = g_strdup_printf("127.0.0.1:%u", port);
    const char *options[] = {"listening_ports",   address, "num_threads", "16", "tcp_nodelay", "1",
                             "enable_keep_alive", "yes",   NULL};
    struct mg_callbacks callbacks = {.begin_request = handle_request, .log_message = note_failure};
    struct mg_context *context = mg_start(&callbacks, server, options);
    struct mg_server_port listening;
    if (!context || mg_get_server_ports(context, 1, &listening) != 1) {
        g_set_error(error, CUA_WEB_ERROR, 0,
                    "cannot listen on %s: %s; give another --port, or none to get a free one",
                    address,
                    server->start_errno ? g_strerror(server->start_errno) : "no server started");
        return NULL;
    }
    server->port = listening.port;
    g_snprintf(server->url, sizeof server->url, "http://127.0.0.1:%u%s", server->port,
               server->prefix);
    return g_steal_pointer(&server);
}

guint cua_server_port(const CuaServer *server)
{
    return server->port;
}

const char *cua_server_url(const CuaServer *server)
{
    return server->url;
}
