/* What /proc/TID/status says of a thread. */
#pragma once
#include <glib.h>
#include <sys/types.h>

typedef struct {
    char name[16];
    char state;
    pid_t pid;
    pid_t parent_pid;
    pid_t tracer_pid;
    pid_t own_pid; /* in its own pid namespace */
    pid_t own_tid;
    gboolean is_nested; /* that namespace lies below ours */
    uid_t uid;
    guint thread_count;
    guint64 blocked; /* signal sets, for CUA_SIGNAL_BIT */
    guint64 pending; /* for the process as a whole */
    guint64 ignored;
    guint64 caught;
    guint seccomp_filters;     /* the strict mode counts as one */
    gboolean has_filter_count; /* before Linux 5.9, any number of them counts as one */
} CuaStatus;

#define CUA_SIGNAL_BIT(number) (G_GUINT64_CONSTANT(1) << ((number)-1))

/* FALSE if there is no such thread. */
gboolean cua_status_read(pid_t tid, CuaStatus *status);

static inline gboolean cua_status_is_dead(const CuaStatus *status)
{
    return status->state == 'Z' || status->state == 'X';
}
