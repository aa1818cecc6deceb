/* cua's signals while it wraps a command: passing them on, and sharing a job-control stop. */
#pragma once
#include <glib.h>
#include <signal.h>

/* What cua inherited, which the command must inherit too. */
typedef struct {
    sigset_t mask;
    struct sigaction on_child;
} CuaInherited;

/* Before the fork: blocks every signal. */
void cua_signals_hold(CuaInherited *inherited);
/* In the child. */
void cua_signals_restore(const CuaInherited *inherited);
/* In cua, after the fork. With a `doorbell`, a child's change of state rings it. */
void cua_signals_forward(pid_t command, guint32 *doorbell);
/* The command has ended: signals act on cua itself again. */
void cua_signals_release(void);

/* The command has stopped. If a shell is to see that, stops cua too until it is continued. */
void cua_signals_share_stop(int signal);
/* If cua has been stopped with its job since the last call: when cua went on. Else 0. */
guint64 cua_signals_job_continued_ns(void);
/* We keep the ELF files of traced processes mapped, and `cp` over one cuts it short. From now on
 * what is gone reads as zeros, where it would raise SIGBUS. */
void cua_signals_survive_truncation(void);
