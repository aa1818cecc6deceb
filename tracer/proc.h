/* Small readings of /proc and of another process's memory. */
#pragma once
#include <glib.h>
#include <sys/types.h>

/* All of /proc/PID/NAME with a NUL after it, to g_free(); NULL on failure. `size` may be NULL. */
char *cua_proc_read(pid_t pid, const char *name, gsize *size);
/* The target of the link /proc/PID/NAME, likewise. */
char *cua_proc_link(pid_t pid, const char *name);

/* Copies from the process's memory. Returns how many bytes could be read. */
gsize cua_proc_peek(pid_t pid, guint64 address, void *bytes, gsize size);

/* An array of pid_t; empty if the process has gone. */
GArray *cua_proc_threads(pid_t pid);
/* Appends the children of all its threads to an array of pid_t. */
void cua_proc_append_children(GArray *queue, pid_t pid);
/* Whether thread `tid` forked `child`, or with 0 any child, that has yet to be reaped. */
gboolean cua_proc_has_child(pid_t pid, pid_t tid, pid_t child);

/* Our number for the descendant of `ancestor` that, in a pid namespace below ours, knows itself as
 * `own_pid`; `accept` chooses among several. 0 if there is none. */
pid_t cua_proc_find_process(pid_t ancestor, pid_t own_pid, gboolean (*accept)(pid_t, void *),
                            void *data);
/* The same for a thread of `pid`. */
pid_t cua_proc_find_thread(pid_t pid, pid_t own_tid);

/* A NULL-terminated array that points into `bytes`: strings end to end, as in /proc/PID/cmdline,
 * with a NUL after the last byte. */
GPtrArray *cua_split_strings(const char *bytes, gsize size);
