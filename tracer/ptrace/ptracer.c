#include "tracer/ptrace/ptracer.h"

#include <sys/wait.h>

#include "tracer/ptrace/dispatch.h"
#include "tracer/ptrace/image.h"

CuaPtracer *cua_ptracer_new(CuaSession *session)
{
    CuaPtracer *ptracer = g_new(CuaPtracer, 1);
    *ptracer = (CuaPtracer){
        .session = session,
        .stops = cua_stops_new(session->options.waits),
        .tracees = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .groups = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .strangers = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .syscall_places = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
    return ptracer;
}

void cua_ptracer_free(CuaPtracer *ptracer)
{
    g_autoptr(GPtrArray) all = cua_tracee_list(ptracer, NULL);
    for (guint i = 0; i < all->len; i++)
        cua_tracee_remove(all->pdata[i]);
    g_clear_pointer(&ptracer->last_image, cua_ptrace_image_unref);
    g_hash_table_unref(ptracer->tracees);
    g_hash_table_unref(ptracer->groups);
    g_hash_table_unref(ptracer->strangers);
    g_hash_table_unref(ptracer->syscall_places);
    cua_stops_free(ptracer->stops);
    g_free(ptracer);
}

gboolean cua_ptracer_is_active(const CuaPtracer *ptracer)
{
    return g_hash_table_size(ptracer->tracees) > 0 || g_hash_table_size(ptracer->strangers) > 0;
}

/* The session stops cua along with the command, so everybody else is served first. */
static void report_command_stop(CuaPtracer *ptracer)
{
    CuaSession *session = ptracer->session;
    int status = W_STOPCODE(ptracer->command_stop);
    ptracer->command_stop = 0;
    cua_session_child_changed(session, session->command_pid, status, &(struct rusage){0});
}

void cua_ptracer_serve(CuaPtracer *ptracer, guint64 deadline_ns, gboolean may_sleep)
{
    CuaStop stop = {0};
    do {
        /* A trap seldom comes alone, and a wait is cheaper than a turn of the session. */
        gboolean expects_more = may_sleep || stop.status == W_STOPCODE(SIGTRAP);
        gboolean sleeps = expects_more && !ptracer->command_stop &&
                          !ptracer->session->command_ended && cua_ptracer_is_active(ptracer);
        if (!(sleeps ? cua_stops_wait(ptracer->stops, deadline_ns, &stop)
                     : cua_stops_poll(ptracer->stops, &stop)))
            break;
        if (g_hash_table_size(ptracer->tracees) > 1 && stop.time_ns < deadline_ns)
            cua_stops_gather(ptracer->stops);
        cua_dispatch(ptracer, &stop);
    } while (stop.time_ns < deadline_ns || cua_stops_has_queue(ptracer->stops));
    cua_dispatch_strangers(ptracer);
    if (ptracer->command_stop)
        report_command_stop(ptracer);
}
