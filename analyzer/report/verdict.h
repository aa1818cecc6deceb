/* The verdict: one or two sentences that say how much time went to what, and where. */
#pragma once
#include "analyzer/calls/stats.h"
#include "analyzer/timeline/findings.h"

/* A string to g_free(), which is not yet safe for a terminal. */
char *cua_verdict(const CuaFindings *findings, const CuaRanking *ranking);

/* A function's total less its waits: the time in which it ran, or was ready to. */
guint64 cua_api_ready_ns(const CuaApi *api);
