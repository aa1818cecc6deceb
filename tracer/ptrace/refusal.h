/* Why a process cannot be traced or looked at, and what to do about it. */
#pragma once
#include <glib.h>
#include <sys/types.h>

/* Whether any thread of `pid` has yet to end. */
gboolean cua_refusal_is_alive(pid_t pid);
/* Sets `error` for a request that failed with errno `code`. */
void cua_refusal_explain(pid_t pid, int code, GError **error);
