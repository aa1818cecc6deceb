#include "tracer/status.h"

#include <stdlib.h>

#include "tracer/proc.h"

/* The last number on the line that starts with `label`, or `absent`. */
static guint64 last_number(const char *text, const char *label, guint base, guint64 absent)
{
    const char *line = strstr(text, label);
    if (!line)
        return absent;
    const char *tab = memrchr(line, '\t', strchrnul(line + 1, '\n') - line);
    return tab ? g_ascii_strtoull(tab + 1, NULL, base) : absent;
}

static gboolean has_several_numbers(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    const char *first = line ? line + strlen(label) : "";
    return first[strcspn(first, "\t\n")] == '\t';
}

gboolean cua_status_read(pid_t tid, CuaStatus *status)
{
    g_autofree char *text = cua_proc_read(tid, "status", NULL);
    if (!text)
        return FALSE;
    const char *state = strstr(text, "\nState:\t");
    const char *uids = strstr(text, "\nUid:\t");
    if (!state || !uids)
        return FALSE;

    pid_t pid = (pid_t)last_number(text, "\nTgid:", 10, tid);
    guint64 mode = last_number(text, "\nSeccomp:", 10, 0);
    *status = (CuaStatus){
        .state = state[strlen("\nState:\t")],
        .pid = pid,
        .parent_pid = (pid_t)last_number(text, "\nPPid:", 10, 0),
        .tracer_pid = (pid_t)last_number(text, "\nTracerPid:", 10, 0),
        .own_pid = (pid_t)last_number(text, "\nNStgid:", 10, pid),
        .own_tid = (pid_t)last_number(text, "\nNSpid:", 10, tid),
        .is_nested = has_several_numbers(text, "\nNSpid:\t"),
        .uid = (uid_t)strtoul(uids + strlen("\nUid:\t"), NULL, 10),
        .thread_count = (guint)last_number(text, "\nThreads:", 10, 1),
        .blocked = last_number(text, "\nSigBlk:", 16, 0),
        .pending = last_number(text, "\nShdPnd:", 16, 0),
        .ignored = last_number(text, "\nSigIgn:", 16, 0),
        .caught = last_number(text, "\nSigCgt:", 16, 0),
        .seccomp_filters = mode ? MAX(last_number(text, "\nSeccomp_filters:", 10, 1), 1) : 0,
        .has_filter_count = strstr(text, "\nSeccomp_filters:") != NULL,
    };
    const char *name = text + strlen("Name:\t");
    memcpy(status->name, name, MIN(strcspn(name, "\n"), sizeof status->name - 1));
    return TRUE;
}
