/* One recording: the parts of the tracer, and the loop that gives each its turn.
 *
 * The tracer has one thread. It sleeps on the doorbell in shared memory, which guests and signal
 * handlers ring, or in the ptracer while that has tracees. */
#pragma once
#include <sys/resource.h>

#include "tracer/clock.h"
#include "tracer/environments.h"
#include "tracer/record.h"

typedef struct CuaTasks CuaTasks;
typedef struct CuaCatalog CuaCatalog;
typedef struct CuaCollector CuaCollector;
typedef struct CuaPtracer CuaPtracer;
typedef struct CuaWaits CuaWaits;
typedef struct CuaUnwinder CuaUnwinder;

typedef struct {
    CuaRecordOptions options;
    CuaSink *sink;
    CuaClock clock;
    CuaEnvironments *environments;
    CuaTasks *tasks;
    CuaCatalog *catalog;
    CuaUnwinder *unwinder;
    CuaPtracer *ptracer;
    CuaCollector *collector; /* NULL unless there is a guest */
    CuaWaits *waits;         /* NULL unless waits are recorded */
    CuaEnd end;              /* the counts so far */

    pid_t command_pid; /* 0 when attached */
    gboolean command_ended;
    int command_status;
    guint64 command_end_ns;

    guint64 due_ns; /* when we mean to be at work again */
    guint64 next_flush_ns;
    guint64 next_tune_ns;
    guint32 doorbell; /* while there is no collector */
    GHashTable *notes;
} CuaSession;

/* Sends no event yet. */
CuaSession *cua_session_new(const CuaRecordOptions *options, CuaSink *sink);
/* Sends RUN. `flags` are added to those that follow from the options. */
void cua_session_begin(CuaSession *session, const char *const *command, guint32 flags,
                       guint64 start_ns);
/* Does what is due, then sleeps until more is, or a signal comes; for at most 50 ms. */
void cua_session_turn(CuaSession *session);
/* For one who waits for a guest in mid-turn: deals with children and tracees, which may hold it up.
 */
void cua_session_reap(CuaSession *session);
guint32 *cua_session_doorbell(CuaSession *session);
/* Sleeps while the doorbell stands at `rung`. */
void cua_session_sleep(CuaSession *session, guint32 rung, guint64 duration_ns);
/* Releases what still runs, and sends END. */
void cua_session_end(CuaSession *session);
void cua_session_free(CuaSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaSession, cua_session_free)

/* Takes a result of wait4 that is more than a ptrace stop: the end of a process, or a stop of the
 * command by job control, which cua then shares. */
void cua_session_child_changed(CuaSession *session, pid_t pid, int status,
                               const struct rusage *usage);

/* Sends a NOTE, unless the same text has been sent. */
void cua_session_note(CuaSession *session, CuaNoteKind kind, guint32 process, const char *format,
                      ...) G_GNUC_PRINTF(4, 5);
